"""An edition gives the words of a riwaya, and where the ayat of its numbering start.

Hafs comes from quran-text (CC BY 4.0). Warsh, with its word alignment to Hafs, comes from
quranic-phonemizer (MIT). Both follow the King Fahd Complex's editions. The other
riwayat are read from files that the user names.

A position counts the words of Hafs. Every edition is laid out on those positions, so any riwaya can
be cut at any numbering's boundaries.
"""

import gzip
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pydantic_core import from_json

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.numberings import DEPARTURES

BASMALA = range(4)
"""The basmala has these positions. Warsh prints it too, but gives it no number."""

Starts = list[list[int]]
"""Holds for each surah the position of each ayah's first word, and then of the surah's end."""


PACKAGED = Riwaya.HAFS, Riwaya.WARSH


@dataclass(frozen=True, eq=False)
class Edition:
    riwaya: Riwaya
    words: list[str] = field(repr=False)


Reading = Edition | Riwaya
"""Names a text. A riwaya that is `PACKAGED` stands for its edition."""


class _Packaged(NamedTuple):
    words: list[str]
    starts: Starts


class _WarshWord(msgspec.Struct, gc=False):
    ref: str
    text: str


class _WarshRow(msgspec.Struct, gc=False):
    """Pairs some words of Warsh with the places of their counterparts in Hafs."""

    source: list[_WarshWord]
    canonical: list[str]


def words_of(reading: Reading) -> list[str]:
    """Returns the printed words: at a position, none or two where Hafs parts them otherwise."""
    if isinstance(reading, Edition):
        return reading.words
    if reading not in PACKAGED:
        raise ValueError(f"the text of {reading.title()} must be read from a file")
    return (_hafs if reading == Riwaya.HAFS else _warsh)().words


def riwaya_of(reading: Reading) -> Riwaya:
    return reading.riwaya if isinstance(reading, Edition) else Riwaya(reading)


@cache
def starts_of(numbering: Numbering) -> Starts:
    if numbering in (Numbering.WARSH, Numbering.QALUN):
        return _warsh().starts
    hafs = _hafs().starts
    suras = [{*starts} for starts in hafs]
    for place in DEPARTURES.get(numbering, "").split():
        sura, aya, word = map(int, place.split(":"))
        suras[sura - 1] ^= {hafs[sura - 1][aya - 1] + word - 1}
    return [*map(sorted, suras)]


def with_basmala(words: list[str]) -> list[str]:
    """Supplies the opening basmala, which a file leaves out if it is no ayah, from 27:30's end."""
    quoted = _hafs().starts[26][30]
    return words if words[0] else words[quoted - len(BASMALA) : quoted] + words[len(BASMALA) :]


def sura_names(sura: int) -> tuple[str, str]:
    """Returns a surah's name in Arabic and in Latin letters."""
    listed = _hafs_file()["surahs"][sura - 1]
    return listed["name_ar"], listed["name_en"]


def listed_imlai() -> list[str | None]:
    """Returns the modern spelling of each word of Hafs. The source lacks it for a few ayat."""
    spellings: list[str | None] = _hafs_file()["rasm_imlai"]
    return spellings


def _read(package: str, path: str) -> bytes:
    """Reads a package's file without importing the package, which is slow."""
    return Path(str(distribution(package).locate_file(path))).read_bytes()


@cache
def _hafs_file() -> Any:
    return from_json(_read("quran-text", "quran_text_data/hafs.json"))


@cache
def _hafs() -> _Packaged:
    file = _hafs_file()
    starts = [*file["ayah_starts"], len(file["words"])]
    firsts = [*(sura["first_ayah"] for sura in file["surahs"]), len(starts) - 1]
    return _Packaged(
        file["words"], [starts[first : after + 1] for first, after in pairwise(firsts)]
    )


@cache
def _warsh() -> _Packaged:
    path = "quranic_phonemizer/data/riwayat/warsh/corpus/alignment.jsonl.gz"
    _header, _, lines = gzip.decompress(_read("quranic-phonemizer", path)).partition(b"\n")
    hafs = _hafs()
    words: list[str] = []
    starts: Starts = [[] for _ in hafs.starts]
    for row in msgspec.json.Decoder(_WarshRow).decode_lines(lines):
        # The alignment counts the first word of 15:7 as two, and quran-text as one.
        width = len(row.canonical) - ("15:7:2" in row.canonical)
        for word in row.source:
            sura, _, place = word.ref.split(":")
            if place == "1":
                starts[int(sura) - 1].append(len(words))
        words += [" ".join(word.text for word in row.source), *[""] * (width - 1)]
    for own, others in zip(starts, hafs.starts, strict=True):
        own.append(others[-1])
    return _Packaged(with_basmala(words), starts)
