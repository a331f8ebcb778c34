"""Measures and groups the spans of a recitation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from math import prod
from typing import Protocol

from tahqiq.core.clips import Numbering
from tahqiq.core.evidence import Span
from tahqiq.quran.formulas import letters_at
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import ayah_at, follows


class _Weighed(Protocol):
    @property
    def confidence(self) -> float | None: ...


def confidence_of(words: Iterable[_Weighed]) -> float | None:
    """Gives the chance that every one of the words is right, if each has a confidence."""
    chances = [word.confidence for word in words]
    known = [chance for chance in chances if chance is not None]
    return round(prod(known), 4) if known and len(known) == len(chances) else None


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


def joined(spans: Iterable[Span]) -> Iterator[Span]:
    """Makes one span of each stretch of other speech."""
    for is_other, group in groupby(spans, key=lambda span: span.position is None):
        members = list(group)
        if is_other:
            heard = "".join(span.heard or "" for span in members) or None
            members = [replace(members[0], end=members[-1].end, heard=heard)]
        yield from members


def breaths(spans: Sequence[Span], riwaya: Reading) -> Iterator[Sequence[Span]]:
    """Cuts each run at its pauses."""
    for run in runs(spans, riwaya):
        edges = [at for at, (a, b) in enumerate(pairwise(run), 1) if b.start > a.end]
        yield from (run[a:b] for a, b in pairwise([0, *edges, len(run)]))
