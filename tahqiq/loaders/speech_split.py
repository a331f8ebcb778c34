"""The loaders of clips hold a split of a speech dataset in this form."""

import os
from collections.abc import Iterator

import msgspec
import pyarrow as pa

from tahqiq.containers.blobs import MAX_OPEN_CONTAINERS, BlobReader
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.contents import read_row
from tahqiq.datasets.published import open_split
from tahqiq.store import Store

_DECODER = msgspec.json.Decoder(SpeechRow)


class SpeechSplit:
    """Keeps the rows in one buffer, as each forked worker would come to copy Python objects."""

    def __init__(
        self, path: str | os.PathLike[str], split: str | None, store: Store | None
    ) -> None:
        self.dataset, self.name = open_split(path, split, store)
        self.dataset.require(SpeechRow)
        self._lines = pa.array(self.dataset.lines(f"{self.name}.jsonl"), pa.large_binary())
        self._reader = BlobReader(self.dataset.store, keep_open=MAX_OPEN_CONTAINERS)

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: int) -> SpeechRow:
        return _DECODER.decode(self.line(index))

    def __iter__(self) -> Iterator[SpeechRow]:
        return (_DECODER.decode(line.as_py()) for line in self._lines)

    def line(self, index: int) -> bytes:
        return bytes(self._lines[index].as_py())

    def audio(self, row: SpeechRow) -> bytes:
        return read_row(self._reader, row)
