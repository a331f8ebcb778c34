"""People type the Quran's words in everyday spelling, which searching and comparing allow for."""

import re
import unicodedata
from functools import cache, lru_cache

from tahqiq.config import Config
from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.quran.mushaf import Reading, words_of
from tahqiq.quran.spelling import modernized
from tahqiq.quran.text import words_at

# search.js folds a query in the same way, for a report that has no server.
_FOLDS = str.maketrans("ٱےیکةى", "اييكهي", "\u0640\u06e5\u06e6\u200c\u200d\u200e\u200f")
_FOLDS |= str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "0123456789" * 2)
_AYAH = re.compile(r"[0-9]+:[0-9]*")


def searchable(text: str) -> str:
    """Drops case, accents, Arabic's marks and the seats of its hamza."""
    return text.lower() if text.isascii() else " ".join(map(_searchable, text.split(" ")))


@lru_cache(1 << 16)
def _searchable(word: str) -> str:
    apart = unicodedata.normalize("NFKD", word).lower()
    return "".join(c for c in apart if unicodedata.category(c) != "Mn").translate(_FOLDS)


def needles(query: str) -> list[str]:
    """Returns what a row must hold. `2:25` is that ayah and not 2:255, and `2:` the whole surah."""
    return [
        f" {term}{'' if term.endswith(':') else ' '}" if _AYAH.fullmatch(term) else term
        for term in searchable(query).split()
    ]


def reading_at_hand(config: Config, riwaya: str | None) -> Reading | None:
    """Returns a riwaya's text, or None if it has no file now, which must not keep a page shut."""
    try:
        return reading_of(config, Riwaya(riwaya)) if riwaya else None
    except ConfigError:
        return None


def everyday(text: str, reading: Reading) -> list[str]:
    """Returns each word in everyday spelling, as `searchable` folds it."""
    return [_everyday(word, reading) for word in text.split()]


@lru_cache(1 << 16)
def _everyday(word: str, reading: Reading) -> str:
    return searchable(_listed(reading).get(word) or modernized(word) or word).replace(" ", "")


@cache
def _listed(reading: Reading) -> dict[str, str]:
    places = {word: at for at, word in enumerate(words_of(reading))}
    return {word.diacritized: word.imlai for word in words_at(places.values(), reading)}
