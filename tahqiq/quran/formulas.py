"""Gives what is said before and after a recitation."""

from tahqiq.core.clips import Riwaya
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.spelling import undiacritized
from tahqiq.quran.text import Word, words_at


def _said(diacritized: str) -> list[Word]:
    return [Word(word, undiacritized(word), undiacritized(word)) for word in diacritized.split()]


# Neither of these two is part of the Quran's text.
ISTIADHA = _said("أَعُوذُ بِاللَّهِ مِنَ الشَّيْطَانِ الرَّجِيمِ")
CLOSING = _said("صَدَقَ اللَّهُ الْعَظِيمُ")


def basmala(riwaya: Riwaya = Riwaya.HAFS) -> list[Word]:
    return words_at(BASMALA, riwaya)
