"""Stores stage tables, each with a receipt that says what it was made from.

The receipt lies in the Parquet file's own metadata, so no kill can part the two.
"""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from tahqiq.core.errors import BadInputError, ConfigError, TransientError
from tahqiq.pipeline.summary import Summary
from tahqiq.stages.stage import Note, Stage, Work
from tahqiq.store import join
from tahqiq.store.tables import from_table, read_table, to_table, write_table

FORMAT_VERSION = 1
_KEY = b"tahqiq"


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


def table_location(work: Work, stage: Stage[Any, Any]) -> str:
    return join(work.folder, f"{stage.name}.parquet")


def save(work: Work, stage: Stage[Any, Any], receipt: Receipt, rows: Sequence[object]) -> None:
    table = to_table(stage.record, rows).replace_schema_metadata({_KEY: receipt.model_dump_json()})
    write_table(work.store, table_location(work, stage), table)


def load_receipt(work: Work, stage: Stage[Any, Any]) -> Receipt | None:
    """Returns None where the table is missing or damaged, as it must then be made."""
    location = table_location(work, stage)
    try:
        with work.store.open(location) as stream:
            receipt = Receipt.model_validate_json(pq.read_metadata(stream).metadata[_KEY])
    except (OSError, ValueError):
        return None
    if receipt.format_version > FORMAT_VERSION:
        raise ConfigError(f"{location} was written by a newer Tahqiq. Upgrade to use this output.")
    return receipt


def load_table(work: Work, stage: Stage[Any, Any], receipt: Receipt) -> pa.Table:
    """Reads the rows that `receipt` describes, and never those that another run put there since."""
    location = table_location(work, stage)
    table = read_table(work.store, location)
    stored = Receipt.model_validate_json(table.schema.metadata[_KEY])
    if stored.digest != receipt.digest:
        raise TransientError(f"Another run replaced {location}. Run again when it has finished.")
    return table


def load_hashes(work: Work, stage: Stage[Any, Any]) -> set[str]:
    """Reads only the hashes of the table's items, and of what they were cut from."""
    location = table_location(work, stage)
    try:
        with work.store.open(location) as stream:
            table = pq.ParquetFile(stream).read(["sha256", "origin.sha256"]).flatten()
            return {sha256 for column in table.columns for sha256 in column.to_pylist()}
    except pa.ArrowInvalid as error:
        raise BadInputError(f"{location} is damaged. Delete it, and run again.") from error


def load_rows(work: Work, stage: Stage[Any, Any], receipt: Receipt) -> list[Any]:
    return from_table(stage.record, load_table(work, stage, receipt))
