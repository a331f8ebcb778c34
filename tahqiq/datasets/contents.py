"""These functions read the bytes that a manifest's row stands for."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob
from tahqiq.core.parallel import map_threads
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader

_REMEDY = (
    "A version holds no copy of its sources: put the file back, leave that row out, "
    "or run Tahqiq again and use the new version."
)


class Listed(Protocol):
    """A row has these, and so has whatever keeps a part of one."""

    @property
    def id(self) -> str: ...

    @property
    def blob(self) -> Blob: ...

    @property
    def sha256(self) -> str | None: ...


In = TypeVar("In", bound=Listed)
Out = TypeVar("Out")


def read_row(reader: BlobReader, row: Listed) -> bytes:
    """Reads a row's bytes and checks their hash, so that a new file never gets the old label."""
    blob = row.blob
    try:
        data = reader.read(blob)
    except FileNotFoundError as error:
        raise BadInputError(
            f"{blob.path}, which holds {row.id}, is gone. {_REMEDY} "
            "If the corpus has moved, first put its new `path` in the config."
        ) from error
    if hashlib.sha256(data).hexdigest() != row.sha256:
        raise BadInputError(f"{blob.path} has changed since {row.id} was checked. {_REMEDY}")
    return data


def map_contents(
    function: Callable[[In, bytes], Out],
    rows: Iterable[In],
    store: Store,
    threads: int,
    *,
    whole: bool = False,
) -> Iterator[Out]:
    """Calls `function` on each row and its bytes, in the order in which those are stored.

    One reader takes all members of archives, so that a compressed tar is unpacked once. Loose
    files are left to the threads. `whole` is as for `BlobReader`, and applies to archives.
    """

    def call(given: tuple[In, bytes | None]) -> Out:
        row, data = given
        return function(row, read_row(BlobReader(store), row) if data is None else data)

    with BlobReader(store, whole=whole) as reader:
        ordered = sorted(rows, key=lambda row: row.blob.position)
        fed = ((row, read_row(reader, row) if row.blob.member else None) for row in ordered)
        yield from map_threads(call, fed, threads)
