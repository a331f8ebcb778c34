"""Reading an item's bytes, wherever they lie."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from tahqiq.core.items import Blob, Item
from tahqiq.store import Store
from tahqiq.store.containers.tar_reader import TarReader

if TYPE_CHECKING:
    from tahqiq.store.containers.parquet import ParquetAudio

MAX_OPEN_CONTAINERS = 16
"""Loaders, which jump between containers, keep this many open."""

Container = TypeVar("Container", TarReader, "ParquetAudio")


def reading_order(item: Item) -> tuple[str, int, int, str]:
    """Returns a key that sorts items as they lie in their containers: `row/9` before `row/10`."""
    return item.blob.position


class BlobReader(AbstractContextManager["BlobReader"]):
    """Reads files, tar members and Parquet rows, and keeps the last `keep_open` containers open.

    Each thread and process has its own open containers, and a pickled reader starts with none.
    With `whole`, as in the stages, remote files go through the local cache. Without it, as in
    loaders, only the bytes asked for are fetched.
    """

    def __init__(self, store: Store, *, whole: bool = False, keep_open: int = 1) -> None:
        self._store = store
        self._whole = whole
        self._keep_open = keep_open
        self._by_thread: dict[tuple[int, int], dict[str, Any]] = {}

    def read(self, blob: Blob) -> bytes:
        if blob.member is None:
            if not self._whole:
                return self._store.read(blob.path)
            with self._store.open_whole(blob.path) as stream:
                return stream.read()
        if blob.offset is not None:
            return self.tar(blob.path).read(blob)
        from tahqiq.store.containers.parquet import ParquetAudio

        return self._container(ParquetAudio, blob.path).read(blob)

    def tar(self, path: str) -> TarReader:
        return self._container(TarReader, path)

    def close(self) -> None:
        """Closes the containers. They open again when they are needed."""
        # What a forked process inherited stays untouched, as it shares the files' positions.
        for thread in [thread for thread in self._by_thread if thread[0] == os.getpid()]:
            for container in self._by_thread.pop(thread).values():
                container.close()

    __del__ = close

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_by_thread": {}}

    def _container(self, kind: Callable[..., Container], path: str) -> Container:
        opened = self._by_thread.setdefault((os.getpid(), threading.get_ident()), {})
        container: Container | None = opened.pop(path, None)
        if container is None:
            if len(opened) >= self._keep_open:  # first, so that the local cache can reuse its room
                opened.pop(next(iter(opened))).close()
            container = kind(self._store, path, whole=self._whole)
        opened[path] = container  # last, as the most recently used
        return container
