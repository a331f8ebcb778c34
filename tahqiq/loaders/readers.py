"""Open tars and Parquet files, for loaders that jump between them."""

import os
import threading
from typing import Any

from tahqiq.containers.blobs import BlobReader
from tahqiq.datasets.published import Row
from tahqiq.store import Store

MAX_OPEN_CONTAINERS = 16


class Readers(threading.local):
    """Keeps the containers last used open, apart for each thread and process."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[tuple[int, str], BlobReader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store,)

    def of(self, row: Row) -> BlobReader:
        if row["member"] is None:
            return BlobReader(self._store)
        key = os.getpid(), row["path"]  # a forked worker would share its parent's file position
        reader = self._open.pop(key) if key in self._open else BlobReader(self._store)
        self._open[key] = reader  # last, as the most recently used
        if len(self._open) > MAX_OPEN_CONTAINERS:
            self._open.pop(next(iter(self._open))).close()
        return reader
