"""Recognizes a riwaya in the names that people give their folders."""

import re
import unicodedata

from tahqiq.core.clips import Riwaya
from tahqiq.quran.mushaf import PACKAGED

_SPELLINGS = {
    Riwaya.HAFS: "hafs|hafss|حفص",
    Riwaya.SHUBA: "sh[ou]{1,2}a?bah?|cho?ubah?|شعب[ةه]",
    Riwaya.WARSH: "warsh|warch|ورش",
    Riwaya.QALUN: "[qk]aa?l[ou]{1,2}ne?|قالون",
    Riwaya.DURI: "dd?(u|oo|ou)r(i|y|ee)|دور[يى]",
    Riwaya.SUSI: "ss?(u|oo|ou)ss?(i|y|ee)|سوس[يى]",
    Riwaya.BAZZI: "bazz(i|y|ee)|بز[يى]",
    Riwaya.QUNBUL: "q[ou][nm]b[ou]{1,2}l|قنبل",
}
_WORDS = {riwaya: re.compile(f"(a[lds]?|el|ال)?({names})") for riwaya, names in _SPELLINGS.items()}
_FILLER = re.compile("a[lds]?|el|r[ie]wayah?t?|ب?رواي[ةه]")
_SURNAMES = {Riwaya.DURI, Riwaya.SUSI, Riwaya.BAZZI}


def riwaya_called(name: str) -> Riwaya | None:
    """Returns the riwaya whose name this is, such as `Qaloon` or `Riwayat al-Duri`."""
    words = [word for word in _words(name) if not _FILLER.fullmatch(word)]
    return _among(words) if len(words) == 1 else None


def riwaya_in(text: str) -> Riwaya | None:
    """Returns the one riwaya that a text names among other words, as `Warsh 'an Nafi` does."""
    return _among(_words(text))


def riwaya_of_folder(name: str, above: str = "") -> Riwaya:
    """Returns the riwaya that a reciter's name suggests, as `qalun/X` or `X_Qaloon_64kbps` does.

    A folder that is called nothing else counts first, since Duri and Susi are surnames too. The
    folder `above` may lie outside the corpus, so it counts only where listening might not tell.
    """
    parts = name.split("/")
    found = [*map(riwaya_called, parts), *map(riwaya_in, reversed(parts))]
    if (outer := riwaya_in(above)) not in PACKAGED:
        found.append(outer)
    return next(filter(None, found), Riwaya.HAFS)


def may_be_a_surname(riwaya: Riwaya, name: str) -> bool:
    """Tells whether the riwaya that a reciter's name suggests may be only the name of a person."""
    return riwaya in _SURNAMES and riwaya not in map(riwaya_called, name.split("/"))


def _words(name: str) -> list[str]:
    """Parts the name at capitals too, and drops accents, vowel signs and apostrophes."""
    parted = re.sub("['`‘’ʻʿـ]", "", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    letters = unicodedata.normalize("NFKD", parted)
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.findall(r"[^\W\d_]+", bare.casefold())


def _among(words: list[str]) -> Riwaya | None:
    """Returns the one riwaya that the words name. A surname yields to a name that is none."""
    named = {riwaya for riwaya, word in _WORDS.items() if any(map(word.fullmatch, words))}
    named = named - _SURNAMES or named
    return named.pop() if len(named) == 1 else None
