"""Decides where a recording is cut, and makes a clip of each piece. No audio is touched here."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise

from tahqiq.core.clips import Clip
from tahqiq.core.evidence import Span
from tahqiq.core.items import Origin

SHORTEST_BREATH = 0.03
"""A shorter gap between two words is no place to cut."""

_BEFORE, _AFTER = 0.25, 0.45
"""A piece takes in up to these seconds of the pauses around it, for breath and echo."""
_LONG_ENOUGH_BREATH = 0.8
_IN_A_SENTENCE = 3
"""A cut inside a sentence is as bad as this many more pieces."""

Piece = Sequence[Span]


def within(piece: Piece, seconds: float, in_sentences: Container[int | None] = ()) -> list[Piece]:
    """Cuts at pauses into the fewest pieces of at most that length, preferring long pauses.

    A stretch that is too long and has no pause becomes a piece by itself. A cut before one of
    the positions `in_sentences` is the last resort.
    """
    limit = seconds - _BEFORE - _AFTER
    pauses = {at: b.start - a.end for at, (a, b) in enumerate(pairwise(piece), 1)}
    edges = [0, *(at for at, pause in pauses.items() if pause >= SHORTEST_BREATH), len(piece)]
    best: list[tuple[float, int]] = [(0.0, 0)]
    for index, stop in enumerate(edges[1:], 1):
        doubt = 1.5 * (1 - min(pauses.get(stop, seconds) / _LONG_ENOUGH_BREATH, 1))
        if stop < len(piece) and piece[stop].position in in_sentences:
            doubt += _IN_A_SENTENCE
        options: list[tuple[float, int]] = []
        for first in range(index - 1, -1, -1):
            length = piece[stop - 1].end - piece[edges[first]].start
            if length > limit and options:
                break
            # The square favours pieces of like lengths.
            options.append((best[first][0] + 1 + doubt + 0.2 * (length / seconds) ** 2, first))
        best.append(min(options))
    pieces, index = [], len(edges) - 1
    while index:
        pieces.append(piece[edges[best[index][1]] : edges[index]])
        index = best[index][1]
    return pieces[::-1]


def cut_up(clip: Clip, pieces: Sequence[Piece]) -> list[Clip]:
    """Makes a clip for each piece, which has an origin and the id of the whole, and no sound yet.

    The pieces must hold all of the clip's spans, in order. What they leave out is pauses.
    """
    starts, ends = [max(pieces[0][0].start - _BEFORE, 0.0)], []
    for before, after in pairwise(pieces):
        end, start = before[-1].end, after[0].start
        share = min((start - end) / (_BEFORE + _AFTER), 1)
        ends.append(round(end + _AFTER * share, 3))
        starts.append(max(round(start - _BEFORE * share, 3), ends[-1]))
    whole = round(clip.seconds, 3)
    ends.append(min(pieces[-1][-1].end + _AFTER, whole))
    made, bare = [], replace(clip, sha256=None, sound=None, origin_sound=clip.sound)
    evidence = clip.evidence and replace(clip.evidence, spans=(), stretches=())
    for start, end in zip(starts, ends, strict=True):
        origin = replace(clip.stretch(round(start, 3), round(end, 3)), whole=whole)
        made.append(replace(bare, origin=origin, evidence=evidence))
    return with_pauses(made)


def with_pauses(clips: Sequence[Clip]) -> list[Clip]:
    """Gives each piece the seconds beside it that no piece holds, so its recording's add up."""
    recordings: defaultdict[str, list[tuple[Origin, int]]] = defaultdict(list)
    for at, clip in enumerate(clips):
        if clip.origin:
            recordings[clip.origin.id].append((clip.origin, at))
    laid_out = list(clips)
    for pieces in recordings.values():
        pieces.sort(key=lambda piece: (piece[0].start, piece[0].end))
        reached = 0.0
        for origin, at in pieces:
            after = round(origin.whole - origin.end, 3) if at == pieces[-1][1] else 0.0
            placed = replace(
                origin, pause_before=round(origin.start - reached, 3), pause_after=after
            )
            laid_out[at], reached = replace(clips[at], origin=placed), origin.end
    return laid_out
