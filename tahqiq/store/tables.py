"""Stores Parquet tables whose schema is a dataclass with slots, so that each is declared once."""

import dataclasses
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import accumulate, chain, count, islice
from operator import attrgetter
from types import GenericAlias, NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tahqiq.store.roots import UNMOVED, Relocation
from tahqiq.store.store import Store

Record = TypeVar("Record")
Columns = dict[str, list[Any]]
"""They hold the values of some records, field by field."""

UNREADABLE = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)
"""Reading a damaged Parquet file may raise any of these."""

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


def field_names(record: type) -> list[str]:
    return list(_hints(record))


def to_table(record: type, rows: Iterable[object], relocation: Relocation = UNMOVED) -> pa.Table:
    return pa.table(_field_arrays(record, list(rows), relocation), schema=schema_of(record))


def to_cells(
    record: type, name: str, cells: Sequence[tuple[Any] | None], relocation: Relocation
) -> pa.Array:
    """Encodes a column in which each cell is None, or a tuple of one value of the field."""
    return _array(_cell_hint(record, name), name, cells, relocation)


def from_cells(
    record: type, name: str, column: pa.ChunkedArray, relocation: Relocation
) -> list[tuple[Any] | None]:
    return _values(_cell_hint(record, name), name, column, relocation)


def _cell_hint(record: type, name: str) -> GenericAlias:
    return GenericAlias(tuple, (_hints(record)[name], ...))


def _field_arrays(record: type, rows: Sequence[object], relocation: Relocation) -> list[pa.Array]:
    return [
        _array(hint, name, list(map(attrgetter(name), rows)), relocation)
        for name, hint in _hints(record).items()
    ]


def _array(hint: Any, name: str, values: Sequence[Any], relocation: Relocation) -> pa.Array:
    kind = _arrow_type(hint)
    if not pa.types.is_nested(kind):
        return pa.array(relocation.field(name, values), kind)
    present = [value for value in values if value is not None]
    if pa.types.is_list(kind):
        offsets = pa.array(accumulate(map(len, present), initial=0), pa.int32())
        members = list(chain.from_iterable(present))
        member_array = _array(_without_none(get_args(hint)[0]), name, members, relocation)
        array = pa.ListArray.from_arrays(offsets, member_array)
    else:
        array = pa.StructArray.from_arrays(_field_arrays(hint, present, relocation), fields=[*kind])
    if len(present) == len(values):
        return array
    places = count()
    return array.take(pa.array([None if v is None else next(places) for v in values], pa.int32()))


def from_table(
    record: type[Record], table: pa.Table, relocation: Relocation = UNMOVED
) -> list[Record]:
    return to_records(record, to_columns(record, table, field_names(record), relocation))


def to_columns(
    record: type, table: pa.Table, names: Collection[str], relocation: Relocation
) -> Columns:
    """Decodes some fields. One that the table lacks takes its default."""
    columns, stored = {}, table.column_names
    for field in (field for field in dataclasses.fields(record) if field.name in names):
        name = field.name
        if name in stored:
            columns[name] = _values(_hints(record)[name], name, table[name], relocation)
        elif field.default is not dataclasses.MISSING:
            columns[name] = [field.default] * len(table)
        elif field.default_factory is not dataclasses.MISSING:
            columns[name] = [field.default_factory() for _ in range(len(table))]
        else:
            raise ValueError(f"The table lacks the column {name} of {record.__name__}")
    return columns


def _values(hint: Any, name: str, array: pa.ChunkedArray, relocation: Relocation) -> list[Any]:
    if array.null_count == len(array):
        return [None] * len(array)
    if array.null_count:
        present = iter(_values(hint, name, array.drop_null(), relocation))
        return [next(present) if is_valid else None for is_valid in array.is_valid().to_pylist()]
    if get_origin(hint) is tuple:
        member_hint, lengths = _without_none(get_args(hint)[0]), pc.list_value_length(array)
        members = iter(_values(member_hint, name, pc.list_flatten(array), relocation))
        return [tuple(islice(members, length)) for length in lengths.to_pylist()]
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        return from_table(hint, pa.Table.from_struct_array(array), relocation)
    values = relocation.field(name, array.to_pylist())
    return list(map(cache(hint), values) if issubclass(hint, Enum) else values)


def to_records(record: type[Record], columns: Columns) -> list[Record]:
    """Builds the records one column at a time, without calling their class.

    Calling it for each row makes a table of clips take 2.4 times as long to read, and pydantic
    2.7 times, which adds 5 to 7 s to publishing 600,000 clips. `benchmarks.splits` shows this.
    """
    rows = [object.__new__(record) for _ in next(iter(columns.values()))]
    for name, values in columns.items():
        deque(map(getattr(record, name).__set__, rows, values), maxlen=0)  # a loop that runs in C
    return rows


def write_table(
    store: Store, location: str, table: pa.Table, metadata: Mapping[bytes, str] | None = None
) -> None:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(
            {**(metadata or {}), b"checksum": _SEAL + b"0" * _SEAL_DIGITS}
        )
    data = bytearray(sink.getvalue())
    start = data.rindex(_SEAL) + len(_SEAL)
    data[start : start + _SEAL_DIGITS] = _checksum(data, start)
    store.write(location, bytes(data))


def read_table(store: Store, location: str) -> pa.Table | None:
    """Returns None if the file is missing, or is damaged, which it notes in the journal."""
    with suppress(FileNotFoundError):
        if is_intact(data := store.read(location)):
            return pq.ParquetFile(pa.BufferReader(data)).read()
        store.journal.damaged.add(location)
    return None


def is_intact(data: bytes) -> bool:
    """Compares a table with its checksum."""
    start = data.rfind(_SEAL) + len(_SEAL)
    return start >= len(_SEAL) and data[start : start + _SEAL_DIGITS] == _checksum(data, start)


def _checksum(data: bytes | bytearray, start: int) -> bytes:
    view = memoryview(data)
    return b"%08x" % zlib.crc32(view[start + _SEAL_DIGITS :], zlib.crc32(view[:start]))
