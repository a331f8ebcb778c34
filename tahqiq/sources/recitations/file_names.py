"""Reads what the names of recordings and their folders claim. Listening checks that later."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from tahqiq.core.clips import Numbering
from tahqiq.core.names import consonants_of, stem_of
from tahqiq.quran.mushaf import sura_names
from tahqiq.quran.text import MOST_AYAT, SURAS, ayah_count

_SURAH_WORD = r"(?:s|s(?:u|oo|ou)ra(?:h|te?)?|chapter|سورة)"
_AYAH_WORD = r"(?:a|v|aya[ht]?|verset?|[آاأ]ية)"
_SURAH_NUMBER = rf"[\W_]*(?:(?:.*[\W_])?{_SURAH_WORD}[\W_]*)?(\d{{1,3}})"
_AYAT = r"(\d{1,3})(?:[-–](\d{1,3}))?"

_EVERYAYAH = re.compile(r"[0-9]{6}")
_SURAH = re.compile(rf"{_SURAH_NUMBER}\D*")
_AYAH_FORMS = [
    re.compile(rf"{_SURAH_NUMBER}(?:[\W_]+|(?:\D*[\W_])?{_AYAH_WORD}[\W_]*){_AYAT}\D*"),
    re.compile(r"\D*(\d{3})[\W_]?(\d{3})(?:[-–](\d{3}))?\D*"),
]
_AYAH_ALONE = re.compile(rf"(?:{_AYAH_WORD}[\W_]*)?(\d{{1,3}})")
_DIVISIONS = "juz+|jozz?|hizb|(si)?para|page|جزء|الجزء|حزب|صفحة"
_DIVISION = re.compile(rf"[\W\d_]*({_DIVISIONS})(?P<rest>[\W\d_]+.*)?", re.IGNORECASE)
_JUZ_NAME = re.compile(r"amma|tabarak|عم|تبارك", re.IGNORECASE)
_TITLE = re.compile(rf"(a[dlnrstz]h?|{_SURAH_WORD})[\W_]|ال", re.IGNORECASE)
_OTHER_UNIT = re.compile(rf"(?<![a-z])({_DIVISIONS}|part|night|day)(?![a-z])")
_RECORDING_DETAIL = re.compile(r"\d{1,3} ?k(bps|hz)|mp3| \(\d\)$")


class Numbers(NamedTuple):
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None


def numbers_in(name: str) -> Numbers:
    """Returns what a file claims, by its name under its reciter's folder."""
    *folders, file_name = name.split("/")
    stem = stem_of(file_name)
    if own := _ayah_in(stem):
        return own
    sura = next(filter(None, map(surah_in, reversed(folders))), None)
    if sura and (aya := _ayah_alone(stem)) is not None:
        is_whole = aya == sura > _most_ayat(sura)  # as `112/112.mp3` is
        return Numbers(sura, None if is_whole else aya)
    return Numbers(surah_in(stem) or sura)


def are_everyayah_names(file_names: Iterable[str]) -> bool:
    """Says whether some are named as `002255.mp3` is, and do not just count from `000001.wav`."""
    stems = [stem for stem in map(stem_of, file_names) if _EVERYAYAH.fullmatch(stem)]
    is_ayah = (1 <= int(stem[:3]) <= SURAS and int(stem[3:]) <= MOST_AYAT for stem in stems)
    return 2 * sum(is_ayah) > len(stems)


def surah_in(stem: str) -> int | None:
    """Reads `112`, `s112` or `112 - Al-Ikhlas`, but not `juz_30` or `112-114`."""
    text = _plain(stem)
    match = _SURAH.fullmatch(text) if len(re.findall(r"\d+", text)) == 1 else None
    return int(match[1]) if match and 1 <= int(match[1]) <= SURAS else None


def is_division(folder_name: str) -> bool:
    """Says whether it is named for a juz, a hizb or a page."""
    return bool(_DIVISION.fullmatch(folder_name))


def says_more(division: str) -> bool:
    """Says whether such a name has other words too, as `Juz Amma - Husary` has."""
    match = _DIVISION.fullmatch(division)
    return bool(match and re.search(r"[^\W\d_]", _JUZ_NAME.sub("", match["rest"] or "")))


def part_named(folder_name: str) -> tuple[str, ...]:
    """Returns what tells one juz or surah from the next in a folder's name."""
    marks = re.findall(r"\d+", _RECORDING_DETAIL.sub("", folder_name.casefold()))
    return tuple(marks or _JUZ_NAME.findall(folder_name.casefold()) or [folder_name])


def is_title(folder_name: str) -> bool:
    """Says whether it opens as most surahs' names do, and few people's."""
    return bool(_TITLE.match(folder_name))


def holds_its_surah(folder_name: str, file_names: Sequence[str]) -> bool | None:
    """Says whether a folder's files bear out the surah in its name, or None if they cannot tell.

    `7/001001.mp3` and `2/114.mp3` are the files of numbered reciters: no surah has 114 ayat.
    """
    sura, stems = surah_in(folder_name), [stem_of(name) for name in file_names]
    if claimed := [own.sura for own in map(_ayah_in, stems) if own]:
        sura = sura or (claimed[0] if _is_name_of(claimed[0], folder_name) else None)
        return 2 * claimed.count(sura) > len(claimed)
    ayat = [aya for aya in map(_ayah_alone, stems) if aya is not None]
    if not (sura and ayat):
        return None if sura else False
    if ayat != [sura] and (max(ayat) == SURAS or max(ayat) > _most_ayat(sura) + 1):
        return False
    return True if _is_name_of(sura, folder_name) else None


def _is_name_of(sura: int | None, folder_name: str) -> bool:
    """Says whether its words, if it has any, are only `surah` and the name of this one."""
    words = re.sub(rf"(?<![^\W\d_]){_SURAH_WORD}(?![^\W\d_])|\d", " ", folder_name.casefold())
    if not any(map(str.isalpha, words)):
        return surah_in(folder_name) == sura
    names = sura_names(sura) if sura and sura <= SURAS else ()
    return consonants_of(words) in map(consonants_of, names)


def _ayah_in(stem: str) -> Numbers | None:
    """Reads `002255`, whatever its numbers, and `2_255` or `Surah 2 ayah 1-5` if there is one."""
    if _EVERYAYAH.fullmatch(stem):
        return Numbers(int(stem[:3]), int(stem[3:]))
    text = _plain(stem)
    if match := next(filter(None, (form.fullmatch(text) for form in _AYAH_FORMS)), None):
        sura, aya, last = int(match[1]), int(match[2]), int(match[3] or match[2])
        least = 0 if match[2] == "000" else 1
        if 1 <= sura <= SURAS and least <= aya <= last <= _most_ayat(sura):
            return Numbers(sura, aya, last if match[3] else None)
    return None


def _ayah_alone(stem: str) -> int | None:
    match = _AYAH_ALONE.fullmatch(stem.casefold())
    return int(match[1]) if match else None


def _plain(stem: str) -> str:
    """Drops the digits that tell no place, and gives nothing for a name that counts other units."""
    text = _RECORDING_DETAIL.sub("", stem.casefold())
    return "" if _OTHER_UNIT.search(text) else text


@cache
def _most_ayat(sura: int) -> int:
    return max(ayah_count(sura, each) for each in Numbering)
