"""Measures and groups the spans of a recitation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

from tahqiq.core.clips import Numbering
from tahqiq.core.evidence import Span
from tahqiq.quran.formulas import FORMULAS, letters_at
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import ayah_at, follows

_LETTERS_OF_AN_ANCHOR = 14
_SLACK_OF_AN_ANCHOR, _SLACK_BESIDE_ONE = 0.2, 0.35
"""By this much a breath's fit may lie under the recording's usual one."""
_SHARE_OF_FIRST_FIT = 0.5


def fit_of(spans: Sequence[Span]) -> float:
    """Gives the mean score of the words, by their lengths."""
    words = [(letters_at(span.position), span.score) for span in spans if span.position is not None]
    letters = sum(count for count, _ in words)
    return round(sum(count * score for count, score in words) / letters, 3) if letters else 0.0


def runs(spans: Sequence[Span], riwaya: Reading) -> Iterator[Sequence[Span]]:
    """Cuts the spans at each jump in the text, and around other speech."""
    edges = [
        index
        for index, (a, b) in enumerate(pairwise(span.position for span in spans), 1)
        if not (a is b is None or (a is not None and b is not None and follows(a, b, riwaya)))
    ]
    return (spans[a:b] for a, b in pairwise([0, *edges, len(spans)]) if a < b)


def is_whole(first: int, final: int, numbering: Numbering) -> bool:
    opening, closing = ayah_at(first, numbering), ayah_at(final, numbering)
    if opening is None or closing is None:
        return False
    return (opening.positions.start, closing.positions.stop) == (first, final + 1)


def joined(spans: Sequence[Span]) -> Iterator[Span]:
    """Makes one span of each stretch of other speech."""
    for is_other, group in groupby(spans, key=lambda span: span.position is None):
        members = list(group)
        yield from [replace(members[0], end=members[-1].end)] if is_other else members


def breaths(spans: Sequence[Span], riwaya: Reading) -> Iterator[Sequence[Span]]:
    """Cuts each run at its pauses."""
    for run in runs(spans, riwaya):
        edges = [at for at, (a, b) in enumerate(pairwise(run), 1) if b.start > a.end]
        yield from (run[a:b] for a, b in pairwise([0, *edges, len(run)]))


def without_false_repeats(spans: Sequence[Span], riwaya: Reading) -> Iterator[Span]:
    """Takes for other speech the breaths that say words again, and fit them half as well.

    A short translation can pass for the end of the ayah before it, and lead on to the next.
    """
    first: dict[int | None, Span] = {}

    def is_repeat(breath: Sequence[Span]) -> bool:
        new = {span.position: span for span in breath if span.position not in first}
        first.update(new)
        return not new and breath[0].position is not None

    for is_again, members in groupby(breaths(spans, riwaya), is_repeat):
        said = [span for breath in members for span in breath]
        least = _SHARE_OF_FIRST_FIT * fit_of([first[span.position] for span in said])
        is_false = is_again and fit_of(said) < least
        yield from (replace(s, position=None, score=0.0) if is_false else s for s in said)


def without_strays(
    spans: Sequence[Span], riwaya: Reading, numbering: Numbering, claim: range | None
) -> Iterator[Span]:
    """Takes back the words that were found by chance at the edge of other speech.

    There a breath counts only if it is long and fits well, or goes on with the ayah of one that
    does, or is part of the whole claim said straight through.
    """
    scores = [span.score for span in spans if span.position is not None]
    if len(scores) in (0, len(spans)):
        yield from spans
        return
    usual, groups = median(scores), list(breaths(spans, riwaya))

    def is_anchor(breath: Sequence[Span]) -> bool:
        at = [span.position for span in breath if span.position is not None]
        if not at or fit_of(breath) < usual - _SLACK_OF_AN_ANCHOR:
            return False
        is_all = range(at[0], at[-1] + 1) in FORMULAS.values() or is_whole(at[0], at[-1], numbering)
        return is_all or sum(map(letters_at, at)) >= _LETTERS_OF_AN_ANCHOR

    def is_link(before: int, after: int) -> bool:
        last, first = groups[before][-1].position, groups[after][0].position
        if last is None or first is None or not follows(last, first, riwaya):
            return False
        return ayah_at(last, numbering) == ayah_at(first, numbering)

    claimed = {
        span
        for run in runs(spans, riwaya)
        if claim and {claim[0], claim[-1]} <= {span.position for span in run}
        for span in run
        if span.position in claim
    }
    is_kept = [breath[0] in claimed or is_anchor(breath) for breath in groups]
    is_fair = [fit_of(breath) >= usual - _SLACK_BESIDE_ONE for breath in groups]
    for at in range(1, len(groups)):
        is_kept[at] |= is_kept[at - 1] and is_fair[at] and is_link(at - 1, at)
    for at in reversed(range(len(groups) - 1)):
        is_kept[at] |= is_kept[at + 1] and is_fair[at] and is_link(at, at + 1)
    for is_sure, members in groupby(zip(is_kept, groups, strict=True), key=lambda pair: pair[0]):
        stretch = [span for _, breath in members for span in breath]
        is_stray = not is_sure and any(is_kept) and any(span.position is None for span in stretch)
        yield from (replace(s, position=None, score=0.0) if is_stray else s for s in stretch)
