"""A table of changes holds only what a stage did to the rows that it was given.

It has a row for each row that came out, and a column for each field that changed in any of them.
A cell is null where the field stayed as it was, and otherwise a list of just the new value, which
may itself be null. Where rows were cut, joined or reordered, one more column says which given row
each of them started from. So a stage that changes nothing has a table with no columns.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Self

import pyarrow as pa

from tahqiq.core.items import Item
from tahqiq.store.roots import Relocation
from tahqiq.store.tables import Columns, from_cells, to_cells, to_columns

GIVEN_ROW = "_given_row"


def changes_between(
    record: type, given: Sequence[Item], made: Sequence[Item], relocation: Relocation
) -> pa.Table:
    """Returns the table that turns `given` into `made`."""
    starts = _starting_rows(given, made)
    columns = {} if starts == [*range(len(given))] else {GIVEN_ROW: pa.array(starts, pa.int32())}
    before = [given[start] for start in starts]
    for name in (field.name for field in fields(record)):
        pairs = zip(map(attrgetter(name), before), map(attrgetter(name), made), strict=True)
        cells = [None if new is old or new == old else (new,) for old, new in pairs]
        if any(cells):
            columns[name] = to_cells(record, name, cells, relocation)
    return pa.table(columns)


def _starting_rows(given: Sequence[Item], made: Sequence[Item]) -> list[int]:
    """Finds for each row the given one that is most like it. Any other would only cost space."""
    places = {item.id: place for place, item in enumerate(given)}
    return [
        places.get(item.id, places.get(item.origin.id, 0) if item.origin else 0) for item in made
    ]


@dataclass(frozen=True)
class StoredTable:
    """This is one stage's table as it was read, with its values not yet decoded."""

    table: pa.Table
    is_whole: bool
    relocation: Relocation
    """It leads from the stored paths to the present ones."""

    def apply(self, record: type, given: Columns, names: Collection[str]) -> Columns:
        """Returns these fields of the stage's rows, given those of the stage before it."""
        if self.is_whole:
            return to_columns(record, self.table, names, self.relocation)
        columns = dict(given)
        if (starts := self._starts) is not None:
            columns = {name: [values[at] for at in starts] for name, values in given.items()}
        for name in columns.keys() & self.table.column_names:
            cells = from_cells(record, name, self.table[name], self.relocation)
            pairs = zip(cells, columns[name], strict=True)
            columns[name] = [cell[0] if cell else old for cell, old in pairs]
        return columns

    def take(self, places: list[int]) -> tuple[Self, list[int]]:
        """Returns the table of just these rows, and the places of the given rows that they need."""
        taken = replace(self, table=self.table.take(pa.array(places, pa.int32())))
        if (starts := taken._starts) is None:
            return taken, places
        return replace(taken, table=taken.table.drop_columns(GIVEN_ROW)), starts

    @property
    def _starts(self) -> list[int] | None:
        has_moved_rows = GIVEN_ROW in self.table.column_names
        return self.table[GIVEN_ROW].to_pylist() if has_moved_rows else None


def combine(record: type, tables: Sequence[StoredTable], names: Collection[str]) -> Columns:
    """Returns some fields of the rows that a whole table and the changes after it give."""
    columns: dict[str, list[Any]] = {}
    for table in tables:
        columns = table.apply(record, columns, names)
    return columns


def narrowed(tables: Sequence[StoredTable], places: list[int]) -> list[StoredTable]:
    """Returns tables that give only the rows at these places, so that no other is decoded."""
    taken = []
    for table in reversed(tables):
        own, places = table.take(places)
        taken.append(own)
    return taken[::-1]
