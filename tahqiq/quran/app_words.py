"""Numbers the words of Hafs as apps do, whose texts put a few spaces elsewhere."""

from collections.abc import Mapping

Joins = Mapping[tuple[int, int], int]
"""Gives for an ayah the printed word that an app counts as one with the next."""

JOINED_IN_TANZIL: Joins = {(2, 181): 3, (8, 6): 4, (13, 37): 8}
"""quran-align counts the words of Tanzil's Uthmani text."""
JOINED_ON_QURAN_COM: Joins = {**JOINED_IN_TANZIL, (37, 130): 3}
"""QUL has the same words."""

LETTERS_BEFORE_THE_SPACE = 2
_PARTED = 15, 7
"""Both write the first word of this ayah as two."""


def app_numbers(sura: int, aya: int, word: int, joins: Joins) -> range:
    """Returns the numbers that an app gives a printed word: one, or two if it parts the word."""
    if (sura, aya) == _PARTED:
        return range(1 if word == 1 else word + 1, word + 2)
    number = word - 1 if word > joins.get((sura, aya), word) else word
    return range(number, number + 1)
