"""Estimates how long words take to recite, by the rules of tajwid."""

import re
from functools import cache

from tahqiq.core.clips import Riwaya
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.spelling import folded, is_disjoined

_UNMARKED = "(?![\u064b-\u0652\u06e1])"
_BEATS = [
    (re.compile(pattern), beats)
    for pattern, beats in (
        # A short vowel is the unit.
        ("[\u064e-\u0650]", 1.0),
        # Tanwin, sukun and shadda.
        ("[\u064b-\u064d\u08f0-\u08f2\u06e1\u0651]", 0.4),
        # A long vowel.
        (f"(\u064e[اى]|\u064fو|\u0650ي){_UNMARKED}|[\u0670\u06e5\u06e6]", 0.4),
        # A long vowel that is drawn out.
        ("\u0653", 3.0),
        # Ghunna: a doubled nun or mim, and a nun or tanwin that is hidden or merged.
        (f"[نم]\u0651|[\u08f0-\u08f2\u06e2\u06ed]|ن{_UNMARKED}", 2.0),
    )
]
_LONG_AT_A_STOP = re.compile(
    "([اوي\u0670]|[وي]\u06e1)[^\u064b-\u0670اى][\u064c-\u0650\u08f1\u08f2\u06e2\u06ed]+$"
)
_STOP_BEATS = 2.0
_LONG_STOP_BEATS = 6.0
_LETTER_NAME_BEATS = 6.5


def beats(positions: range) -> float:
    """Counts short syllables, with the stop at the end. Hafs stands in for every riwaya."""
    words = words_of(Riwaya.HAFS)[positions.start : positions.stop]
    if not words:
        return 0.0
    stop = _LONG_STOP_BEATS if _LONG_AT_A_STOP.search(words[-1]) else _STOP_BEATS
    return stop + sum(map(_word_beats, words))


@cache
def _word_beats(word: str) -> float:
    names = _LETTER_NAME_BEATS * len(folded(word)) if is_disjoined(word) else 0
    return names + sum(weight * len(pattern.findall(word)) for pattern, weight in _BEATS)
