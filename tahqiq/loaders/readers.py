"""Open tars and Parquet files, for loaders that jump between them."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from tahqiq.containers.blobs import BlobReader, Container
from tahqiq.datasets.published import Row
from tahqiq.store import Store

MAX_OPEN_CONTAINERS = 16

Opened = TypeVar("Opened", bound=Container)


class OpenContainers(Generic[Opened]):
    """Keeps those last used open, apart for each thread and process. A copy starts with none."""

    def __init__(self) -> None:
        self._by_owner: dict[tuple[int, int], dict[str, Opened]] = {}

    def get(self, path: str, open_it: Callable[[], Opened]) -> Opened:
        own = self._by_owner.setdefault((os.getpid(), threading.get_ident()), {})
        own[path] = own.pop(path) if path in own else open_it()  # last, as the most recently used
        if len(own) > MAX_OPEN_CONTAINERS:
            own.pop(next(iter(own))).close()
        return own[path]

    def close(self) -> None:
        # What a forked process inherited stays untouched, as it shares the files' positions.
        for owner in [owner for owner in self._by_owner if owner[0] == os.getpid()]:
            for container in self._by_owner.pop(owner).values():
                container.close()

    __del__ = close

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class Readers:
    """A reader for each row of a manifest."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: OpenContainers[BlobReader] = OpenContainers()

    def of(self, row: Row) -> BlobReader:
        if row["member"] is None:
            return BlobReader(self._store)
        return self._open.get(row["path"], lambda: BlobReader(self._store))
