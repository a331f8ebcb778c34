"""Writes `words.parquet`, which times each word of the kept clips."""

import tempfile
from array import array
from collections.abc import Sequence
from contextlib import AbstractContextManager
from operator import attrgetter

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.clips import TimedWord
from tahqiq.store.tables import schema_of

_WORD = schema_of(TimedWord)
_SCHEMA = _WORD.insert(0, pa.field("id", pa.string()))
_CLIPS_IN_A_GROUP = 10_000

_values = attrgetter(*_WORD.names)
_decode = msgspec.msgpack.Decoder(list[tuple[object, ...]]).decode


class WordSpool(AbstractContextManager["WordSpool"]):
    """Holds words in a temporary file until it is known which clips are kept, and in what order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `__exit__` closes it
        self._edges = array("q", [0])

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def add(self, words: Sequence[TimedWord]) -> int:
        """Stores one clip's words, and returns the number by which to ask for them."""
        size = self._file.write(msgspec.msgpack.encode([*map(_values, words)]))
        self._edges.append(self._edges[-1] + size)
        return len(self._edges) - 2

    def to_parquet(self, clips: Sequence[tuple[str, int]]) -> bytes:
        """Returns the table for these ids and numbers, in their order."""
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, _SCHEMA, compression="zstd") as writer:
            for start in range(0, len(clips), _CLIPS_IN_A_GROUP):
                ids, numbers = zip(*clips[start : start + _CLIPS_IN_A_GROUP], strict=True)
                lists = pa.array(map(self._read, numbers), pa.list_(pa.struct(_WORD)))
                columns = [pa.array(ids).take(lists.value_parent_indices())]
                writer.write_table(pa.table(columns + lists.flatten().flatten(), _SCHEMA.names))
        return bytes(sink.getvalue())

    def _read(self, number: int) -> list[tuple[object, ...]]:
        start, end = self._edges[number : number + 2]
        self._file.seek(start)
        return _decode(self._file.read(end - start))
