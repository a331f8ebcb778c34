import random
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob
from tahqiq.store import Store
from tahqiq.store.containers import parquet
from tahqiq.store.containers.parquet import ParquetAudio
from tests.sources.builders import put_parquet

SOUNDS = [random.Random(row).randbytes(50) for row in range(700)]


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet") / "a.parquet"
    rows = [{"audio": {"bytes": data, "path": "a.wav"}} for data in (*SOUNDS, None)]
    put_parquet(path, rows, row_group_size=600, write_page_checksum=True)
    return path


def read(path, rows):
    with closing(ParquetAudio(Store(), str(path))) as audio:
        return [audio.read(Blob(str(path), f"row/{row}")) for row in rows]


@given(rows=st.lists(st.integers(0, len(SOUNDS) - 1), max_size=8))
def test_rows_are_read_in_any_order(shard, rows):
    assert read(shard, rows) == [SOUNDS[row] for row in rows]


@pytest.mark.parametrize("row", [700, 701, -1, "x"])
def test_a_row_with_no_audio_is_named(shard, row):
    with pytest.raises(BadInputError, match=f"no audio at row/{row}"):
        read(shard, [row])


@given(place=st.floats(0, 1, exclude_max=True), near_end=st.booleans())
def test_a_flipped_byte_is_refused_or_harmless(shard, place, near_end):
    data = bytearray(shard.read_bytes())
    data[-1 - int(place * (1200 if near_end else len(data)))] ^= 0xFF
    damaged = shard.with_name("damaged.parquet")
    damaged.write_bytes(data)
    try:
        found = read(damaged, range(len(SOUNDS)))
    except BadInputError:
        return
    assert found == SOUNDS


def test_a_table_without_audio_says_what_it_has(tmp_path):
    put_parquet(tmp_path / "a.parquet", [{"audio": "a.wav", "label": "x"}])
    with pytest.raises(BadInputError, match="It has audio, label"):
        read(tmp_path / "a.parquet", [])


@pytest.mark.parametrize("limit", ["MAX_PARQUET_ROWS", "MAX_ROW_GROUP_BYTES"])
def test_a_shard_past_a_limit_is_refused_from_its_footer(shard, monkeypatch, limit):
    monkeypatch.setattr(parquet, limit, 100)
    with pytest.raises(BadInputError, match="past the limit"):
        read(shard, [])
