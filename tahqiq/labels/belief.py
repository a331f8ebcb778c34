"""Takes for other speech the words that were heard, but are not thought to be recited."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from statistics import median

from tahqiq.core.clips import Numbering
from tahqiq.core.evidence import Span
from tahqiq.labels.pieces import SHORTEST_BREATH
from tahqiq.labels.spans import breaths, joined, runs
from tahqiq.quran.formulas import text_among
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import ayah_at

_MOST_IF_UNEXPECTED = 0.8
"""Words that only a search found must fill this share of the speech, and expected ones half."""


def believed(
    spans: Sequence[Span], expected: range, numbering: Numbering, riwaya: Reading
) -> tuple[Span, ...]:
    heard = [*joined(_without_chance_words(spans, riwaya))]
    for divide, doubt in (runs, partial(_unsupported, expected)), (breaths, _drowned):
        groups = [_Run(own, numbering) for own in divide(heard, riwaya)]
        scraps = {span for run in doubt(groups) for span in run.spans}
        heard = [*joined(span.as_other_speech() if span in scraps else span for span in heard)]
    return tuple(heard)


def likely(spans: Iterable[Span]) -> list[int]:
    """Gives the words that are likelier to be right than wrong."""
    return [s.position for s in spans if s.position is not None and (s.confidence or 0) >= 1 / 2]


def _without_chance_words(spans: Sequence[Span], riwaya: Reading) -> Iterator[Span]:
    for run in runs(spans, riwaya):
        is_chance = median(span.confidence or 0 for span in run) < 1 / 2
        yield from map(Span.as_other_speech, run) if is_chance else run


class _Run:
    """Is other speech, a formula, or words that follow each other in the text."""

    def __init__(self, spans: Sequence[Span], numbering: Numbering) -> None:
        self.spans, self.seconds = spans, sum(span.end - span.start for span in spans)
        self.is_other = spans[0].position is None
        text = {*text_among([s.position for s in spans if s.position is not None], None)}
        self.ayat = {ayah.positions for at in text if (ayah := ayah_at(at, numbering))}
        self.whole = {ayah for ayah in self.ayat if {ayah[0], ayah[-1]} <= text}
        self.is_scrap = bool(self.ayat) and not self.whole


def _drowned(groups: Sequence[_Run]) -> Iterator[_Run]:
    """Finds the scraps that break off in the middle of an ayah, into longer other speech."""
    for before, after in pairwise(groups):
        if after.spans[0].start - before.spans[-1].end < SHORTEST_BREATH:
            for run, other, edge in (before, after, -1), (after, before, 0):
                is_loose = all(run.spans[edge].position != ayah[edge] for ayah in run.ayat)
                if run.is_scrap and is_loose and other.is_other and other.seconds > run.seconds:
                    yield run


def _unsupported(expected: range, groups: Sequence[_Run]) -> Iterator[_Run]:
    """Finds the scraps that a prayer borrows, or that unclear speech happens to fit.

    A scrap is believed if it fills most of the recording's speech, or if it lies in or beside an
    ayah that is recited and is not far from the words on both sides. An ayah is recited if it is
    said whole, or if it is expected and half of it is said.
    """
    worded = [run for run in groups if run.ayat]
    said, recited = {at for run in worded for at in likely(run.spans)}, set[range]()
    total = sum(run.seconds for run in groups if run.ayat or run.is_other)
    seconds_in = defaultdict[range, float](float)
    for run in worded:
        due = (a for a in run.ayat if a[0] < expected.stop and expected.start <= a[-1])
        recited |= run.whole | {a for a in due if 2 * len(said.intersection(a)) >= len(a)}
        seconds = sum(span.end - span.start for span in run.spans if likely([span]))
        for ayah in run.ayat:
            seconds_in[ayah] += seconds
    for at, run in enumerate(worded):
        most = 1 / 2 if _touch(run.ayat, {expected}) else _MOST_IF_UNEXPECTED
        if run.is_scrap and max(seconds_in[ayah] for ayah in run.ayat) < most * total:
            is_amid = 0 < at < len(worded) - 1
            is_alone = is_amid and not _touch(run.ayat, worded[at - 1].ayat | worded[at + 1].ayat)
            if is_alone or not _touch(run.ayat, recited):
                yield run


def _touch(some: set[range], more: set[range]) -> bool:
    return any(a.start <= b.stop and b.start <= a.stop for a in some for b in more)
