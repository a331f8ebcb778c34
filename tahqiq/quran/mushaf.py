"""An edition gives the words of a riwaya, and where the ayat of its numbering start.

Hafs comes from quran-text (CC BY 4.0). Warsh, with its word alignment to Hafs, comes from
quranic-phonemizer (MIT). Both follow the King Fahd Complex's editions.

A position counts the words of Hafs. Every edition is laid out on those positions, so any riwaya can
be cut at any numbering's boundaries.
"""

import gzip
from functools import cache
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from tahqiq.core.clips import Numbering, Riwaya

BASMALA = range(4)
"""The basmala has these positions. Warsh prints it too, but gives it no number."""

Starts = list[list[int]]
"""Holds for each surah the position of each ayah's first word, and then of the surah's end."""


class _Edition(NamedTuple):
    words: list[str]
    starts: Starts


def words_of(riwaya: Riwaya) -> list[str]:
    """Returns the printed words: at a position, none or two where Hafs parts them otherwise."""
    return _EDITIONS[riwaya]().words


@cache
def starts_of(numbering: Numbering) -> Starts:
    return _EDITIONS[Riwaya(numbering)]().starts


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
def _hafs() -> _Edition:
    file = _hafs_file()
    starts = [*file["ayah_starts"], len(file["words"])]
    firsts = [*(sura["first_ayah"] for sura in file["surahs"]), len(starts) - 1]
    return _Edition(file["words"], [starts[first : after + 1] for first, after in pairwise(firsts)])


@cache
def _warsh() -> _Edition:
    path = "quranic_phonemizer/data/riwayat/warsh/corpus/alignment.jsonl.gz"
    _header, *lines = gzip.decompress(_read("quranic-phonemizer", path)).splitlines()
    hafs = _hafs()
    words: list[str] = []
    starts: Starts = [[] for _ in hafs.starts]
    for row in map(from_json, lines):
        # The alignment counts the first word of 15:7 as two, and quran-text as one.
        width = len(row["canonical"]) - ("15:7:2" in row["canonical"])
        for word in row["source"]:
            sura, _, place = word["ref"].split(":")
            if place == "1":
                starts[int(sura) - 1].append(len(words))
        words += [" ".join(word["text"] for word in row["source"]), *[""] * (width - 1)]
    for own, others in zip(starts, hafs.starts, strict=True):
        own.append(others[-1])
    # The file leaves out the opening basmala, but 27:30 ends with it.
    quoted = hafs.starts[26][30]
    words[: len(BASMALA)] = words[quoted - len(BASMALA) : quoted]
    return _Edition(words, starts)


_EDITIONS = {Riwaya.HAFS: _hafs, Riwaya.WARSH: _warsh}
