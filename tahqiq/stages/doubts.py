"""Chooses what the large model hears again: as little as can change a row."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import prod
from statistics import median

from tahqiq.align.transcript import Transcript
from tahqiq.core.evidence import Span

SURE = 0.85
"""An ayah's least sure words are heard again, until the others together have this confidence."""

_CLEAR = 0.9
"""Where most words score so well, the fast model does not take recitation for other speech."""


def doubts(spans: Sequence[Span], text: Transcript, expected: Sequence[range]) -> Iterator[Span]:
    words = [(span.position, span) for span in spans if span.position is not None]
    starts = [at for at, (position, _) in enumerate(words) if text.is_break(position)]
    for first, stop in pairwise([0, *starts, len(words)]):
        ayah = sorted((span for _, span in words[first:stop]), key=_confidence, reverse=True)
        while prod(map(_confidence, ayah)) < SURE:
            yield ayah.pop()
    is_clear = bool(words) and median(span.score for _, span in words) >= _CLEAR
    yield from _departures(spans, text, expected, is_clear=is_clear)


def _confidence(span: Span) -> float:
    return span.confidence or 0


def _departures(
    spans: Sequence[Span], text: Transcript, expected: Sequence[range], *, is_clear: bool
) -> Iterator[Span]:
    """Yields the words at which the text is skipped or left, and the other speech that may be some.

    Other speech between two ayat that follow each other, such as a translation, hides no word.
    """
    due, was_expected = {own.start for own in expected}, True
    others: list[Span] = []
    for at, own in groupby(spans, lambda span: span.position):
        if at is None:
            others += own
        elif not text.is_aside(at) or at in due:
            is_due = any(at == each or text.follows(each - 1, at) for each in due)
            if not (is_clear and is_due and text.is_break(at)):
                yield from others
            is_expected = not expected or any(at in each for each in expected)
            is_skip = not is_due and 0 < max(due, default=0) < at
            if is_skip or (was_expected and not is_expected):
                yield from own
            due, was_expected, others = {at + 1}, is_expected, []
    if not (is_clear and any(own.stop in due for own in expected)):
        yield from others
