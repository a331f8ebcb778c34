"""Opens the tables under `stages/` that are of format 1. No other code knows of that format.

A stage's table of format 1 holds whole rows, with absolute paths. Format 2 has such tables too, so
one is read where it lies, and is replaced when its stage next runs. The earliest of them record no
roots and no use of the cache, and have no checksum.
"""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tahqiq.store.backend import Entry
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
    """Turns a partition's `hashes-v1.parquet`, if it has one, into the table at `location`."""
    old = store.stat(join(parent_of(location), "hashes-v1.parquet"))
    if old is None or (table := _whole(store, old)) is None:
        return None
    root = (table.schema.metadata or {}).get(b"root", b"").decode()
    written = {**roots, source: root or roots[source]}
    paths = Relocation(written, placeholders(roots)).field("path", table["path"].to_pylist())
    table = table.set_column(0, "path", pa.array(paths, pa.string())).replace_schema_metadata()
    if rows := _row_digests(store, old, roots):
        table = table.append_column("rows", pa.array([rows.get(path, []) for path in paths]))
    write_table(store, location, table)
    store.delete(old.path)
    return table


def _row_digests(store: Store, hashed: Entry, roots: Roots) -> dict[str, list[dict[str, Any]]]:
    """Returns by path the digests of a Parquet shard's rows, which format 1 has only in `verified`.

    If that table is the older of the two, it may be of a shard that has since been replaced.
    """
    verified = store.stat(join(parent_of(hashed.path), "verified.parquet"))
    if verified is None or verified.modified < hashed.modified:
        return {}
    if (table := _whole(store, verified)) is None:
        return {}
    stored = json.loads((table.schema.metadata or {}).get(b"tahqiq", "{}"))
    if stored.get("format_version") != 1:
        return {}
    relative = Relocation(stored.get("roots") or roots, placeholders(roots)).path
    digests = defaultdict(list)
    for blob, sha256 in zip(table["blob"].to_pylist(), table["sha256"].to_pylist(), strict=True):
        if blob["offset"] is None and (blob["member"] or "").startswith("row/"):
            digests[relative(blob["path"])].append({"sha256": sha256, "size": blob["size"]})
    return digests


def _whole(store: Store, entry: Entry) -> pa.Table | None:
    """Reads a table, unless it is damaged."""
    data = store.read(entry.path)
    with suppress(*UNREADABLE):
        file = pq.ParquetFile(pa.BufferReader(data))
        if is_intact(data) or b"checksum" not in file.metadata.metadata:
            return file.read()
    return None
