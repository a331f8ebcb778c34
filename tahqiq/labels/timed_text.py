"""Tells which words any span of a recording holds, so that a text can follow its sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from tahqiq.core.clips import Clip, Label, TimedWord
from tahqiq.labels.decisions import Interval, overlap, without
from tahqiq.labels.spans import confidence_of
from tahqiq.labels.word_times import words_in
from tahqiq.quran.formulas import ISTIADHA, basmala
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage, words_at

_UNTIMED_SLACK = 0.5
"""So many seconds at the rim of a piece that has no word times are taken for its pause."""
_SHARE_OF_A_WORD = 1 / 3
"""An edge splits a word if it leaves more of it than this on both sides."""


@dataclass(frozen=True, slots=True)
class _PlacedWord:
    timed: TimedWord
    """Its times are those of the recording."""
    written: str
    """It is the word with the space that follows it."""
    printed: str
    label: Label

    def is_split_at(self, second: float) -> bool:
        start, end = self.timed.start, self.timed.end
        return min(second - start, end - second) > _SHARE_OF_A_WORD * (end - start)


def edges_of(clip: Clip) -> Interval:
    return (clip.origin.start, clip.origin.end) if clip.origin else (0.0, round(clip.seconds, 3))


class TimedText:
    """Holds the words of the clips that the model made of one recording."""

    def __init__(self, clips: Sequence[Clip], reading: Reading | None) -> None:
        self._reading = reading
        self._words = [word for clip in clips for word in _words_of(clip)]
        self._untimed = [edges_of(c) for c in clips if not (c.label and c.label.words)]

    def has_words(self, edges: Interval) -> bool:
        return bool(self._within(edges))

    def holds_the_same(self, before: Interval, after: Interval) -> bool:
        """Tells whether the two spans differ by nothing but pauses."""
        changed = [*without(before, [after]), *without(after, [before])]
        return self._within(before) == self._within(after) and not self._is_unclear(
            changed, {*after} - {*before}
        )

    def is_exact(self, edges: Interval) -> bool:
        """Tells whether a span holds whole timed words, and no other speech."""
        return not self._is_unclear([edges], {*edges})

    def label(self, edges: Interval) -> Label | None:
        """Returns the words that lie mostly in a span, unless they are no passage."""
        if not (words := self._within(edges)):
            return None
        checked = [word.timed for word in words if word.label.fit is not None]
        scores, weights = [w.score for w in checked], [len(w.text) for w in checked]
        label = Label(
            text="".join(word.written for word in words).strip(),
            is_listened=all(word.label.is_listened for word in words),
            fit=round(fmean(scores, weights), 3) if checked else None,
            words=tuple(word.timed for word in words),
            confidence=confidence_of(word.timed for word in words),
        )
        label = retimed(label, 0.0, edges)
        return _numbered(label, words, self._reading) if self._reading else label

    def _within(self, edges: Interval) -> list[_PlacedWord]:
        return [w for w in self._words if edges[0] <= (w.timed.start + w.timed.end) / 2 < edges[1]]

    def _is_unclear(self, spans: Sequence[Interval], edges: set[float]) -> bool:
        return any(
            overlap(span, untimed) > _UNTIMED_SLACK for span in spans for untimed in self._untimed
        ) or any(word.is_split_at(edge) for word in self._words for edge in edges)


def retimed(label: Label, zero: float, edges: Interval) -> Label:
    """Takes a label whose times count from the second `zero`, and counts them within `edges`."""
    start, end = edges

    def inside(second: float) -> float:
        return round(min(max(zero + second, start), end) - start, 3)

    words = (replace(word, start=inside(word.start), end=inside(word.end)) for word in label.words)
    return replace(label, words=tuple(words))


def _words_of(clip: Clip) -> Iterator[_PlacedWord]:
    if not ((label := clip.label) and label.words):
        return
    zero = clip.origin.zero if clip.origin else 0.0
    written = words_in(f"{label.text} ")
    if len(written) != len(label.words):
        written = [f"{word.text} " for word in label.words]
    printed = iter((label.text_diacritized or "").split())
    for word, before, spelt in zip(label.words, (None, *label.words), written, strict=False):
        # Everyday spelling writes a few of the Quran's words as two, under one number.
        is_half = before and word.word and (before.aya, before.word) == (word.aya, word.word)
        is_half = is_half and before and before.text != word.text and before.end == word.start
        timed = replace(word, start=zero + word.start, end=zero + word.end)
        yield _PlacedWord(timed, spelt, "" if is_half else next(printed, ""), label)


def _numbered(label: Label, words: Sequence[_PlacedWord], reading: Reading) -> Label | None:
    """Gives a recitation its numbers, if one `sura`, `aya` and `aya_end` can cover its words."""
    said = [(w.label, w.timed.aya, w.timed.word) for w in words if w.timed.aya and w.timed.word]
    surahs = {(own.numbering, own.sura) for own, _, _ in said}
    places = sorted({(aya, word) for _, aya, word in said})
    if len(surahs) != 1 or any(b[0] - a[0] > 1 for a, b in pairwise(places)):
        return None
    ((numbering, sura),), first, last = surahs, places[0], places[-1]
    if not (numbering and sura):
        return None
    passage = Passage(numbering, sura, first[0], last[0])
    is_part = len(places) < len(words_at(passage.positions, reading))
    opening = {folded(w.printed) for w in words if not w.timed.aya or (sura, w.timed.aya) == (1, 1)}
    return replace(
        label,
        text_diacritized=" ".join(filter(None, (word.printed for word in words))),
        numbering=numbering,
        sura=sura,
        aya=passage.aya,
        aya_end=passage.aya_end,
        has_basmala=folded(basmala(reading)[0].diacritized) in opening,
        has_istiadha=folded(ISTIADHA[0].diacritized) in opening,
        repair=said[0][0].repair,
        word=first[1] if is_part else None,
        word_end=last[1] if is_part else None,
    )
