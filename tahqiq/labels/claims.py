"""Finds the words of the Quran that a source says a clip holds."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tahqiq.core.clips import Claim, Numbering
from tahqiq.quran.formulas import ISTIADHA, basmala
from tahqiq.quran.mushaf import BASMALA, Reading
from tahqiq.quran.search import find
from tahqiq.quran.spelling import skeleton, undiacritized
from tahqiq.quran.text import Passage, Word, ayah_count, words_at


class Formulas(NamedTuple):
    has_istiadha: bool = False
    has_basmala: bool = False

    def words(self, riwaya: Reading) -> list[Word]:
        istiadha = ISTIADHA if self.has_istiadha else []
        return istiadha + (basmala(riwaya) if self.has_basmala else [])


NO_FORMULAS = Formulas()


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Is a passage or a part of one, with the formulas that are said before it."""

    passage: Passage
    formulas: Formulas = NO_FORMULAS
    part: range | None = None
    """These are the positions of the words, where they are not the whole passage."""

    @property
    def positions(self) -> range:
        return self.part or self.passage.positions

    @property
    def starts_with_basmala(self) -> bool:
        """Tells whether the basmala is the first of its own words, as in Hafs 1:1."""
        return self.positions[: len(BASMALA)] == BASMALA

    def after(self, formulas: Formulas) -> "Excerpt":
        """Puts these formulas in front, but never the basmala twice."""
        has_basmala = formulas.has_basmala and not self.starts_with_basmala
        return replace(self, formulas=Formulas(formulas.has_istiadha, has_basmala))

    def words(self, riwaya: Reading) -> list[Word]:
        return self.formulas.words(riwaya) + words_at(self.positions, riwaya)


def numbered(claim: Claim, numbering: Numbering) -> Passage | None:
    """Gives the passage that a claim's numbers name, whether or not there is such a one."""
    if claim.sura is None or claim.aya is None:
        return None
    return Passage(numbering, claim.sura, claim.aya, claim.aya_end or claim.aya)


@lru_cache(1 << 14)
def quoted(claim: Claim) -> Excerpt | None:
    """Finds the words of the Quran that a claim's text spells, perhaps after the basmala."""
    words = undiacritized(claim.text or "").split()
    opening = " ".join(word.imlai for word in basmala())
    for has_basmala in False, True:
        skipped = len(BASMALA) if has_basmala else 0
        if has_basmala and skeleton(" ".join(words[:skipped])) != skeleton(opening):
            break
        if found := find(" ".join(words[skipped:]), near=(claim.sura, claim.aya)):
            part = None if found.is_whole else found.positions
            return Excerpt(found.passage, Formulas(has_basmala=has_basmala), part)
    return None


def claimed(claim: Claim, numbering: Numbering) -> Excerpt | None:
    """Gives what the source says, if there is such a thing.

    Text says more than numbers can: that a clip holds a part of its ayah, or goes on into the
    next. Where the two disagree, the numbers count.
    """
    passage = numbered(claim, numbering)
    text = quoted(claim) if claim.text else None
    if passage and passage.exists and not (text and _agrees(claim, text)):
        return Excerpt(passage)
    return text and text.after(NO_FORMULAS)


def _agrees(claim: Claim, text: Excerpt) -> bool:
    found = text.passage
    if (found.sura, found.aya) != (claim.sura, claim.aya):
        return False
    return claim.aya_end in (None, found.aya_end)


def ayah_words(claim: Claim, numbering: Numbering) -> range | None:
    """Gives the positions of the words that a clip is said to hold, if it names an ayah or text."""
    own = claimed(claim, numbering)
    return own.positions if own else None


def expected_words(claim: Claim, numbering: Numbering) -> range | None:
    """Gives where to look first: the claimed words, a whole surah, or the end of one."""
    if words := ayah_words(claim, numbering):
        return words
    if not (claim.sura and (last := ayah_count(claim.sura, numbering))):
        return None
    return Passage(numbering, claim.sura, 1 if claim.aya is None else last, last).positions
