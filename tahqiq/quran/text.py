"""Gives passages of the Quran, and their words in each script."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.mushaf import Reading, listed_imlai, starts_of, words_of
from tahqiq.quran.spelling import (
    is_disjoined,
    letter_names,
    modernized,
    sounded,
    undiacritized,
    with_vocative_apart,
)

SURAS = 114
MOST_AYAT = 286


class Word(NamedTuple):
    diacritized: str
    imlai: str
    spoken: str
    """A listener is asked about this: everyday spelling, and disjoined letters by their names."""


@dataclass(frozen=True, slots=True)
class Passage:
    """Names one ayah, or several in a row within a surah."""

    numbering: Numbering
    sura: int
    aya: int
    aya_end: int

    def __str__(self) -> str:
        return f"{self.sura}:{self.aya}" + (f"-{self.aya_end}" if self.aya_end != self.aya else "")

    @property
    def exists(self) -> bool:
        return 1 <= self.aya <= self.aya_end <= ayah_count(self.sura, self.numbering)

    @property
    def positions(self) -> range:
        starts = starts_of(self.numbering)[self.sura - 1]
        return range(starts[self.aya - 1], starts[self.aya_end])


def ayah_count(sura: int, numbering: Numbering) -> int:
    """Returns the number of a surah's ayat, or 0 if there is no such surah."""
    return len(starts_of(numbering)[sura - 1]) - 1 if 1 <= sura <= SURAS else 0


def ayah_at(position: int, numbering: Numbering) -> Passage | None:
    """Returns the ayah that holds a word, or None outside the numbered text."""
    ayat = _ayah_of_each_word(numbering)
    return ayat[position] if 0 <= position < len(ayat) else None


@cache
def _ayah_of_each_word(numbering: Numbering) -> list[Passage | None]:
    suras = starts_of(numbering)
    ayat: list[Passage | None] = [None] * suras[0][0]
    for sura, starts in enumerate(suras, 1):
        for aya, (start, stop) in enumerate(pairwise(starts), 1):
            ayat += [Passage(numbering, sura, aya, aya)] * (stop - start)
    return ayat


class Place(NamedTuple):
    sura: int
    aya: int
    word: int


def place_of(position: int, numbering: Numbering, riwaya: Reading) -> Place:
    """Numbers a word of the numbered text, counting the words that its riwaya prints."""
    ayah = ayah_at(position, numbering)
    if ayah is None:
        raise ValueError(f"The word at {position} is in no ayah")
    counts = _words_before(riwaya)
    return Place(ayah.sura, ayah.aya, 1 + counts[position] - counts[ayah.positions.start])


@cache
def _words_before(riwaya: Reading) -> list[int]:
    return [0, *accumulate(map(bool, words_of(riwaya)))]


def follows(before: int, position: int, riwaya: Reading) -> bool:
    """Tells whether the riwaya has no word between two positions."""
    if position == before + 1:
        return True
    return (
        0 <= before < position
        and _words_before(riwaya)[position] == _words_before(riwaya)[before + 1]
    )


def words_at(positions: Iterable[int], riwaya: Reading) -> list[Word]:
    printed, hafs, listed = words_of(riwaya), words_of(Riwaya.HAFS), listed_imlai()
    return [_word(printed[at], hafs[at], listed[at]) for at in positions if printed[at]]


@cache
def _word(printed: str, hafs: str, listed: str | None) -> Word:
    """Gives a word the modern spelling of its Hafs counterpart, unless it is another word."""
    hafs_imlai = listed or _spellings().get(hafs) or modernized(hafs)
    if is_disjoined(hafs):
        return Word(printed, hafs_imlai, letter_names(hafs))
    is_same = printed == hafs or sounded(printed) == sounded(hafs)
    imlai = undiacritized(hafs_imlai) if is_same else modernized(printed)
    imlai = with_vocative_apart(imlai, hafs)
    return Word(printed, imlai, imlai)


@cache
def _spellings() -> dict[str, str]:
    pairs = zip(words_of(Riwaya.HAFS), listed_imlai(), strict=True)
    return {word: imlai for word, imlai in pairs if imlai}


def spoken(words: Iterable[Word]) -> str:
    return " ".join(word.spoken for word in words)
