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
UNSETTLED = "numbering_unsure"

_LONGEST_SURA = 286
_ABSENT, _LOST, _KEPT = 0, 1, 2
_NUMBERS = re.compile(r"([0-9]{3})([0-9]{3})")


@dataclass(frozen=True, slots=True)
class SurahCell:
    sura: int
    state: str
    """It is `whole`, `absent`, `part` (files are lacking) or `lost` (a file gave no kept clip)."""
    kept: int
    total: int


class AyahMap:
    def __init__(self, reciter: str) -> None:
        self.reciter = reciter
        self.numbering: Numbering | None = None
        """It is None until a kept clip shows that it is settled."""
        self._states = [bytearray(_LONGEST_SURA + 1) for _ in range(SURAS + 1)]

    def add(self, row: Row) -> None:
        """Takes a kept row or a rejected one."""
        if isinstance(row, RecitationRow) and row.sura and row.aya and row.numbering:
            if not (self.numbering or UNSETTLED in row.flags):
                self.numbering = Numbering(row.numbering)
            for aya in range(row.aya, (row.aya_end or row.aya) + 1):
                self._states[row.sura][aya] = _KEPT
            if not row.repair:
                return
        sura, aya = claimed_ayah(row)
        if 0 < sura <= SURAS and 0 < aya <= _LONGEST_SURA:
            self._states[sura][aya] = max(self._states[sura][aya], _LOST)

    @property
    def cells(self) -> list[SurahCell]:
        return [
            SurahCell(sura, _state_of(ayat), ayat.count(_KEPT), len(ayat))
            for sura, ayat in self._suras()
        ]

    @property
    def lost(self) -> str:
        """Lists the ayat that have a file of their name, but no kept clip."""
        names = [
            f"{sura}:{aya}"
            for sura, ayat in self._suras()
            if _LOST in ayat
            for aya, state in enumerate(ayat, 1)
            if state == _LOST
        ]
        return some_of(names, MAX_LISTED_RANGES)

    @property
    def absent(self) -> str:
        names = []
        for is_whole, run in groupby(self._suras(), key=lambda found: not any(found[1])):
            found = list(run)
            if is_whole:
                first, last = found[0][0], found[-1][0]
                names.append(f"surah {first}" if first == last else f"surahs {first}-{last}")
                continue
            names += [
                str(Passage(Numbering.HAFS, sura, span.start() + 1, span.end()))
                for sura, ayat in found
                for span in re.finditer(bytes([_ABSENT]) + b"+", ayat)
            ]
        return some_of(names, MAX_LISTED_RANGES)

    def _suras(self) -> Iterator[tuple[int, bytearray]]:
        for sura in range(1, SURAS + 1):
            count = ayah_count(sura, self.numbering or Numbering.HAFS)
            yield sura, self._states[sura][1 : count + 1]


def claimed_ayah(row: Row) -> tuple[int, int]:
    """Returns the ayah that a row's file is named for, or else that it claimed, or else zeros."""
    if named := _NUMBERS.match(name_of((getattr(row, "origin", None) or row).path)):
        return int(named[1]), int(named[2])
    claim = row if isinstance(row, RejectedRow) else getattr(row, "repair", None)
    return (claim.sura or 0, claim.aya or 0) if claim else (0, 0)


def _state_of(ayat: bytearray) -> str:
    if _LOST in ayat:
        return "lost"
    return "whole" if _ABSENT not in ayat else "part" if _KEPT in ayat else "absent"
