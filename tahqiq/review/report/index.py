"""The index holds every row of the published datasets, to find and sort them at once."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tahqiq.config import Config
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.items import Origin
from tahqiq.core.progress import Progress
from tahqiq.core.rows import RecitationRow, RejectedRow, Row, SpeechRow
from tahqiq.datasets.published import LISTS, REJECTED, Dataset
from tahqiq.labels.decisions import Subject
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import Passage, words_at
from tahqiq.review.report.ayah_map import claims_of
from tahqiq.review.report.overview import Overview, partition_of
from tahqiq.review.report.spellings import everyday, reading_at_hand, searchable
from tahqiq.review.report.terms import doubt_of, tags_of
from tahqiq.store import name_of

Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]
_Readings = Callable[[str | None], Reading | None]

_ROWS_IN_A_BLOCK = 256
_CODEC = pa.Codec("zstd")
_REPEATED = pa.dictionary(pa.int32(), pa.large_string())
_COLUMNS = {
    "dataset": _REPEATED,
    "listed": _REPEATED,
    "partition": _REPEATED,
    "tags": _REPEATED,
    "words": _REPEATED,
    "recording": _REPEATED,
    "id": pa.large_string(),
    "names": pa.large_string(),
    "sha256": pa.large_string(),
    "seconds": pa.float64(),
    "doubt": pa.float64(),
}


@dataclass(frozen=True)
class ListedRow:
    number: int
    """It is the row's place in the index."""
    dataset: Dataset
    listed: str
    """It is a split, or `rejected`."""
    row: Row

    @property
    def address(self) -> str:
        """Names the row in a link, which outlasts the version."""
        return f"{self.dataset.card.name}/{self.row.id}"

    @property
    def is_kept(self) -> bool:
        return self.listed != REJECTED

    @property
    def origin(self) -> Origin | None:
        return getattr(self.row, "origin", None) or None

    @property
    def tags(self) -> tuple[str, ...]:
        return tags_of(self.row)

    @property
    def subject(self) -> Subject:
        return Subject.of(self.row.sha256, self.origin)

    @property
    def keys(self) -> list[str]:
        """The page files new decisions under the first, and those of runs under the second."""
        return [self.subject.key, self.address] if self.dataset.is_speech else []


class RowIndex:
    """Keeps what is searched as columns, and the rows themselves compressed in blocks."""

    def __init__(self, config: Config, datasets: Sequence[Dataset], progress: Progress) -> None:
        self.datasets = {dataset.card.name: dataset for dataset in datasets}
        self.overviews = {name: Overview(config, d) for name, d in self.datasets.items()}
        self._blocks: list[tuple[pa.Buffer, int]] = []
        self._lines = lru_cache(32)(self._unpack)
        values: list[tuple[Any, ...]] = []
        lines: list[bytes] = []
        readings = cache(partial(reading_at_hand, config))
        total = sum(dataset.card.counts["found"] for dataset in datasets)
        with progress.task("Reading manifests", total) as advance, cycle_collector_paused():
            for name, listed in ((name, listed) for name in self.datasets for listed in LISTS):
                for row in self.datasets[name].records(listed):
                    self.overviews[name].add(row)
                    values.append((name, listed, *_values(row, readings)))
                    lines.append(row.to_line())
                    if len(lines) == _ROWS_IN_A_BLOCK:
                        advance(len(lines))
                        self._pack(lines)
            self._pack(lines)
            self.columns = {
                name: pa.array([row[at] for row in values], kind)
                for at, (name, kind) in enumerate(_COLUMNS.items())
            }

    def __len__(self) -> int:
        return len(self.columns["id"])

    def __getitem__(self, number: int) -> ListedRow:
        dataset, listed = self.datasets[self.value("dataset", number)], self.value("listed", number)
        block, at = divmod(int(number), _ROWS_IN_A_BLOCK)
        record = RejectedRow if listed == REJECTED else dataset.row_type
        row = msgspec.json.decode(self._lines(block)[at], type=record)
        return ListedRow(int(number), dataset, listed, row)

    def value(self, column: str, number: int) -> Any:
        return self.columns[column][number].as_py()

    def find(self, address: str) -> ListedRow | None:
        dataset, _, id_ = address.partition("/")
        found = self.rows(self.among("dataset", [dataset]) & self.among("id", [id_]))
        return found[0] if found else None

    def with_hashes(self, hashes: Collection[str]) -> list[ListedRow]:
        """Returns the rows that have these bytes, or were cut from them."""
        return self.rows(self.among("sha256", hashes) | self.among("recording", hashes))

    def rows(self, mask: Mask) -> list[ListedRow]:
        return [self[number] for number in np.flatnonzero(mask).tolist()]

    def among(self, column: str, values: Collection[str]) -> Mask:
        return self._where(column, pc.is_in, value_set=pa.array([*values], pa.large_string()))

    def holding(self, column: str, text: str) -> Mask:
        if column == "names" and self._are_names_ascii and not text.isascii():
            return np.zeros(len(self), bool)
        # RE2 finds a literal several times as fast as `match_substring` does.
        escaped = "".join(f"\\x{{{ord(character):x}}}" for character in text)
        return self._where(column, pc.match_substring_regex, pattern=escaped)

    @cached_property
    def _are_names_ascii(self) -> bool:
        return bool(pc.all(pc.string_is_ascii(self.columns["names"])).as_py())

    def _where(self, column: str, test: Any, **options: object) -> Mask:
        array = self.columns[column]
        if isinstance(array, pa.DictionaryArray):
            return np.asarray(test(array.dictionary, **options).take(array.indices), bool)
        return np.asarray(test(array, **options), bool)

    def _pack(self, lines: list[bytes]) -> None:
        data = b"".join(lines)
        self._blocks.append((_CODEC.compress(data, asbytes=True), len(data)))
        lines.clear()

    def _unpack(self, block: int) -> list[bytes]:
        return bytes(_CODEC.decompress(*self._blocks[block])).split(b"\n")


