"""Writes `words.parquet`, which times each word of the kept clips."""

import io
import tempfile
from array import array
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import chain
from operator import attrgetter

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.clips import TimedWord
from tahqiq.store.tables import schema_of

_WORD = schema_of(TimedWord)
WORDS_SCHEMA = _WORD.insert(0, pa.field("id", pa.string()))
_CLIPS_IN_A_GROUP = 5_000

_values = attrgetter(*_WORD.names)


class WordSpool(AbstractContextManager["WordSpool"]):
    """Holds words in a temporary file until it is known which clips are kept, and in what order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `__exit__` closes it
        self._edges = array("q", [0])

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def add(self, words: Sequence[TimedWord]) -> int:
        """Stores one clip's words, and returns the number by which to ask for them."""
        columns = [*zip(*map(_values, words), strict=True)]
        size = self._file.write(msgspec.msgpack.encode(columns))
        self._edges.append(self._edges[-1] + size)
        return len(self._edges) - 2

    def words(self, number: int) -> list[TimedWord]:
        _, *columns = self._read("", number)
        rows = (dict(zip(_WORD.names, row, strict=True)) for row in zip(*columns, strict=True))
        return msgspec.convert([*rows], list[TimedWord])

    def to_parquet(self, clips: Sequence[tuple[str, int]]) -> bytes:
        """Returns the table for these ids and numbers, in their order."""
        sink = io.BytesIO()
        with pq.ParquetWriter(sink, WORDS_SCHEMA, compression="zstd") as writer:
            for start in range(0, len(clips), _CLIPS_IN_A_GROUP):
                stored = (self._read(*clip) for clip in clips[start : start + _CLIPS_IN_A_GROUP])
                columns = [[*chain(*parts)] for parts in zip(*stored, strict=True)]
                writer.write_table(pa.table(columns, schema=WORDS_SCHEMA))
        return sink.getvalue()

    def _read(self, id_: str, number: int) -> list[list[object]]:
        start, end = self._edges[number : number + 2]
        self._file.seek(start)
        columns = msgspec.msgpack.decode(self._file.read(end - start))
        return [[id_] * len(columns[0]), *columns]
