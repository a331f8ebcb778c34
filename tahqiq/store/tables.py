"""Parquet tables whose schema is a dataclass, so that each table is declared once."""

import dataclasses
from collections.abc import Iterable
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from tahqiq.store.store import Store

Row = TypeVar("Row")

_BATCH_ROWS = 256
"""Few enough that their dicts stay in the processor's cache on the way to being records."""

_SCALARS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
}


@cache
def schema_of(record: type) -> pa.Schema:
    """Fields may be scalars, string enums, `tuple[X, ...]`, dataclasses, or any of them or None."""
    hints = get_type_hints(record)
    return pa.schema((f.name, _arrow_type(hints[f.name])) for f in dataclasses.fields(record))


def _arrow_type(hint: Any) -> pa.DataType:
    if get_origin(hint) in (Union, UnionType):
        (present,) = (option for option in get_args(hint) if option is not NoneType)
        return _arrow_type(present)
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(get_args(hint)[0]))
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        return pa.struct(schema_of(hint))
    return _SCALARS[str if issubclass(hint, str) else hint]


@cache
def _adapter(record: type) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[record])  # type: ignore[valid-type]


def to_table(record: type, rows: Iterable[object]) -> pa.Table:
    kind: type = record  # mypy does not see that a generic class can key a cache
    return pa.Table.from_pylist(_adapter(kind).dump_python(list(rows)), schema_of(kind))


def from_table(record: type[Row], table: pa.Table) -> list[Row]:
    """A column that the table lacks takes its field's default, so older tables still open."""
    kind: type = record
    validate = _adapter(kind).validate_python
    return [row for batch in table.to_batches(_BATCH_ROWS) for row in validate(batch.to_pylist())]


def write_table(store: Store, location: str, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    store.write(location, sink.getvalue().to_pybytes())


def read_table(store: Store, location: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(store.read(location))).read()
