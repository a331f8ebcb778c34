"""Reads audio in place from the rows of a Parquet file, as Hugging Face datasets hold it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob
from tahqiq.store import Store

MAX_PARQUET_ROWS = 2_000_000
MAX_ROW_GROUP_BYTES = 4 << 30
_BATCH_BYTES = 64 << 20
_BATCH_ROWS = 256  # Repeated values are stored once, so the stored size alone is no bound.
_AUDIO = "audio"
_BINARY = (pa.binary(), pa.large_binary())


class NoAudioError(BadInputError):
    """The Parquet file is sound, but has no column `audio` and no bytes under another name."""


class ParquetAudio:
    """Reads the column `audio`, of bytes or `{bytes, path}`. Damage raises `BadInputError`.

    Parquet cannot seek to a row, so rows are quickest read in order.
    """

    def __init__(self, store: Store, path: str, *, whole: bool = False) -> None:
        self._path = path
        self._stream = store.open_whole(path) if whole else store.open(path)
        try:
            with damage_as_bad_input(self._path):
                self._file = pq.ParquetFile(
                    self._stream,
                    buffer_size=1 << 20,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
                metadata = self._file.metadata
                self._groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
                self.columns: Sequence[str] = self._file.schema_arrow.names
            self._starts = list(accumulate((group.num_rows for group in self._groups), initial=0))
            self._check_shape()
        except BaseException:
            self.close()
            raise
        self._held = range(0)
        self._audio: pa.Array = pa.array([])
        self._ahead: Iterator[pa.RecordBatch] = iter(())

    @staticmethod
    def member(row: int) -> str:
        return f"row/{row}"

    def rows(self, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Yields each row's `audio` as `{path}`, with those `columns` that exist, and no sound."""
        wanted = [f"{_AUDIO}.path", *(column for column in columns if column in self.columns)]
        for row in self._read_all(wanted):
            yield {**row, _AUDIO: row.get(_AUDIO) or {"path": None}}

    def sounds(self) -> Iterator[bytes]:
        """Yields each row's bytes, which are empty where it has none."""
        for row in self._read_all([_AUDIO]):
            audio = row[_AUDIO]
            yield (audio["bytes"] if isinstance(audio, dict) else audio) or b""

    def __len__(self) -> int:
        return self._starts[-1]

    def read(self, blob: Blob) -> bytes:
        number = (blob.member or "").removeprefix("row/")
        if number.isdecimal() and (row := int(number)) < len(self):
            self._seek(row)
            if (data := self._audio[row - self._held.start].as_py()) is not None:
                return bytes(data)
        raise BadInputError(
            f"{self._path} has no audio at {blob.member}. If the file was replaced, run again."
        )

    def close(self) -> None:
        self._stream.close()

    def _seek(self, row: int) -> None:
        group = bisect_right(self._starts, row) - 1
        start = self._starts[group]
        if not (self._held and start <= self._held.start <= row):
            self._held, self._ahead = range(start, start), self._batches(group, [_AUDIO])
        while row not in self._held:
            first, self._held = self._held.stop, range(0)  # A failed read starts the group again.
            batch = next(self._ahead, None)
            if batch is None:
                raise BadInputError(f"{self._path} ends before row {row}. Download it again.")
            audio = batch.column(_AUDIO)
            self._audio = audio.field("bytes") if pa.types.is_struct(audio.type) else audio
            self._held = range(first, first + len(batch))

    def _read_all(self, columns: list[str]) -> Iterator[dict[str, Any]]:
        for group in range(len(self._groups)):
            for batch in self._batches(group, columns):
                with damage_as_bad_input(self._path):
                    rows = batch.to_pylist()
                yield from rows

    def _batches(self, group: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
        size = self._groups[group]
        fitting = _BATCH_BYTES * size.num_rows // max(size.total_byte_size, 1)
        with damage_as_bad_input(self._path):
            yield from self._file.iter_batches(
                max(1, min(fitting, _BATCH_ROWS)), [group], columns, use_threads=False
            )

    def _check_shape(self) -> None:
        kind = (
            self._file.schema_arrow.field(_AUDIO).type if self.columns.count(_AUDIO) == 1 else None
        )
        if isinstance(kind, pa.StructType) and kind.get_field_index("bytes") >= 0:
            kind = kind.field("bytes").type
        if kind not in (*_BINARY, pa.null()):
            has_bytes = any(
                (column.physical_type, column.logical_type.type) == ("BYTE_ARRAY", "NONE")
                for column in self._file.schema
            )
            raise (BadInputError if has_bytes or _AUDIO in self.columns else NoAudioError)(
                f"{self._path} needs a column `audio` that holds {{bytes, path}}. "
                f"It has {', '.join(self.columns):.200}."
            )
        largest = max((group.total_byte_size for group in self._groups), default=0)
        if len(self) > MAX_PARQUET_ROWS or largest > MAX_ROW_GROUP_BYTES:
            raise BadInputError(
                f"{self._path} is past the limit of {MAX_PARQUET_ROWS} rows, or of "
                f"{MAX_ROW_GROUP_BYTES >> 30} GiB in a row group. Split it."
            )


@contextmanager
def damage_as_bad_input(path: str) -> Iterator[None]:
    """Raises `BadInputError` for what Arrow finds wrong with the Parquet file at `path`."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # Arrow reports bad pages as an OSError with no number; one with a number is the disk's.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0].rstrip(".")
        raise BadInputError(
            f"{path} is not a whole Parquet file ({cause!a:.200}). Download it again."
        ) from error
