"""Finds a sentence in the Quran, however it is spelled."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from rapidfuzz.distance import Levenshtein

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.spelling import folded, skeleton
from tahqiq.quran.text import Passage, Word, ayah_at, words_at

MAX_SENTENCE_CHARACTERS = 20_000
"""The longest ayah has about 1,200, with its diacritics."""

_SPELLING_EDITS = 0.25
"""A sentence may differ from both spellings of its words by this share of its letters."""


@dataclass(frozen=True, slots=True)
class TextMatch:
    positions: range
    passage: Passage
    """The words lie in these ayat."""

    @property
    def is_whole(self) -> bool:
        return self.positions == self.passage.positions


def find(sentence: str, near: tuple[int | None, int | None] = (None, None)) -> TextMatch | None:
    """Returns the run of whole words of Hafs, within one surah, that a sentence spells.

    Of several, the closest spelling wins, then the surah and ayah of `near`, then whole ayat,
    then the first.
    """
    if len(sentence) > MAX_SENTENCE_CHARACTERS:
        return None
    letters = _joined(sentence)
    needle = "".join(map(skeleton, folded(sentence).split()))

    def rank(found: TextMatch) -> tuple[int, bool, bool, bool]:
        passage = found.passage
        is_in_ayah = passage.aya <= (near[1] or 0) <= passage.aya_end
        edits = _edits(letters, words_at(found.positions, Riwaya.HAFS))
        return edits, passage.sura != near[0], not is_in_ayah, not found.is_whole

    best = min(_occurrences(needle), key=rank, default=None)
    return best if best and rank(best)[0] <= _SPELLING_EDITS * len(letters) else None


def _joined(text: str) -> str:
    return folded(text).replace(" ", "")


def _edits(letters: str, words: list[Word]) -> int:
    spellings = (word.imlai for word in words), (word.diacritized for word in words)
    return min(Levenshtein.distance(letters, _joined(" ".join(each))) for each in spellings)


def _occurrences(needle: str) -> Iterator[TextMatch]:
    for haystack, offsets in _indexes() if needle else ():
        start = haystack.find(needle)
        while start >= 0:
            # Words such as "أو" have no consonants, so several words can start at one offset.
            for first in _words_starting_at(start, offsets):
                for after in _words_starting_at(start + len(needle), offsets):
                    opening, closing = (
                        ayah_at(first, Numbering.HAFS),
                        ayah_at(after - 1, Numbering.HAFS),
                    )
                    if opening and closing and opening.sura == closing.sura:
                        passage = Passage(Numbering.HAFS, opening.sura, opening.aya, closing.aya)
                        yield TextMatch(range(first, after), passage)
            start = haystack.find(needle, start + 1)


def _words_starting_at(offset: int, offsets: list[int]) -> range:
    return range(bisect_right(offsets, offset - 1), bisect_right(offsets, offset))


@cache
def _indexes() -> list[tuple[str, list[int]]]:
    """Returns for each spelling all skeletons in one string, and where each word starts in it."""
    words = words_at(range(len(words_of(Riwaya.HAFS))), Riwaya.HAFS)
    of_word = cache(skeleton)
    spellings = [of_word(w.imlai) for w in words], [of_word(w.diacritized) for w in words]
    return [("".join(parts), [0, *accumulate(map(len, parts))]) for parts in spellings]


def same_words(positions: range) -> list[int]:
    """Finds each position at which these very words start, their own among them."""
    text = _one_character_a_word()
    wanted, starts = text[positions.start : positions.stop], [-1]
    while (start := text.find(wanted, starts[-1] + 1)) >= 0:
        starts.append(start)
    return starts[1:]


@cache
def _one_character_a_word() -> str:
    codes: dict[str, int] = {}
    plain = cache(folded)
    return "".join(chr(codes.setdefault(plain(w), len(codes))) for w in words_of(Riwaya.HAFS))
