"""Moves the edges of cuts to where people put them, before the cuts are written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

from tahqiq.core.clips import Clip, Label
from tahqiq.core.items import Origin
from tahqiq.core.results import Result
from tahqiq.labels.decisions import SHORTEST_CUT
from tahqiq.labels.review import Review
from tahqiq.stages.cuts import CUTS
from tahqiq.stages.review import load_review, own_decisions
from tahqiq.stages.stage import StageContext


def with_moved_edges(review: Review, clips: Sequence[Clip]) -> list[Clip]:
    """Returns the clips in their order. A piece that another grows into gives way."""
    moved = {decision.sha256 for decision in review.standing if decision.has_edges}
    recordings: dict[object, list[int]] = {}
    for at, clip in enumerate(clips):
        if clip.origin and clip.origin.sha256 in moved:
            recordings.setdefault((clip.origin.id, clip.blob), []).append(at)
    result = list(clips)
    for places in recordings.values():
        places.sort(key=lambda at: _origin(clips[at]).start)
        pieces = [clips[at] for at in places]
        for at, piece in zip(places, _recut(pieces, _edges(review, pieces)), strict=True):
            result[at] = piece
    return result


def _origin(piece: Clip) -> Origin:
    return cast(Origin, piece.origin)


def _edges(review: Review, pieces: Sequence[Clip]) -> list[float]:
    """Returns the start and end of each piece in turn. No piece is ever pushed out altogether."""
    edges: list[float] = []
    is_set: list[bool] = []
    for piece in pieces:
        origin, decision = _origin(piece), review.decision_for(piece)
        wanted = (decision.start, decision.end) if decision else (None, None)
        for own, new in zip((origin.start, origin.end), wanted, strict=True):
            edges.append(own if new is None else min(new, origin.whole))
            is_set.append(new is not None)
    for end in range(1, len(edges) - 1, 2):
        start = end + 1
        if edges[end] > edges[start]:
            before, after = (_origin(piece) for piece in pieces[end // 2 :][:2])
            least = min(max(edges[end - 1], before.start) + SHORTEST_CUT, before.end)
            most = max(min(edges[start + 1], after.end) - SHORTEST_CUT, after.start)
            edges[end] = edges[start] = min(max(edges[end if is_set[end] else start], least), most)
    return [round(edge, 3) for edge in edges]


def _recut(pieces: Sequence[Clip], edges: Sequence[float]) -> Iterator[Clip]:
    ends = pairwise([0.0, *edges[1::2]])
    for piece, start, (last_end, end) in zip(pieces, edges[::2], ends, strict=True):
        was = _origin(piece)
        origin = replace(
            was,
            start=start,
            end=end,
            pause_before=round(start - last_end, 3),
            pause_after=round(was.whole - end, 3) if piece is pieces[-1] else 0.0,
            moved_from=() if (start, end) == (was.start, was.end) else (was.start, was.end),
        )
        label = piece.label and _retimed(piece.label, was.start - start, round(end - start, 3))
        yield replace(piece, origin=origin, label=label)


def _retimed(label: Label, shift: float, seconds: float) -> Label:
    """Shifts the words. If one now lies outside, the times were wrong, and all are dropped."""
    words = tuple(
        replace(
            w, start=round(max(w.start + shift, 0), 3), end=round(min(w.end + shift, seconds), 3)
        )
        for w in label.words
    )
    is_lost = any(
        new.start >= new.end and old.start < old.end
        for old, new in zip(label.words, words, strict=True)
    )
    return replace(label, words=() if is_lost else words)


def _run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    return CUTS.run(context, with_moved_edges(load_review(context.config, context.store), clips))


def _settings(context: StageContext) -> object:
    moves = [(d.key, d.start, d.end) for d in own_decisions(context) if d.has_edges]
    return (CUTS.settings(context), moves) if moves else CUTS.settings(context)


MOVED_CUTS = replace(CUTS, run=_run, settings=_settings)
