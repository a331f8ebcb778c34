"""The loaders of clips hold a split of a speech dataset in this form."""

from collections.abc import Iterator

import msgspec
import pyarrow as pa

from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.contents import read_row
from tahqiq.datasets.selection import Rows, select_for_loader
from tahqiq.store import Store
from tahqiq.store.containers.blobs import MAX_OPEN_CONTAINERS, BlobReader

_DECODER = msgspec.json.Decoder(SpeechRow)


class SpeechSplit:
    """Keeps the rows in one buffer, as each forked worker would come to copy Python objects."""

    def __init__(self, source: Rows, split: str | None, store: Store | None) -> None:
        selection = select_for_loader(source, split, store)
        selection.require(SpeechRow)
        self.dataset, self.version = selection.dataset, selection.version
        self.tokens = selection.tokens()
        self._lines = pa.array(selection.lines(), pa.large_binary())
        self._reader = BlobReader(selection.store, keep_open=MAX_OPEN_CONTAINERS)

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
