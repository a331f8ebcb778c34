"""Folds the decisions on one recording into spans that do not overlap. The later one counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tahqiq.labels.decisions import Action, Interval, ReviewDecision, overlap, without


@dataclass(frozen=True, kw_only=True)
class MatchedDecision:
    """Is a decision, with its times on the clock of a recording that holds its sound."""

    decision: ReviewDecision
    heard: Interval | None = None
    """The person heard these seconds, or else the whole recording."""
    edges: Interval | None = None
    """The clip is to have these, which differ from `heard` if the person moved them."""
    fingerprint: bytes | None = None
    """If the recording was encoded anew, this is how the clip sounded. It is empty if unknown."""
    is_lost: bool = False
    """The recording is no longer quite what the person heard, so the times mean nothing."""

    def within(self, seconds: float) -> Interval:
        start, end = self.edges or (0.0, seconds)
        return max(start, 0.0), min(end, seconds)


@dataclass(frozen=True, kw_only=True)
class DecidedSpan:
    edges: Interval
    placed_by: MatchedDecision
    verdict: MatchedDecision | None
    """It accepts, relabels or rejects the span. With none, a person only moved the edges."""


def fold(matches: Sequence[MatchedDecision], seconds: float) -> list[DecidedSpan]:
    """Lays each decision, from the oldest, over those before it."""
    wholes = [match for match in matches if not match.heard]
    if wholes and wholes[-1].decision.action == Action.REJECT:
        matches = wholes[-1:]  # Its file may give no date, and a rejection must not lose by that.
    spans: list[DecidedSpan] = []
    for match in _unreplaced(matches):
        verdict: MatchedDecision | None = match
        if match.decision.action == Action.MOVE:
            moved = next((span for span in spans if _is_moved_by(span, match)), None)
            verdict = moved.verdict if moved else None
            spans = [span for span in spans if span is not moved]
        edges = _giving_way(match, seconds, spans)
        spans = [replace(s, edges=left) for s in spans for left in without(s.edges, [edges])]
        spans.append(DecidedSpan(edges=edges, placed_by=match, verdict=verdict))
    return spans


def _unreplaced(matches: Sequence[MatchedDecision]) -> list[MatchedDecision]:
    """Keeps each subject's last verdict, and its last move if that came later."""
    kept, judged, placed = [], set[str](), set[str]()
    for match in reversed(matches):
        key, is_move = match.decision.key, match.decision.action == Action.MOVE
        if key not in (placed if is_move else judged):
            kept.append(match)
        placed.add(key)
        if not is_move:
            judged.add(key)
    return kept[::-1]


def _is_moved_by(span: DecidedSpan, move: MatchedDecision) -> bool:
    if span.placed_by.decision.key == move.decision.key:
        return True
    heard = move.heard or span.edges
    return 2 * overlap(span.edges, heard) > max(end - start for start, end in (span.edges, heard))


def _giving_way(match: MatchedDecision, seconds: float, spans: Sequence[DecidedSpan]) -> Interval:
    """Lets an edge that the decision does not state yield to one that a person has moved."""
    decision, (start, end) = match.decision, match.within(seconds)
    middle = (start + end) / 2
    moved = (span.edges for span in spans if decision.cut and span.placed_by.decision.is_moved)
    for first, last in moved:
        if decision.start is None and first <= start < last < middle:
            start = last
        if decision.end is None and middle < first < end <= last:
            end = first
    return start, end
