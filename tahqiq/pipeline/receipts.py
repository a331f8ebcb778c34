"""Stores stage tables, each with a receipt that says what it was made from.

The receipt lies in the Parquet file's own metadata, so no kill can part the two.
"""

import io
from collections.abc import Sequence, Set
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from tahqiq.core.errors import ConfigError, DamagedError, TransientError
from tahqiq.core.results import Note
from tahqiq.pipeline.summary import Summary
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Store, join, relative_to
from tahqiq.store.cache import cache_folder
from tahqiq.store.roots import Relocation, Roots
from tahqiq.store.tables import read_table, relocated, require_intact, to_table, write_table

FORMAT_VERSION = 1
_KEY = b"tahqiq"
_SMALL_BYTES = 1 << 17
"""Such a table costs no more than a footer, so a survey checks it. Others wait to be loaded."""
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)


class Receipt(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    stage: str
    signature: str
    """Covers all that went in: the stage's version, its settings, and the rows before it."""
    digest: str = ""
    """Covers the rows that came out. While it stays the same, later stages stay done."""
    summary: Summary = Summary()
    notes: tuple[Note, ...] = ()
    failure: str | None = None
    is_transient: bool = False
    """Says whether the failure may pass by itself."""
    roots: dict[str, str] = {}
    """The rows' paths lie under these. The digest is the same wherever they are."""
    uses_cache: bool | None = None
    """If true, a file beside the table lists the cache entries. Tahqiq 0.1 did not say."""

    def has_moved(self, roots: Roots) -> bool:
        return any(roots.get(name, root) != root for name, root in self.roots.items())


def table_location(context: StageContext, stage: Stage[Any, Any]) -> str:
    return join(context.folder, f"{stage.name}.parquet")


def save(
    context: StageContext, stage: Stage[Any, Any], receipt: Receipt, rows: Sequence[object]
) -> None:
    _write(context, stage, receipt, to_table(stage.record, rows))


def _write(
    context: StageContext, stage: Stage[Any, Any], receipt: Receipt, table: pa.Table
) -> None:
    signed = table.replace_schema_metadata({_KEY: receipt.model_dump_json()})
    write_table(context.store, table_location(context, stage), signed)


def relocate(
    context: StageContext, stage: Stage[Any, Any], receipt: Receipt, roots: Roots
) -> Receipt:
    """Points a table at roots that have moved, so that its stage need not run."""
    moved = Relocation(receipt.roots, roots)
    table = relocated(load_table(context, stage, receipt), moved)
    receipt = Receipt.model_validate_json(moved.json(receipt.model_dump_json().encode()))
    present = {name: roots.get(name, root) for name, root in receipt.roots.items()}
    _write(context, stage, receipt := receipt.model_copy(update={"roots": present}), table)
    return receipt


def save_cache_use(context: StageContext, stage: Stage[Any, Any], entries: Set[str]) -> None:
    top = cache_folder(context.config.output)
    names = "".join(f"{relative_to(entry, top)}\n" for entry in sorted(entries))
    context.store.write(_cache_use_location(table_location(context, stage)), names.encode())


def load_cache_use(store: Store, location: str) -> list[str] | None:
    """Returns the cache entries that a file in a partition's folder rests on, if that is known."""
    if not location.endswith(".parquet"):
        return []
    try:
        with store.open(location) as stream:
            stored = (pq.read_metadata(stream).metadata or {}).get(_KEY)
        uses_cache = Receipt.model_validate_json(stored).uses_cache if stored else False
        if uses_cache:
            return store.read(_cache_use_location(location)).decode().split()
    except _UNREADABLE:
        return None
    return None if uses_cache is None else []


def _cache_use_location(table: str) -> str:
    return f"{table.removesuffix('.parquet')}.cache.txt"


def load_receipt(
    context: StageContext, stage: Stage[Any, Any], *, check: bool = False
) -> Receipt | None:
    """Returns None where the table is missing or damaged, as it must then be made.

    With `check`, a table of any size is read whole.
    """
    location = table_location(context, stage)
    try:
        with context.store.open(location) as stream:
            receipt = Receipt.model_validate_json(pq.read_metadata(stream).metadata[_KEY])
            is_newer = receipt.format_version > FORMAT_VERSION
            if check or is_newer or stream.seek(0, io.SEEK_END) <= _SMALL_BYTES:
                stream.seek(0)
                require_intact(stream.read(), location)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (DamagedError, *_UNREADABLE):
        context.store.journal.damaged.add(location)
        return None
    if is_newer:
        raise ConfigError(f"{location} was written by a newer Tahqiq. Upgrade to use this output.")
    return receipt


def load_table(context: StageContext, stage: Stage[Any, Any], receipt: Receipt) -> pa.Table:
    """Reads the rows that `receipt` describes, and never those that another run put there since."""
    location = table_location(context, stage)
    table = read_table(context.store, location)
    stored = Receipt.model_validate_json(table.schema.metadata[_KEY])
    if (stored.digest, stored.roots) != (receipt.digest, receipt.roots):
        raise TransientError(f"Another run replaced {location}. Run again when it has finished.")
    return table


def load_hashes(context: StageContext, stage: Stage[Any, Any]) -> set[str]:
    """Reads only the hashes of the table's items, and of what they were cut from."""
    location = table_location(context, stage)
    try:
        with context.store.open(location) as stream:
            table = pq.ParquetFile(stream).read(["sha256", "origin.sha256"]).flatten()
            return {sha256 for column in table.columns for sha256 in column.to_pylist()}
    except _UNREADABLE as error:
        raise DamagedError(location) from error
