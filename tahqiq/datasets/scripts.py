"""Says for each `text.script` which characters a recitation's `text` has, and how it is written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from tahqiq.datasets.tokens import IMLAI_LETTERS
from tahqiq.quran.forms import is_named, phonemes_in
from tahqiq.quran.mushaf import PACKAGED, words_of
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.quran.spelling import LETTERS, folded, letter_names, undiacritized

_STOP_SIGNS = re.compile("[\u06d6-\u06db\u06de\u06e9]")
"""They tell the reader where to stop or bow, and are not said."""


@dataclass(frozen=True)
class TextScript:
    alphabet: Callable[[], str]
    spell: Callable[[str], str]
    """It writes a listener's transcript, which may have no vowels."""
    write: Callable[[str, str], str] = lambda text, printed: text
    """It makes a row's text of a label's letters and its vowelled print."""
    needs_vowels: bool = False


def _spoken(text: str, printed: str) -> str:
    """Names disjoined letters. Only the print tells them from a word with the same letters."""
    named = {folded(word) for word in printed.split() if is_named(word)}
    words = text.split()
    return " ".join(letter_names(w) if w in named else w for w in words) if named else text


def _diacritized(text: str, printed: str) -> str:
    return " ".join(_STOP_SIGNS.sub("", printed).split())


def _phonemes(text: str, printed: str) -> str:
    return " ".join(filter(None, map(phonemes_in, printed.split())))


@cache
def _printed_alphabet() -> str:
    printed = " ".join(word for riwaya in PACKAGED for word in set(words_of(riwaya)))
    return IMLAI_LETTERS + "".join(sorted({*_diacritized("", printed)} - {*IMLAI_LETTERS, " "}))


SCRIPTS = {
    "uthmani": TextScript(lambda: LETTERS, folded),
    "imlai": TextScript(lambda: IMLAI_LETTERS, undiacritized),
    "spoken": TextScript(lambda: IMLAI_LETTERS, undiacritized, _spoken),
    "diacritized": TextScript(_printed_alphabet, str.strip, _diacritized, needs_vowels=True),
    "phonemes": TextScript(lambda: PHONEMES, undiacritized, _phonemes, needs_vowels=True),
}
