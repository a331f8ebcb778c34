"""Reading an item's bytes, wherever they lie."""

from contextlib import closing
from types import TracebackType
from typing import Protocol, Self

from tahqiq.core.items import Blob, Item
from tahqiq.store import Store


class Container(Protocol):
    def read(self, blob: Blob) -> bytes: ...

    def close(self) -> None: ...


def reading_order(item: Item) -> tuple[str, int, int, str]:
    """A sort key for items as they lie in their containers: `row/9` comes before `row/10`."""
    return item.blob.position


class BlobReader:
    """Keeps the last container open, so blobs are quickest read in `reading_order`.

    With `whole`, as in the stages, remote files go through the local cache. Without it, as in
    loaders, only the bytes asked for are fetched. One reader serves one thread.
    """

    def __init__(self, store: Store, *, whole: bool = False) -> None:
        self._store = store
        self._whole = whole
        self._open: tuple[str, Container] | None = None

    def read(self, blob: Blob) -> bytes:
        if blob.member is not None:
            return self._container(blob).read(blob)
        if not self._whole:
            return self._store.read(blob.path)
        with closing(self._store.open_whole(blob.path)) as stream:
            return stream.read()

    def _container(self, blob: Blob) -> Container:
        from tahqiq.containers.parquet import ParquetAudio
        from tahqiq.containers.tar_members import TarMembers

        if self._open is None or self._open[0] != blob.path:
            self.close()
            kind = ParquetAudio if blob.offset is None else TarMembers
            self._open = blob.path, kind(self._store, blob.path, whole=self._whole)
        return self._open[1]

    def close(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
