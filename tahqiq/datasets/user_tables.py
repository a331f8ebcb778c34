"""Reads the tables that users hand back: a DataFrame, or a file as pandas saves one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json

from tahqiq.core.errors import BadInputError
from tahqiq.sources.text_tables import COMMENTS, CSV_EXTENSIONS, csv_rows, json_rows
from tahqiq.store import Store, resolve
from tahqiq.store.reading import read_text

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_BYTES = 4 << 30
ID_LIST = ".txt"
EXTENSIONS = (ID_LIST, ".jsonl", ".parquet", *CSV_EXTENSIONS)

Table: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"
Record = Mapping[str, Any]


def is_frame(value: object) -> bool:
    """Tells a DataFrame by its methods, as importing pandas takes half a second."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def title_of(table: Table) -> str:
    return "The frame" if is_frame(table) else resolve(table)


def records_of(table: Table, store: Store) -> Iterator[Record]:
    """Yields the rows, each with an `id`, and with None for whatever stands for a blank."""
    records = _of_frame(table) if is_frame(table) else _of_file(resolve(table), store)
    for number, record in enumerate(records, 1):
        if isinstance(record.get("id"), str | int):
            yield {**record, "id": str(record["id"]).strip()}
        elif any(value is not None for value in record.values()):
            raise BadInputError(f"{title_of(table)} has no `id` in row {number}. Keep that column.")


def chosen_records(table: Table, store: Store) -> Iterator[Record]:
    """Yields what `records_of` does, and also takes a text file with one id on each line."""
    location = "" if is_frame(table) else resolve(table)
    if location.lower().endswith(ID_LIST) and (entry := store.stat(location)):
        lines = map(str.strip, read_text(store, entry, MAX_TABLE_BYTES).splitlines())
        return ({"id": line} for line in lines if line.lower() not in ("", "id"))
    return records_of(table, store)


def _of_frame(frame: Any) -> list[Record]:
    if "id" in frame.index.names and "id" not in frame.columns:
        frame = frame.reset_index()
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _of_file(location: str, store: Store) -> Iterator[Record]:
    if (entry := store.stat(location)) is None:
        raise BadInputError(f"There is no file {location}.")
    if location.lower().endswith(".parquet"):
        try:
            yield from pq.read_table(pa.BufferReader(store.read(location))).to_pylist()
        except pa.ArrowException as error:
            raise BadInputError(f"{location} is not Parquet: {error}") from error
        return
    text = read_text(store, entry, MAX_TABLE_BYTES)
    is_csv = location.lower().endswith(CSV_EXTENSIONS)
    if not is_csv and (whole := _one_document(text)) is not None:
        yield from whole
        return
    rows = csv_rows(location, text, lambda columns: "id" in columns) if is_csv else json_rows(text)
    if rows is None:
        raise BadInputError(f"{location} has no column `id`. Keep it, and the header.")
    for row in rows:
        if not row.fault:
            yield {k: None if is_csv and not cell else cell for k, cell in row.cells.items()}
        elif not row.line.startswith(COMMENTS):
            raise BadInputError(f"{location}, line {row.number}: {row.fault}.")


def _one_document(text: str) -> list[Record] | None:
    """Reads what `to_json` writes without `lines=True`: an array of rows, or else columns."""
    with suppress(ValueError):
        match whole := from_json(text):
            case list() if all(isinstance(row, dict) for row in whole):
                return whole
            case {"id": dict(ids)} if all(isinstance(cells, dict) for cells in whole.values()):
                return [{name: cells.get(key) for name, cells in whole.items()} for key in ids]
    return None
