"""What a clip may hold: its claim, and the passages that it is easily mistaken for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tahqiq.core.clips import Claim, Numbering, Riwaya
from tahqiq.core.evidence import Reading
from tahqiq.quran.formulas import ISTIADHA, basmala
from tahqiq.quran.mushaf import BASMALA, words_of
from tahqiq.quran.search import find
from tahqiq.quran.spelling import is_disjoined, skeleton, undiacritized
from tahqiq.quran.text import Passage, Word, ayah_at, ayah_count, words_at


class Formulas(NamedTuple):
    has_istiadha: bool = False
    has_basmala: bool = False

    def words(self, riwaya: Riwaya) -> list[Word]:
        return ISTIADHA * self.has_istiadha + basmala(riwaya) * self.has_basmala


NO_FORMULAS = Formulas()


@dataclass(frozen=True, slots=True)
class Candidate:
    passage: Passage | None
    """None for formulas with no ayah after them."""
    formulas: Formulas = NO_FORMULAS
    part: range | None = None
    """The positions of the words, where they are not the whole passage."""

    @classmethod
    def of(cls, reading: Reading, numbering: Numbering) -> "Candidate":
        formulas = Formulas(reading.has_istiadha, reading.has_basmala)
        if reading.sura and reading.aya and reading.aya_end:
            return cls(Passage(numbering, reading.sura, reading.aya, reading.aya_end), formulas)
        return cls(None, formulas)

    def __str__(self) -> str:
        names = "isti'adha" * self.formulas.has_istiadha, "basmala" * self.formulas.has_basmala
        return " + ".join(filter(None, (*names, str(self.passage or ""))))

    @property
    def sura(self) -> int | None:
        return self.passage.sura if self.passage else None

    @property
    def positions(self) -> range:
        return self.part or (self.passage.positions if self.passage else range(0))

    @property
    def starts_with_basmala(self) -> bool:
        """Whether the basmala is the first of its own words, as in Hafs 1:1."""
        return self.positions[: len(BASMALA)] == BASMALA

    @property
    def is_only_letters(self) -> bool:
        """Whether its own words are all disjoined letters, as in Hafs 2:1."""
        printed = words_of(Riwaya.HAFS)
        return bool(self.passage) and all(is_disjoined(printed[at]) for at in self.positions)

    def after(self, formulas: Formulas) -> "Candidate":
        """With these formulas in front, but never with the basmala twice."""
        has_basmala = formulas.has_basmala and not self.starts_with_basmala
        return replace(self, formulas=Formulas(formulas.has_istiadha, has_basmala))

    def includes(self, other: "Candidate") -> bool:
        own, theirs = self.positions, other.positions
        return own.start <= theirs.start and theirs.stop <= own.stop

    def leads_to(self, other: "Candidate") -> bool:
        return bool(self.passage and other.passage) and self.positions.stop == other.positions.start

    def words(self, riwaya: Riwaya) -> list[Word]:
        return self.formulas.words(riwaya) + words_at(self.positions, riwaya)


def numbered(claim: Claim, numbering: Numbering) -> Passage | None:
    """The passage that a claim's numbers name, whether or not there is such a one."""
    if claim.sura is None or claim.aya is None:
        return None
    return Passage(numbering, claim.sura, claim.aya, claim.aya_end or claim.aya)


@lru_cache(1 << 14)
def quoted(claim: Claim) -> Candidate | None:
    """The words of the Quran that a claim's text spells, perhaps after the basmala."""
    words = undiacritized(claim.text or "").split()
    opening = " ".join(word.imlai for word in basmala())
    for has_basmala in False, True:
        skipped = len(BASMALA) * has_basmala
        if has_basmala and skeleton(" ".join(words[:skipped])) != skeleton(opening):
            break
        if found := find(" ".join(words[skipped:]), near=(claim.sura, claim.aya)):
            part = None if found.is_whole else found.positions
            return Candidate(found.passage, Formulas(has_basmala=has_basmala), part)
    return None


def claimed(claim: Claim, numbering: Numbering) -> Candidate | None:
    """What the source says, if there is such a thing.

    Text says more than numbers can: that a clip holds a part of its ayah, or goes on into the
    next. Where the two disagree, the numbers count.
    """
    passage = numbered(claim, numbering)
    text = quoted(claim) if claim.text else None
    if passage and passage.exists and not (text and _agrees(claim, text)):
        return Candidate(passage)
    return text and text.after(NO_FORMULAS)


def _agrees(claim: Claim, text: Candidate) -> bool:
    found = text.passage
    if not found or (found.sura, found.aya) != (claim.sura, claim.aya):
        return False
    return claim.aya_end in (None, found.aya_end)


def candidates(claim: Claim, numbering: Numbering) -> list[Candidate]:
    """The claim first, then its neighbours. A number just past a surah's end has those too."""
    own = claimed(claim, numbering)
    if own and own.part:
        return [own]
    passage = own.passage if own else numbered(claim, numbering)
    return [Candidate(near) for near in _around(passage) if near.exists] if passage else []


def _around(passage: Passage) -> Iterator[Passage]:
    for first, last in (0, 0), (-1, -1), (1, 1), (-1, 0), (0, 1), (0, -1), (1, 0):
        yield replace(passage, aya=passage.aya + first, aya_end=passage.aya_end + last)
    if passage.exists and passage.aya == passage.aya_end:
        words, numbering = passage.positions, passage.numbering
        if passage.aya == 1 and (before := ayah_at(words.start - 1, numbering)):
            yield before
        is_last = passage.aya == ayah_count(passage.sura, numbering)
        if is_last and (after := ayah_at(words.stop, numbering)):
            yield after
