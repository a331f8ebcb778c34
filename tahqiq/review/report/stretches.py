"""Divides a clip's time among its words, and marks what is missing, repeated or foreign."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from tahqiq.core.clips import Clip, Label, TimedWord
from tahqiq.core.items import Reason
from tahqiq.quran.formulas import said_at
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import Passage, words_at


class StretchKind(StrEnum):
    WORD = "word"
    REPEATED = "repeated"
    MISSING = "missing"
    """The word is in the ayah but was not said, so it takes no time."""
    FOREIGN = "foreign"
    UNTIMED = "untimed"
    """It is a pause, or sound that was not aligned."""


@dataclass(frozen=True, slots=True)
class ClipStretch:
    kind: StretchKind
    start: float
    end: float
    text: str = ""
    score: float | None = None


def stretches_of(clip: Clip, reading: Reading | None) -> list[ClipStretch]:
    """Returns the words and the other speech, in order. What lies between them is untimed."""
    label, spans = clip.label, clip.evidence.spans if clip.evidence else ()
    if clip.origin and clip.rejection and clip.rejection.reason == Reason.OTHER_SPEECH:
        return [ClipStretch(StretchKind.FOREIGN, 0, clip.seconds)]
    if label and label.words:
        said = list(_labelled(label, reading, is_cut=clip.origin is not None))
    else:
        said = list(_heard(clip, reading)) if reading else []
    foreign = [
        ClipStretch(StretchKind.FOREIGN, span.start, span.end)
        for span in spans
        if span.position is None
        and not clip.origin
        and not any(word.start < span.end and span.start < word.end for word in said)
    ]
    return sorted([*said, *foreign], key=lambda stretch: stretch.start)


def _heard(clip: Clip, reading: Reading) -> Iterator[ClipStretch]:
    """Yields the likeliest words of a recitation that got no label."""
    seen = set()
    for span in clip.evidence.spans if clip.evidence else ():
        if span.position is not None:
            kind = StretchKind.REPEATED if span.position in seen else StretchKind.WORD
            text = " ".join(word.diacritized for word in said_at([span.position], reading))
            seen.add(span.position)
            yield ClipStretch(kind, span.start, span.end, text, span.score)


def _labelled(label: Label, reading: Reading | None, *, is_cut: bool) -> Iterator[ClipStretch]:
    words = _with_marks(label)
    missing = _unsaid(label, reading, is_cut=is_cut) if reading else {}
    seen: set[tuple[int, int]] = set()
    last = None
    for word in words:
        place = (word.aya, word.word) if word.aya and word.word else None
        for earlier in [at for at in missing if place and at < place]:
            yield ClipStretch(StretchKind.MISSING, word.start, word.start, missing.pop(earlier))
        # A word that is written as two has its place twice, with no gap.
        is_half = last and (last.aya, last.word, last.end) == (word.aya, word.word, word.start)
        is_again = place in seen and not (is_half and last and last.text != word.text)
        kind = StretchKind.REPEATED if is_again else StretchKind.WORD
        yield ClipStretch(kind, word.start, word.end, word.text, word.score)
        seen |= {place} if place else set()
        last = word
    for text in missing.values():
        yield ClipStretch(StretchKind.MISSING, words[-1].end, words[-1].end, text)


def _with_marks(label: Label) -> Sequence[TimedWord]:
    printed = (label.text_diacritized or "").split()
    if len(printed) != len(label.words):
        return label.words
    return [replace(word, text=text) for word, text in zip(label.words, printed, strict=True)]


def _unsaid(label: Label, reading: Reading, *, is_cut: bool) -> dict[tuple[int, int], str]:
    """Finds the words of the label's ayat that are not said. A cut's ends lie in other cuts."""
    said = {(word.aya, word.word) for word in label.words if word.aya and word.word}
    if not (said and label.numbering and label.sura):
        return {}
    first, last = min(said), max(said)
    return {
        (aya, number): word.diacritized
        for aya in range(first[0], last[0] + 1)
        for number, word in enumerate(
            words_at(Passage(label.numbering, label.sura, aya, aya).positions, reading), 1
        )
        if (aya, number) not in said and not (is_cut and not first < (aya, number) < last)
    }
