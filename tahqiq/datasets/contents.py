"""Reading the bytes that a manifest's row stands for."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tahqiq.containers.blobs import BlobReader
from tahqiq.core.errors import BadInputError
from tahqiq.core.parallel import map_threads
from tahqiq.datasets.published import Row, blob_of
from tahqiq.store import Store

In = TypeVar("In")
Out = TypeVar("Out")


def read_row(reader: BlobReader, row: Row) -> bytes:
    """Checked against the row's hash, so that a replaced file never gets the old one's label."""
    try:
        data = reader.read(blob_of(row))
    except FileNotFoundError as error:
        raise BadInputError(
            f"{row['path']}, which holds {row['id']}, is gone. Put it back, or run Tahqiq again."
        ) from error
    if hashlib.sha256(data).hexdigest() != row["sha256"]:
        raise BadInputError(
            f"{row['path']} has changed since {row['id']} was checked. Run Tahqiq again."
        )
    return data


def stored_order(row: Row) -> tuple[str, int, int, str]:
    """A sort key that reads each tar and Parquet file once, from front to back."""
    member = row["member"] or ""
    return row["path"], row.get("offset") or 0, len(member), member


def map_contents(
    function: Callable[[In, Row, bytes], Out],
    inputs: Iterable[tuple[In, Row]],
    store: Store,
    threads: int,
    *,
    whole: bool = False,
) -> Iterator[Out]:
    """Calls `function` on each input, its row and that row's bytes. Give them in `stored_order`.

    One reader takes all members of archives, so that a compressed tar is unpacked once. Loose
    files are left to the threads. `whole` is as for `BlobReader`, and applies to archives.
    """

    def call(given: tuple[In, Row, bytes | None]) -> Out:
        value, row, data = given
        return function(value, row, read_row(BlobReader(store), row) if data is None else data)

    with BlobReader(store, whole=whole) as reader:
        fed = ((v, row, read_row(reader, row) if row["member"] else None) for v, row in inputs)
        yield from map_threads(call, fed, threads)
