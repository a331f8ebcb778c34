"""The store sends each call to the backend that its location names."""

import copy
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Self

from tahqiq.core.errors import ConfigError
from tahqiq.store.backend import Backend, Entry, Listing
from tahqiq.store.local import LocalBackend
from tahqiq.store.locations import is_url


@dataclass(frozen=True)
class Journal:
    """Holds, by location, what readers have learnt of Tahqiq's own files."""

    damaged: set[str] = field(default_factory=set)
    """These were found damaged, and people have yet to be told."""
    cache_entries: set[str] | None = None
    """These were read or written, if anyone is counting."""


@dataclass
class Store(Backend):
    """Reads and writes any location. It is safe to share between threads and processes."""

    s3_client: Callable[[], Any] | None = None
    """It makes the boto3 client, by default from the usual AWS settings. It must pickle."""
    cache_gb: float = 20.0
    """It bounds the local cache of remote files."""
    journal: Journal = field(default_factory=Journal, init=False, repr=False, compare=False)
    _backends: dict[tuple[int, str], Backend] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_backends": {}}

    def counting_cache_use(self) -> Self:
        """Returns a store on the same connections, whose journal lists the cache entries used."""
        twin = copy.copy(self)
        twin._backends, twin.journal = self._backends, Journal(self.journal.damaged, set())
        return twin

    def _backend(self, location: str) -> Backend:
        scheme = location.partition("://")[0] if is_url(location) else ""
        key = os.getpid(), scheme  # a forked process must not share its parent's connections
        return self._backends.get(key) or self._backends.setdefault(
            key, self._new(scheme, location)
        )

    def _new(self, scheme: str, location: str) -> Backend:
        if not scheme:
            return LocalBackend()
        from tahqiq.store.file_cache import FileCache

        file_cache = FileCache(round(self.cache_gb * 1e9))
        if scheme == "s3":
            from tahqiq.store.s3 import S3Backend

            return S3Backend(self.s3_client, file_cache)
        if scheme == "hf":
            from tahqiq.store.hub import HubBackend

            return HubBackend(file_cache)
        raise ConfigError(f"{location} is not a path, an s3:// URL or an hf:// URL.")

    def list(self, folder: str) -> Listing:
        return self._backend(folder).list(folder)

    def walk(self, folder: str) -> tuple[Entry, ...]:
        return self._backend(folder).walk(folder)

    def stat(self, location: str) -> Entry | None:
        return self._backend(location).stat(location)

    def read(self, location: str, offset: int = 0, size: int | None = None) -> bytes:
        return self._backend(location).read(location, offset, size)

    def open(self, location: str) -> BinaryIO:
        return self._backend(location).open(location)

    def open_whole(self, location: str) -> BinaryIO:
        return self._backend(location).open_whole(location)

    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        return self._backend(location).create(location)

    def write(self, location: str, data: bytes) -> None:
        self._backend(location).write(location, data)

    def delete(self, location: str) -> None:
        self._backend(location).delete(location)

    def discard_partials(self, folder: str) -> None:
        self._backend(folder).discard_partials(folder)

    def remove_empty_folders(self, folder: str) -> None:
        self._backend(folder).remove_empty_folders(folder)
