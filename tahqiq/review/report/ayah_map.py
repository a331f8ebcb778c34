"""The map shows which ayat a reciter's kept clips hold, and which they lack."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from tahqiq.config import Config
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.items import Reason
from tahqiq.core.rows import RecitationRow, RejectedRow, Row
from tahqiq.labels.recitation import NUMBERING_UNSURE
from tahqiq.quran.text import MOST_AYAT, SURAS, Passage, ayah_count, words_at
from tahqiq.review.report.spellings import reading_at_hand
from tahqiq.sources.recitations.file_names import Numbers, are_everyayah_names, numbers_in
from tahqiq.store import name_of, parent_of

_ABSENT, _LOST, _PARTLY_KEPT, _KEPT = range(4)


@dataclass(frozen=True, slots=True)
class SurahCell:
    sura: int
    state: str
    """It is `whole`, `absent`, `part` (files are lacking) or `lost` (not all in them is kept)."""
    kept: int
    total: int


@dataclass(frozen=True, slots=True)
class MissingAyat:
    passage: Passage
    query: str
    """A search for this finds the clips that explain the gap."""


class AyahMap:
    def __init__(self, config: Config, reciter: str) -> None:
        self.reciter = reciter
        self.numbering: Numbering | None = None
        """It is None until a kept clip shows that it is settled."""
        self._config = config
        self._states = [bytearray(MOST_AYAT + 1) for _ in range(SURAS + 1)]
        self._kept_words: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        self._searchable: set[tuple[int, int]] = set()

    def add(self, row: Row) -> None:
        """Takes a kept row or a rejected one."""
        if isinstance(row, RecitationRow) and row.sura and row.aya and row.numbering:
            if not (self.numbering or NUMBERING_UNSURE in row.flags):
                self.numbering = Numbering(row.numbering)
            for aya in range(row.aya, (row.aya_end or row.aya) + 1):
                is_whole = row.word is None or self._completes(row, row.sura, aya)
                self._mark(row.sura, aya, _KEPT if is_whole else _PARTLY_KEPT)
        for sura, first, last in claims_of(row):
            if sura and sura <= SURAS and first != 0:
                self._searchable.add((sura, first or 0))
                end = min(last or first or MOST_AYAT, MOST_AYAT)
                for aya in range(first or 1, end + 1):
                    self._mark(sura, aya, _LOST)

    @property
    def cells(self) -> list[SurahCell]:
        return [
            SurahCell(sura, _state_of(ayat), ayat.count(_KEPT), len(ayat))
            for sura, ayat in self._suras()
        ]

    @property
    def lost(self) -> list[MissingAyat]:
        """Lists the ayat that a file is named for, and that no kept clip holds."""
        return self._gaps(_LOST)

    @property
    def partly_kept(self) -> list[MissingAyat]:
        return self._gaps(_PARTLY_KEPT)

    @property
    def absent(self) -> list[str]:
        names = []
        for is_whole, run in groupby(self._suras(), key=lambda found: not any(found[1])):
            found = list(run)
            if is_whole:
                first, last = found[0][0], found[-1][0]
                names.append(f"surah {first}" if first == last else f"surahs {first}-{last}")
            else:
                names += (str(passage) for each in found for passage in _runs(*each, _ABSENT))
        return names

    def _mark(self, sura: int, aya: int, state: int) -> None:
        self._states[sura][aya] = max(self._states[sura][aya], state)

    def _completes(self, row: RecitationRow, sura: int, aya: int) -> bool:
        """Adds the row's words of an ayah to those kept, and tells whether they are now all."""
        ayah = Passage(Numbering(row.numbering or Numbering.HAFS), sura, aya, aya)
        reading = reading_at_hand(self._config, row.riwaya) or Riwaya.HAFS
        count = len(words_at(ayah.positions, reading))
        first = row.word if aya == row.aya else None
        last = row.word_end if aya == row.aya_end else None
        self._kept_words[sura, aya].update(range(first or 1, (last or count) + 1))
        self._searchable.add((sura, aya))
        return len(self._kept_words[sura, aya]) >= count

    def _gaps(self, state: int) -> list[MissingAyat]:
        def query(gap: Passage) -> str:
            is_one = gap.aya == gap.aya_end and (gap.sura, gap.aya) in self._searchable
            return str(gap) if is_one else f"{gap.sura}:"

        return [
            MissingAyat(gap, query(gap)) for each in self._suras() for gap in _runs(*each, state)
        ]

    def _suras(self) -> Iterator[tuple[int, bytearray]]:
        for sura in range(1, SURAS + 1):
            count = ayah_count(sura, self.numbering or Numbering.HAFS)
            yield sura, self._states[sura][1 : count + 1]


def claims_of(row: Row) -> list[Numbers]:
    """Returns what a row's file was said to hold, where the row's own label may not cover that."""
    if isinstance(row, RecitationRow):
        if row.repair:
            return [Numbers(row.repair.sura, row.repair.aya, row.repair.aya_end)]
        return _named(row.origin.path, row.sura) if row.origin else []
    if not (isinstance(row, RejectedRow) and row.sura):
        return []
    named = _named((row.origin or row).path, row.sura)
    if row.reason == Reason.FORMULA_ONLY and not (row.aya or row.origin):
        return [Numbers(row.sura, 0)]
    return [*named, Numbers(row.sura, row.aya if isinstance(row.aya, int) else None)]


@lru_cache(1 << 8)  # The cuts of a recording come one after another.
def _named(path: str, sura: int | None) -> list[Numbers]:
    """Reads a file's name, unless it gives another surah and so may follow a source's `pattern`."""
    name = name_of(path)
    numbers = numbers_in(f"{name_of(parent_of(path))}/{name}")
    return [numbers] if numbers.sura == sura or are_everyayah_names([name]) else []


def _runs(sura: int, ayat: bytearray, state: int) -> Iterator[Passage]:
    for span in re.finditer(bytes([state]) + b"+", ayat):
        yield Passage(Numbering.HAFS, sura, span.start() + 1, span.end())


def _state_of(ayat: bytearray) -> str:
    if _LOST in ayat or _PARTLY_KEPT in ayat:
        return "lost"
    return "whole" if _ABSENT not in ayat else "part" if _KEPT in ayat else "absent"
