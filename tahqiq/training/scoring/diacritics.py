"""Counts wrong diacritics, alike for the Quran's print and for vowelled everyday spelling."""

import re

from rapidfuzz.distance import Levenshtein

_SAME = [
    (re.compile(pattern), marks)
    for pattern, marks in (
        ("([\u064b-\u0650\u0656\u0657\u065e\u08f0-\u08f2])\u0651", "\u0651\\1"),
        # The print has other shapes for a tanwin that merges, or that turns into a mim.
        ("[\u08f0\u0657]|\u064e(?=\u0651?ا?[\u06e2\u06ed])", "\u064b"),
        ("[\u08f1\u065e]|\u064f(?=\u0651?[\u06e2\u06ed])", "\u064c"),
        ("[\u08f2\u0656]|\u0650(?=\u0651?[\u06e2\u06ed])", "\u064d"),
        # It doubles a word's first letter where the word before merges into it.
        (r"(?<!\S)(\S)\u0651", r"\1"),
        # Everyday spelling writes these as alif madda, which has no fatha.
        ("(?:ء\u064e|\u0640\u0654\u064e|\u0640\u064e\u0654)ا", "آ"),
        # A sukun is no vowel, and each spelling leaves some out.
        ("[^\u064b-\u0651]", ""),
    )
]


def diacritics_of(text: str) -> str:
    """Returns the text's short vowels, tanwin and shadda, in order."""
    for pattern, marks in _SAME:
        text = pattern.sub(marks, text)
    return text


def count_diacritic_errors(label: str, heard: str) -> dict[str, int]:
    wanted = diacritics_of(label)
    errors = Levenshtein.distance(wanted, diacritics_of(heard))
    return {"diacritics": len(wanted), "diacritic_errors": errors}
