"""The map shows which ayat a reciter's kept clips hold, and which they lack."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from tahqiq.core.clips import Numbering
from tahqiq.core.names import some_of
from tahqiq.core.rows import RecitationRow, RejectedRow, Row
from tahqiq.quran.text import SURAS, Passage, ayah_count
from tahqiq.store import name_of

MAX_LISTED_RANGES = 150

_LONGEST_SURA = 286
_ABSENT, _LOST, _KEPT = 0, 1, 2
_NUMBERS = re.compile(r"([0-9]{3})([0-9]{3})")


@dataclass(frozen=True, slots=True)
class SurahRange:
    """A range is one surah, or several in a row that are all whole or all absent."""

    state: str
    """It is `whole`, `absent`, `part` (files are lacking) or `lost` (a file gave no kept clip)."""
    suras: int
    title: str


class AyahMap:
    def __init__(self, reciter: str) -> None:
        self.reciter = reciter
        self.numbering = Numbering.HAFS
        self._states = [bytearray(_LONGEST_SURA + 1) for _ in range(SURAS + 1)]

    def add(self, row: Row) -> None:
        """Takes a kept row or a rejected one."""
        if isinstance(row, RecitationRow) and row.sura and row.aya and row.numbering:
            self.numbering = Numbering(row.numbering)
            for aya in range(row.aya, (row.aya_end or row.aya) + 1):
                self._states[row.sura][aya] = _KEPT
            if not row.repair:
                return
        sura, aya = _claimed(row)
        if 0 < sura <= SURAS and 0 < aya <= _LONGEST_SURA:
            self._states[sura][aya] = max(self._states[sura][aya], _LOST)

    @property
    def total(self) -> int:
        return sum(len(ayat) for _, ayat in self._suras())

    @property
    def kept(self) -> int:
        return sum(ayat.count(_KEPT) for _, ayat in self._suras())

    @property
    def lost(self) -> str:
        """Lists the ayat that have a file of their name, but no kept clip."""
        return self._listing(_LOST)

    @property
    def absent(self) -> str:
        return self._listing(_ABSENT)

    def stretches(self) -> Iterator[SurahRange]:
        for state, run in groupby(self._suras(), key=lambda found: _state_of(found[1])):
            suras = list(run)
            if state in ("whole", "absent"):
                name = _suras_name(suras[0][0], suras[-1][0]).capitalize()
                yield SurahRange(state, len(suras), f"{name}: {state}")
            else:
                for sura, ayat in suras:
                    kept = f"{ayat.count(_KEPT)} of {len(ayat)} ayat"
                    yield SurahRange(state, 1, f"Surah {sura}: {kept}")

    def _suras(self) -> Iterator[tuple[int, bytearray]]:
        for sura in range(1, SURAS + 1):
            yield sura, self._states[sura][1 : ayah_count(sura, self.numbering) + 1]

    def _listing(self, wanted: int) -> str:
        names = []
        for is_whole, run in groupby(self._suras(), key=lambda found: set(found[1]) == {wanted}):
            found = list(run)
            if is_whole:
                names.append(_suras_name(found[0][0], found[-1][0]))
                continue
            names += [
                str(Passage(self.numbering, sura, span.start() + 1, span.end()))
                for sura, ayat in found
                for span in re.finditer(bytes([wanted]) + b"+", ayat)
            ]
        return some_of(names, MAX_LISTED_RANGES)


def _claimed(row: Row) -> tuple[int, int]:
    """Returns the ayah that a row's file is named for, or else that a rejected row holds."""
    if named := _NUMBERS.match(name_of((getattr(row, "origin", None) or row).path)):
        return int(named[1]), int(named[2])
    return (row.sura or 0, row.aya or 0) if isinstance(row, RejectedRow) else (0, 0)


def _state_of(ayat: bytearray) -> str:
    if _LOST in ayat:
        return "lost"
    return "whole" if _ABSENT not in ayat else "part" if _KEPT in ayat else "absent"


def _suras_name(first: int, last: int) -> str:
    return f"surah {first}" if first == last else f"surahs {first}-{last}"
