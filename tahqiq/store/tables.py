"""Stores Parquet tables whose schema is a dataclass with slots, so that each is declared once."""

import dataclasses
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from tahqiq.core.errors import DamagedError
from tahqiq.store.roots import Relocation
from tahqiq.store.store import Store

Record = TypeVar("Record")

_SEAL = b"tahqiq-crc32:"
"""In a table's metadata it precedes the CRC of all other bytes. Parquet's own omit the footer."""
_SEAL_DIGITS = 8

_SCALARS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
}


@cache
def schema_of(record: type) -> pa.Schema:
    """Maps fields that are scalars, string enums, `tuple[X, ...]` or dataclasses, or optional."""
    return pa.schema((name, _arrow_type(hint)) for name, hint in _hints(record).items())


@cache
def _hints(record: type) -> dict[str, Any]:
    """Returns each field's type where it is not None."""
    hints = get_type_hints(record)
    return {field.name: _without_none(hints[field.name]) for field in dataclasses.fields(record)}


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    return hint


def _arrow_type(hint: Any) -> pa.DataType:
    if get_origin(hint) is tuple:
        return pa.list_(_arrow_type(_without_none(get_args(hint)[0])))
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        return pa.struct(schema_of(hint))
    return _SCALARS[str if issubclass(hint, str) else hint]


@cache
def _adapter(record: type) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[record])  # type: ignore[valid-type]


def to_table(record: type, rows: Iterable[object]) -> pa.Table:
    kind: type = record  # mypy does not see that a generic class can key a cache
    return pa.Table.from_pylist(_adapter(kind).dump_python(list(rows)), schema_of(kind))


def from_table(record: type[Record], table: pa.Table) -> list[Record]:
    """Returns the rows. A missing column takes its field's default, so older tables open."""
    batches = table.to_batches()
    return [row for batch in batches for row in _values(record, batch.to_struct_array())]


def _values(hint: Any, column: pa.Array) -> list[Any]:
    if column.null_count == len(column):
        return [None] * len(column)
    if column.null_count:
        present = iter(_values(hint, column.drop_null()))
        return [next(present) if is_valid else None for is_valid in column.is_valid().to_pylist()]
    if get_origin(hint) is tuple:
        members = iter(_values(_without_none(get_args(hint)[0]), column.flatten()))
        return [tuple(islice(members, length)) for length in column.value_lengths().to_pylist()]
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        return _records(hint, column)
    values: list[Any] = column.to_pylist()
    return list(map(cache(hint), values)) if issubclass(hint, Enum) else values


def _records(record: type, column: pa.StructArray) -> list[Any]:
    """Builds the records one column at a time, without calling their class.

    Calling it for each row makes a table of clips take 2.4 times as long to read, and pydantic
    2.7 times, which adds 5 to 7 s to publishing 600,000 clips. `benchmarks.splits` shows this.
    """
    rows: list[Any] = [object.__new__(record) for _ in range(len(column))]
    for field in dataclasses.fields(record):
        name = field.name
        if column.type.get_field_index(name) >= 0:
            values = _values(_hints(record)[name], column.field(name))
        elif field.default is not dataclasses.MISSING:
            values = [field.default] * len(rows)
        elif field.default_factory is not dataclasses.MISSING:
            values = [field.default_factory() for _ in rows]
        else:
            raise ValueError(f"The table lacks the column {name} of {record.__name__}")
        deque(map(getattr(record, name).__set__, rows, values), maxlen=0)  # a loop that runs in C
    return rows


def relocated(table: pa.Table, relocation: Relocation) -> pa.Table:
    """Rewrites the locations in every string, at any depth."""
    columns = [[_relocated(chunk, relocation) for chunk in c.chunks] for c in table.columns]
    return pa.table([*map(pa.chunked_array, columns, table.schema.types)], schema=table.schema)


def _relocated(array: pa.Array, relocation: Relocation) -> pa.Array:
    if pa.types.is_struct(array.type):
        fields = [_relocated(field, relocation) for field in array.flatten()]
        return pa.StructArray.from_arrays(fields, fields=[*array.type], mask=array.is_null())
    if pa.types.is_list(array.type):
        values = _relocated(array.values, relocation)
        return pa.ListArray.from_arrays(array.offsets, values, array.type, mask=array.is_null())
    if pa.types.is_string(array.type):
        distinct = array.dictionary_encode()
        texts = pa.array(map(relocation.text, distinct.dictionary.to_pylist()), array.type)
        return texts.take(distinct.indices)
    return array


def write_table(store: Store, location: str, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": _SEAL + b"0" * _SEAL_DIGITS})
    data = bytearray(sink.getvalue())
    start = data.rindex(_SEAL) + len(_SEAL)
    data[start : start + _SEAL_DIGITS] = _checksum(data, start)
    store.write(location, bytes(data))


def read_table(store: Store, location: str) -> pa.Table:
    """Raises `DamagedError` if the file is not as it was written, and notes that in the journal."""
    data = store.read(location)
    with suppress(DamagedError, OSError, ValueError, pa.ArrowException):
        require_intact(data, location)
        return pq.ParquetFile(pa.BufferReader(data)).read()
    store.journal.damaged.add(location)
    raise DamagedError(location)


def require_intact(data: bytes, location: str) -> None:
    """Compares a table with its checksum. One of Tahqiq 0.1 has none, and passes."""
    start = data.rfind(_SEAL) + len(_SEAL)
    if start >= len(_SEAL) and data[start : start + _SEAL_DIGITS] != _checksum(data, start):
        raise DamagedError(location)


def _checksum(data: bytes | bytearray, start: int) -> bytes:
    view = memoryview(data)
    return b"%08x" % zlib.crc32(view[start + _SEAL_DIGITS :], zlib.crc32(view[:start]))
