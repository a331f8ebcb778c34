"""Gives what is said before and after a recitation.

These words are no part of the Quran's text, so they lie at positions under 0. The isti'adha
ends just before the basmala, as it does when it is said.
"""

from collections.abc import Iterable
from functools import cache

from tahqiq.core.clips import Riwaya
from tahqiq.quran.mushaf import BASMALA, Reading
from tahqiq.quran.spelling import undiacritized
from tahqiq.quran.text import Word, words_at


def _said(diacritized: str) -> list[Word]:
    return [Word(word, undiacritized(word), undiacritized(word)) for word in diacritized.split()]


ISTIADHA = _said("أَعُوذُ بِاللَّهِ مِنَ الشَّيْطَانِ الرَّجِيمِ")
CLOSING = _said("صَدَقَ اللَّهُ الْعَظِيمُ")

FORMULAS = {
    "the takbir": range(-14, -12),
    "ameen": range(-11, -10),
    "the closing formula": range(-9, -6),
    "the isti'adha": range(-5, 0),
    "the basmala": BASMALA,
}
OPENING = range(-len(ISTIADHA), BASMALA.stop)
"""The isti'adha and the basmala, which a clip's text may start with."""

_WORDS = {
    position: word
    for positions, words in zip(
        FORMULAS.values(),
        (_said("اللَّهُ أَكْبَرُ"), _said("آمِينَ"), CLOSING, ISTIADHA),
        strict=False,
    )
    for position, word in zip(positions, words, strict=True)
}


def basmala(riwaya: Reading = Riwaya.HAFS) -> list[Word]:
    return words_at(BASMALA, riwaya)


def said_at(positions: Iterable[int], riwaya: Reading) -> list[Word]:
    """Gives the words at these positions, of the Quran and of the formulas alike."""
    return [
        word for at in positions for word in ([_WORDS[at]] if at < 0 else words_at((at,), riwaya))
    ]


def text_among(positions: Iterable[int], claim: range | None) -> list[int]:
    """Leaves out the formulas. The basmala is none where the claim is to hold it, as in 1:1."""
    first = min(claim.start, BASMALA.stop) if claim else BASMALA.stop
    return [at for at in positions if at >= first]


@cache
def letters_at(position: int) -> int:
    """Says about how long a word is to say."""
    return len(said_at((position,), Riwaya.HAFS)[0].spoken)