def _values(row: Row, readings: _Readings) -> tuple[Any, ...]:
    """Returns the row's values from `partition` on."""
    tags, doubt = _tagged(tags_of(row))
    origin, fit = getattr(row, "origin", None), getattr(row, "fit", None)
    file = origin or row
    return (
        partition_of(row),
        tags,
        _words(row, readings),
        origin.sha256 or "" if origin else "",
        row.id,
        searchable(
            f"{row.id} {name_of(row.path) if origin else ''} {file.path} {file.member or ''}"
        ),
        row.sha256 or "",
        getattr(row, "duration", None) or 0.0,
        doubt + (0.5 if fit is None else 0.999 * (1 - fit)),
    )


@lru_cache(1 << 10)
def _tagged(tags: tuple[str, ...]) -> tuple[str, int]:
    return f" {' '.join(tags)} ", doubt_of(tags)


def _words(row: Row, readings: _Readings) -> str:
    """Returns the text in both spellings, and the numbers of the ayat that it holds or claims."""
    claimed = "".join(_claimed(sura, aya or 0) for sura, aya, _ in claims_of(row) if sura)
    if isinstance(row, RecitationRow):
        text = row.text_diacritized or row.text
        held = _recited(text, readings(row.riwaya), row.sura, row.aya, row.aya_end)
        return held + claimed if row.repair else held
    if isinstance(row, RejectedRow):
        return searchable(row.detail) + claimed
    return searchable(row.text) if isinstance(row, SpeechRow) else ""


@lru_cache(1 << 16)  # Every reciter says the same texts.
def _recited(
    text: str, reading: Reading | None, sura: int | None, aya: int | None, aya_end: int | None
) -> str:
    ayat = (
        (f"{sura}:{number}" for number in range(aya, (aya_end or aya) + 1)) if aya else [f"{sura}:"]
    )
    spelled = everyday(text, reading or Riwaya.HAFS)
    return " ".join(("", searchable(text), *spelled, *ayat, ""))


@lru_cache(1 << 13)
def _claimed(sura: int, aya: int) -> str:
    passage = Passage(Numbering.HAFS, sura, aya, aya)
    words = words_at(passage.positions, Riwaya.HAFS) if passage.exists else []
    return _recited(" ".join(word.diacritized for word in words), None, sura, aya, aya)
