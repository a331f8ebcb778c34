"""Opens the tables under `stages/` that are of format 1. No other code knows of that format.

A stage's table of format 1 holds whole rows, with absolute paths. Format 2 has such tables too, so
one is read where it lies, and is replaced when its stage next runs. The earliest of them record no
roots and no use of the cache, and have no checksum.
"""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tahqiq.store.locations import join, parent_of
from tahqiq.store.roots import Relocation, Roots, placeholders
from tahqiq.store.store import Store
from tahqiq.store.tables import UNREADABLE, is_intact, write_table


def receipt(stored: dict[str, Any]) -> dict[str, Any]:
    """Brings a stage's receipt to format 2."""
    if stored["format_version"] != 1:
        return stored
    migrated = {**stored, "format_version": 2}
    if not stored.get("roots"):  # Its paths could never follow a move, so its stage is due.
        migrated["signature"] = ""
    if stored.get("uses_cache") is None:  # With no list beside it, `gc` spares all older entries.
        migrated["uses_cache"] = True
    return migrated


def predates_checksums(metadata: dict[bytes, bytes]) -> bool:
    """Tells whether a stage's table, given its Parquet metadata, was written with no checksum."""
    return b"checksum" not in metadata and json.loads(metadata[b"tahqiq"])["format_version"] == 1


def stage_rows(table: pa.Table, stored_receipt: bytes) -> pa.Table:
    """Clears `evidence.check` where it is `scores`, a kind of evidence that format 2 lacks."""
    if json.loads(stored_receipt)["format_version"] != 1 or "evidence" not in table.column_names:
        return table
    evidence = table["evidence"].combine_chunks()
    fields = {field.name: evidence.field(field.name) for field in evidence.type}
    fields["check"] = pc.if_else(pc.equal(fields["check"], "scores"), None, fields["check"])
    cleared = pa.StructArray.from_arrays([*fields.values()], [*fields], mask=evidence.is_null())
    return table.set_column(table.column_names.index("evidence"), "evidence", cleared)


def hashes(store: Store, location: str, source: str, roots: Roots) -> pa.Table | None:
    """Turns a partition's `hashes-v1.parquet`, if it has a whole one, into the table at `location`.

    It has no digests of a Parquet shard's rows. Those in `verified` cannot stand in for them, as
    nothing shows that they are of the shard that was hashed last.
    """
    old = join(parent_of(location), "hashes-v1.parquet")
    if not store.stat(old) or (table := _unless_damaged(store.read(old))) is None:
        return None
    root = (table.schema.metadata or {}).get(b"root", b"").decode()
    written = {**roots, source: root or roots[source]}
    paths = Relocation(written, placeholders(roots)).field("path", table["path"].to_pylist())
    table = table.set_column(0, "path", pa.array(paths, pa.string())).replace_schema_metadata()
    write_table(store, location, table)
    store.delete(old)
    return table


def _unless_damaged(data: bytes) -> pa.Table | None:
    with suppress(*UNREADABLE):
        file = pq.ParquetFile(pa.BufferReader(data))
        if is_intact(data) or b"checksum" not in file.metadata.metadata:
            return file.read()
    return None
