"""Reading the bytes that a manifest's row stands for."""

import hashlib

from tahqiq.containers.blobs import BlobReader
from tahqiq.datasets.published import Row, blob_of
from tahqiq.errors import BadInputError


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
