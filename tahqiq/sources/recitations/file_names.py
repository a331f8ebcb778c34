"""Reads the surah and ayah that a recording's name claims. Listening checks them later."""

import re
from collections.abc import Sequence

from tahqiq.core.clips import Numbering
from tahqiq.core.names import is_audio, stem_of
from tahqiq.quran.text import SURAS, ayah_count
from tahqiq.store import Entry

_AYAH = re.compile(r"([0-9]{3})([0-9]{3})")
_NUMBER = re.compile(r"\d{1,3}")
_SURAH = re.compile(r"[\W_]*(?:(?:.*[\W_])?(?:s|s(?:u|oo|ou)ra(?:h|te?)?|سورة)[\W_]*)?(\d{1,3})\D*")
_OTHER_UNIT = re.compile(r"(?<![a-z])(juz+|hizb|para|page|part|night|day)(?![a-z])|جزء|حزب|صفحة")
_RECORDING_DETAIL = re.compile(r"\d{1,3} ?k(bps|hz)|mp3")


def ayah_in(file_name: str) -> tuple[int, int] | None:
    """Reads `002255.mp3`."""
    match = _AYAH.fullmatch(stem_of(file_name))
    return (int(match[1]), int(match[2])) if match else None


def surah_in(stem: str) -> int | None:
    """Reads `112`, `s112` or `112 - Al-Ikhlas`, but not `juz_30` or `112-114`."""
    text = _RECORDING_DETAIL.sub("", stem.casefold())
    is_plain = len(re.findall(r"\d+", text)) == 1 and not _OTHER_UNIT.search(text)
    match = _SURAH.fullmatch(text) if is_plain else None
    return int(match[1]) if match and 1 <= int(match[1]) <= SURAS else None


def numbers_in(name: str) -> tuple[int | None, int | None]:
    """Gives the surah and the ayah of a file, by its name under its reciter's folder."""
    folder, _, file_name = name.rpartition("/")
    stem = stem_of(file_name)
    if folder and _NUMBER.fullmatch(stem):
        return surah_in(folder), int(stem)
    return ayah_in(file_name) or (surah_in(stem), None)


def is_surah_folder(name: str, files: Sequence[Entry]) -> bool:
    """Says whether it lies as `36/1.mp3` does, with a file for each ayah of one surah.

    No surah has 114 ayat, so a folder that ends there is a numbered reciter's.
    """
    if not (sura := surah_in(name)):
        return False
    stems = [stem_of(entry.name) for entry in files if is_audio(entry.name)]
    if not (stems and all(map(_NUMBER.fullmatch, stems))):
        return False
    last = max(map(int, stems))
    return last != SURAS and last <= max(ayah_count(sura, each) for each in Numbering)
