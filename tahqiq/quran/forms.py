"""Turns a vowelled text into its sounds, as a whole and letter by letter."""

import re
import unicodedata
from functools import cache

from rapidfuzz.distance import LCSseq

from tahqiq.core.clips import Riwaya
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.phonemes import phonemes, phonemes_of
from tahqiq.quran.spelling import folded, is_disjoined, letter_names
from tahqiq.quran.text import Word

_SHADDA, _MADDA = "\u0651", "\u0653"
_AS_WRITTEN = str.maketrans("AIU", "ايو")
_AS_SAID = str.maketrans("أإؤئآىے", "ءءءءءاي")


def phonemes_in(text: str) -> str:
    """Spells a vowelled text as the aligner does, with disjoined letters by their names."""
    return "".join(_named(word) if is_named(word) else phonemes(word) for word in text.split())


def is_named(word: str) -> bool:
    """Tells disjoined letters. Some riwayat vowel them, and then only a madda marks them."""
    is_a_word = folded(word) == "الم" and _MADDA not in word
    return folded(word) in _disjoined() and not is_a_word


def letters_of_print(word: str) -> list[str]:
    """Divides a printed word into its letters, each with its marks."""
    letters: list[str] = []
    for character in word:
        if letters and unicodedata.category(character) != "Lo":
            letters[-1] += character
        else:
            letters.append(character)
    return letters


@cache
def sounded_letters(word: str) -> tuple[tuple[str, str], ...]:
    """Pairs each letter of a printed word with its phonemes. A silent letter has none."""
    letters = letters_of_print(word)
    if is_named(word):
        return tuple((letter, _named(letter)) for letter in letters)
    # A consonant with no mark is not said before a doubled one, as the article's lam often is.
    keys = [
        "-" if letter not in "اوي" and len(letter) == 1 and _SHADDA in after else letter[0]
        for letter, after in zip(letters, [*letters[1:], ""], strict=True)
    ]
    sounds, said = re.findall(".[aiu]*", phonemes(word)), [""] * len(letters)
    heads = "".join(sound[0] for sound in sounds).translate(_AS_WRITTEN)
    for step in LCSseq.opcodes("".join(keys).translate(_AS_SAID), heads):
        for offset, sound in enumerate(sounds[step.dest_start : step.dest_end]):
            # A sound that no letter spells, such as a small alif's, is of the letter before it.
            at = step.src_start + offset if step.tag == "equal" else max(step.src_start - 1, 0)
            said[at] += sound
    return tuple(zip(letters, said, strict=True))


def _named(letters: str) -> str:
    return phonemes_of(Word(letters, folded(letters), letter_names(letters)))


@cache
def _disjoined() -> frozenset[str]:
    return frozenset(folded(word) for word in set(words_of(Riwaya.HAFS)) if is_disjoined(word))
