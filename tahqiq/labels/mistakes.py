"""Lists the words that a recitation seems to leave out, add, replace or repeat."""

from collections.abc import Iterator, Sequence

from tahqiq.core.clips import Mistake, MistakeKind, Numbering
from tahqiq.core.evidence import Span
from tahqiq.quran.mushaf import Reading, words_of
from tahqiq.quran.phonemes import phonemes
from tahqiq.quran.text import ayah_at, place_of

_SAME_PASSAGE_WORDS = 200
"""After a longer jump nothing is a repeat, as a prayer has the first surah many times."""

_Found = tuple[int, MistakeKind, float, float, str | None]


def mistakes_in(
    spans: Sequence[Span], claim: range | None, numbering: Numbering, riwaya: Reading, least: float
) -> list[Mistake]:
    """Takes a recording's spans. A word whose confidence is under `least` counts as not said."""
    printed, mistakes = words_of(riwaya), []
    found = [*_in_words(spans, printed, least), *_between_words(spans, claim, numbering)]
    for at, kind, start, end, heard in sorted(found, key=lambda each: (each[2], each[0])):
        if ayah_at(at, numbering) and printed[at]:
            sura, aya, word = place_of(at, numbering, riwaya)
            mistakes.append(
                Mistake(
                    sura=sura,
                    aya=aya,
                    word=word,
                    kind=kind,
                    expected=printed[at],
                    heard=heard,
                    start=start,
                    end=end,
                )
            )
    return mistakes


def _in_words(spans: Sequence[Span], printed: Sequence[str], least: float) -> Iterator[_Found]:
    said: set[int] = set()
    last = 0
    for span in spans:
        if (at := span.position) is None or at < 0:
            continue
        if abs(at - last) > _SAME_PASSAGE_WORDS:
            said.clear()
        if span.confidence is not None and span.confidence < least:
            is_absent = span.heard is not None and 2 * len(span.heard) < len(phonemes(printed[at]))
            kind = MistakeKind.LEFT_OUT if is_absent else MistakeKind.REPLACED
            yield at, kind, span.start, span.end, span.heard
        elif at in said:
            yield at, MistakeKind.REPEATED, span.start, span.end, span.heard
        said.add(last := at)


def _between_words(
    spans: Sequence[Span], claim: range | None, numbering: Numbering
) -> Iterator[_Found]:
    """Finds the gaps inside an ayah, and at either end of a claim that is said in part."""
    words = [span for span in spans if span.position is not None and span.position >= 0]
    said = {span.position for span in words}
    if claim and (own := [span for span in words if span.position in claim]):
        first, last = own[0], own[-1]
        for at in (at for at in claim if at not in said):
            if at < (first.position or 0):
                yield at, MistakeKind.LEFT_OUT, first.start, first.start, None
            elif at > (last.position or 0):
                yield at, MistakeKind.LEFT_OUT, last.end, last.end, None
    before, other = None, None
    for after in spans:
        if (high := after.position) is None:
            other = after
            continue
        low = (before and before.position) or 0
        if before and ayah_at(low, numbering) == ayah_at(high, numbering):
            skipped = [at for at in range(low + 1, high) if at not in said]
            kind = MistakeKind.REPLACED if other else MistakeKind.LEFT_OUT
            heard = other.heard if other else None
            yield from ((at, kind, before.end, after.start, heard) for at in skipped)
            if other and not skipped:
                yield low, MistakeKind.ADDED, other.start, other.end, heard
        before, other = after, None
