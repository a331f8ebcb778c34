"""Records come back from a Parquet table as they went in."""

from dataclasses import dataclass, field

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.items import Split
from tahqiq.store import Store
from tahqiq.store.tables import from_table, read_table, to_table, write_table


@dataclass(frozen=True, slots=True)
class Inner:
    split: Split
    data: bytes | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Outer:
    name: str
    inner: Inner | None = None
    inners: tuple[Inner, ...] = ()
    numbers: tuple[float, ...] | None = None
    is_set: bool = True
    made: Inner = field(default_factory=lambda: Inner(Split.VALID))


INNERS = st.builds(Inner, st.sampled_from(Split), st.none() | st.binary(max_size=3))
OUTERS = st.builds(
    Outer,
    name=st.text(st.characters(codec="utf-8"), max_size=3),
    inner=st.none() | INNERS,
    inners=st.lists(INNERS, max_size=3).map(tuple),
    numbers=st.none() | st.lists(st.floats(allow_nan=False), max_size=3).map(tuple),
    is_set=st.booleans(),
)


@given(st.lists(OUTERS, max_size=6), st.integers(0, 6))
def test_any_rows_come_back_from_any_part_of_a_table(tmp_path_factory, rows, start):
    location = str(tmp_path_factory.getbasetemp() / "rows.parquet")
    write_table(Store(), location, to_table(Outer, rows))
    table = read_table(Store(), location)
    # A string equals its enum, so `==` would miss a lost one.
    assert repr(from_table(Outer, table)) == repr(rows)
    assert from_table(Outer, pa.concat_tables([table, table]).slice(start)) == (rows * 2)[start:]


def test_a_missing_column_takes_its_default_and_an_unknown_one_is_passed_over():
    table = pa.Table.from_pylist([{"name": "a", "inner": {"split": "test", "new": 1}, "new": 2}])
    assert from_table(Outer, table) == [Outer(name="a", inner=Inner(Split.TEST))]
    with pytest.raises(ValueError, match="lacks the column name"):
        from_table(Outer, table.drop_columns("name"))


def test_an_older_table_may_lack_fields_at_any_depth():
    rows = [{"name": "a", "inners": [{"split": "test"}], "inner": None}]
    (row,) = from_table(Outer, pa.Table.from_pylist(rows))
    assert (row.inners, row.inner, row.made) == ((Inner(Split.TEST),), None, Inner(Split.VALID))
