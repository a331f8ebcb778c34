"""Caches results by content, so that no clip is decoded or listened to twice."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from types import GenericAlias
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from tahqiq.core.parallel import map_threads
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.locations import is_url, join
from tahqiq.store.store import Store

FORMAT_VERSION = 1
_JSON = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")

Value = TypeVar("Value")


def cache_folder(output: str) -> str:
    return join(output, "cache", f"v{FORMAT_VERSION}")


class Cache(Generic[Value]):
    """Keeps one small file for each result, at `OUTPUT/cache/vN/NAME/`.

    So a result is safe the moment it is made, a look-up costs the same however large the cache
    is, and runs that share it need no lock, in a folder or a bucket. An entry is the JSON
    `[VALUE,"crc32:CHECKSUM"]`, or from Tahqiq 0.1 just `[VALUE]`.
    """

    def __init__(self, store: Store, output: str, name: str, record: type[Value]) -> None:
        self._store = store
        self._folder = join(cache_folder(output), name)
        # Wrapped, since pydantic takes no settings for a bare dataclass.
        wrapped: Any = GenericAlias(tuple, record)
        self._adapter: TypeAdapter[tuple[Value]] = TypeAdapter(wrapped, config=_JSON)

    def get(self, key: str) -> Value | None:
        """Returns the result, if any. `key` is a hex digest of the content and its settings."""
        try:
            data = self._store.read(location := self._use(key))
        except FileNotFoundError:
            return None
        with suppress(ValidationError):
            return self._adapter.validate_json(_unsealed(data))[0]
        self._store.journal.damaged.add(location)
        return None

    def get_many(self, keys: Sequence[str]) -> list[Value | None]:
        if is_url(self._folder):
            return list(map_threads(self.get, keys, REQUESTS_AT_ONCE))
        return [self.get(key) for key in keys]

    def put(self, key: str, value: Value) -> None:
        data = self._adapter.dump_json((value,))
        self._store.write(self._use(key), data[:-1] + _seal_of(data))

    def delete(self, key: str) -> None:
        self._store.delete(self._location(key))

    def _use(self, key: str) -> str:
        location = self._location(key)
        if (used := self._store.journal.cache_entries) is not None:
            used.add(location)
        return location

    def _location(self, key: str) -> str:
        return f"{self._folder}/{key[:2]}/{key[2:]}.json"


def _seal_of(data: bytes) -> bytes:
    return b',"crc32:%08x"]' % zlib.crc32(data)


def _unsealed(entry: bytes) -> bytes:
    """Takes off a seal that fits. Any other stays, and makes the entry invalid."""
    start = len(entry) - len(_seal_of(b""))
    data = entry[:start] + b"]"
    return data if entry[start:] == _seal_of(data) else entry
