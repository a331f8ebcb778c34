"""Caches results by content, so that no clip is measured or listened to twice."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import GenericAlias
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter

from tahqiq.core.parallel import map_threads
from tahqiq.store.backend import REQUESTS_AT_ONCE, requests_at_once
from tahqiq.store.locations import is_url, join
from tahqiq.store.store import Store

FORMAT_VERSION = 1
_JSON = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")

Value = TypeVar("Value")


def cache_folder(output: str) -> str:
    return join(output, "cache", f"v{FORMAT_VERSION}")


def entry_of(name: str) -> str:
    """Names the result that a file in the cache folder holds, in whichever format it is stored."""
    folder, _, file = name.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}"


class BaseCache(ABC, Generic[Value]):
    """Keeps one small file for each result, at `OUTPUT/cache/vN/NAME/`.

    So a result is safe the moment it is made, a look-up costs the same however large the cache
    is, and runs that share it need no lock, in a folder or a bucket.
    """

    suffix: ClassVar[str]

    def __init__(self, store: Store, output: str, name: str) -> None:
        self._store = store
        self._folder = join(cache_folder(output), name)

    @abstractmethod
    def _encode(self, value: Value, /) -> bytes: ...

    @abstractmethod
    def _decode(self, data: bytes, /) -> Value:
        """Raises `ValueError` if the entry is damaged."""

    def get(self, key: str) -> Value | None:
        """Returns the result, if any. `key` is a hex digest of the content and its settings."""
        try:
            data = self._store.read(location := self._location(key))
        except FileNotFoundError:
            return None
        self._note_use(location)
        with suppress(ValueError):
            return self._decode(data)
        self._store.journal.damaged.add(location)
        return None

    def get_many(self, keys: Sequence[str]) -> list[Value | None]:
        if is_url(self._folder):
            return list(map_threads(self.get, keys, REQUESTS_AT_ONCE))
        return [self.get(key) for key in keys]

    def put(self, key: str, value: Value) -> None:
        self._note_use(location := self._location(key))
        self._store.write(location, self._encode(value))

    @contextmanager
    def saving(self) -> Iterator[Callable[[Mapping[str, Value]], None]]:
        """Gives a function that saves a batch of results while its caller goes on.

        In a bucket, saving takes longer than a GPU listens. Each call first waits for the batch
        before, and raises what went wrong with it.
        """
        saved: Iterable[None] = ()

        def save(batch: Mapping[str, Value]) -> None:
            nonlocal saved
            list(saved)
            saved = savers.map(self.put, batch, batch.values())

        with ThreadPoolExecutor(requests_at_once(self._folder)) as savers:
            yield save
            list(saved)

    def delete(self, key: str) -> None:
        self._store.delete(self._location(key))

    def _note_use(self, location: str) -> None:
        if (used := self._store.journal.cache_entries) is not None:
            used.add(location)

    def _location(self, key: str) -> str:
        return f"{self._folder}/{key[:2]}/{key[2:]}{self.suffix}"


class Cache(BaseCache[Value]):
    """Stores a record as the JSON `[VALUE,"crc32:CHECKSUM"]`. An entry may lack the checksum."""

    suffix = ".json"

    def __init__(self, store: Store, output: str, name: str, record: type[Value]) -> None:
        super().__init__(store, output, name)
        # Wrapped, since pydantic takes no settings for a bare dataclass.
        wrapped: Any = GenericAlias(tuple, record)
        self._adapter: TypeAdapter[tuple[Value]] = TypeAdapter(wrapped, config=_JSON)

    def _encode(self, value: Value) -> bytes:
        data = self._adapter.dump_json((value,))
        return data[:-1] + _seal_of(data)

    def _decode(self, entry: bytes) -> Value:
        """Takes off a checksum that fits. Any other stays, and makes the entry invalid."""
        start = len(entry) - len(_seal_of(b""))
        data = entry[:start] + b"]"
        return self._adapter.validate_json(data if entry[start:] == _seal_of(data) else entry)[0]


def _seal_of(data: bytes) -> bytes:
    return b',"crc32:%08x"]' % zlib.crc32(data)
