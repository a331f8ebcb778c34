"""Tahqiq's own files are checked, named when damaged, and made again."""

import json
import os
import sqlite3

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.cli.instance import open_instance
from tahqiq.core.clips import Clip
from tahqiq.core.errors import StaleError
from tahqiq.pipeline import stage_tables
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.planner import Planner, RunHistory
from tahqiq.pipeline.receipts import Receipt
from tahqiq.review.report.page import refresh_report
from tahqiq.store import Store
from tahqiq.store.cache import Cache
from tahqiq.store.tables import read_table, write_table
from tests.end_to_end.harness import manifest_bytes
from tests.pipeline.builders import only_dataset, publish, read_every_clip, scripted, write_recitals


def zero_a_page(file, start=100, size=200):
    with file.open("r+b") as stream:
        stream.seek(min(start, file.stat().st_size // 3))
        stream.write(bytes(size))


def flipped(data, bit):
    place = bit // 8 % len(data)
    return data[:place] + bytes([data[place] ^ 1 << bit % 8]) + data[place + 1 :]


@pytest.fixture
def folder(tmp_path):
    write_recitals(tmp_path / "audio/A")
    publish(scripted(tmp_path))
    return tmp_path


@given(bit=st.integers(0, 20_000))
def test_no_flipped_bit_gives_another_value(tmp_path_factory, bit):
    folder, store = tmp_path_factory.mktemp("bits"), Store()
    table = pa.table({"id": ["a", "b"], "seconds": [1.5, 2.5]}).replace_schema_metadata({"k": "v"})
    write_table(store, location := str(folder / "table.parquet"), table)
    cache = Cache(store, str(folder), "numbers", list[int])
    cache.put("abcd", [1234, 5678])
    for file in filter(os.path.isfile, folder.rglob("*")):
        file.write_bytes(flipped(file.read_bytes(), bit))
    assert cache.get("abcd") is None
    assert read_table(store, location) is None
    assert location in store.journal.damaged


@pytest.mark.parametrize("is_large", [False, True])
def test_a_zeroed_page_in_each_table_is_named_and_made_again(folder, is_large, monkeypatch):
    if is_large:  # A survey then reads only its footer.
        monkeypatch.setattr(stage_tables, "_SMALL_BYTES", 0)
    before = manifest_bytes(folder / "out")
    tables = {file: file.read_bytes() for file in folder.glob("out/stages/studio/A/*.parquet")}
    for table in tables:
        zero_a_page(table)
    (folder / "out/receipts/manifests/default.json").unlink()
    project = scripted(folder)
    publish(project)
    assert manifest_bytes(folder / "out") == before
    assert len(tables) == 10
    for table, whole in tables.items():
        assert "".join(project.progress.lines).count(str(table)) == 1
        assert table.read_bytes() == whole


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda project: refresh_report(DerivedOutputs.of(project)), id="report"),
        pytest.param(lambda project: only_dataset(project).publish(), id="publishing"),
    ],
)
def test_a_reader_leaves_a_damaged_table_to_its_own_stage(folder, monkeypatch, read):
    monkeypatch.setattr(stage_tables, "_SMALL_BYTES", 0)
    tables = {file: file.read_bytes() for file in folder.glob("out/stages/studio/A/*.parquet")}
    zero_a_page(folder / "out/stages/studio/A/durations.parquet")
    project = scripted(folder, split={"seed": 1})
    with pytest.raises(StaleError, match="run it from durations on"):
        read(project)
    assert [state.next_stage for state in project.survey()] == ["durations"]
    project.run_stage(project.partitions()[0], "durations")
    assert [state.next_stage for state in project.survey()] == [None]
    assert {file: file.read_bytes() for file in tables} == tables


def test_a_partition_whose_last_table_was_damaged_is_waited_for(folder, monkeypatch):
    write_recitals(folder / "audio/B", slowness=4)
    publish(scripted(folder))
    monkeypatch.setattr(stage_tables, "_SMALL_BYTES", 0)
    project = scripted(folder, allow_incomplete=True)
    tables = project.tables(project.partitions()[1])
    last = Receipt(stage="reviewed", signature=tables.receipt("reviewed").signature)
    last = tables.save(last, Clip, project.rows(project.survey()[1]))  # Whole, so that it is read.
    zero_a_page(folder / "out/stages/studio/B/reviewed.parquet")
    with pytest.raises(StaleError, match="run it from reviewed on"):
        tables.columns(Clip, [last], ["id"])
    assert not only_dataset(project).can_publish


@pytest.mark.parametrize(
    "pattern",
    ["cache/*/sounds/*/*", "cache/*/frames/*/*", "cuts/*/*/*", "manifests/*/*/*/train.jsonl"],
)
def test_other_damaged_files_are_named_and_made_again(folder, pattern):
    before, file = manifest_bytes(folder / "out"), min((folder / "out").glob(pattern))
    zero_a_page(file)
    if pattern.startswith("cache"):
        for table in folder.glob("out/stages/studio/A/*.parquet"):
            table.unlink()
    project = scripted(folder)
    assert len(read_every_clip(publish(project))) == 5
    assert project.progress.lines == [f"Damaged, and so made again: {file}"]
    assert manifest_bytes(folder / "out") == before


def test_a_manifest_that_has_rotted_unseen_is_found_by_a_rehash(folder):
    dataset = only_dataset(project := scripted(folder, cspace={"max_gb": 1}))
    dataset.look_for_rot()
    assert dataset.artifact.is_current()
    zero_a_page(file := min(folder.glob("out/manifests/*/*/*/train.jsonl")))
    dataset.artifact.record([str(file)])  # Rot changes no stamp.
    dataset.look_for_rot()
    assert [task.job for task in Planner(project).due(RunHistory())] == ["publish"]
    assert len(read_every_clip(publish(project))) == 5
    assert project.progress.lines == [f"Damaged, and so made again: {file}"]


def test_an_entry_of_the_first_release_has_no_checksum_and_is_read(tmp_path):
    (entry := tmp_path / "cache/v1/texts/ab/cd.json").parent.mkdir(parents=True)
    entry.write_text(json.dumps(["what was heard in a clip"]))
    assert Cache(Store(), str(tmp_path), "texts", str).get("abcd") == "what was heard in a clip"


def test_a_damaged_history_is_set_aside_and_a_sound_one_is_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    config, home = scripted(tmp_path).config, tmp_path / "out/dagster"

    def partitions(*added):
        with open_instance(config, "tahqiq.yaml") as instance:
            instance.add_dynamic_partitions("reciters", added)
            assert instance.get_runs() == []
            return instance.get_dynamic_partitions("reciters")

    assert partitions("studio/A") == partitions() == ["studio/A"]
    with sqlite3.connect(runs := home / "history/runs.db") as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    zero_a_page(runs, 4096, 4096)
    zero_a_page(home / "dagster.yaml")
    assert partitions() == []
    said = capsys.readouterr().err
    assert f"made again: {runs}" in said
    assert f"made again: {home}/dagster.yaml" in said
    assert (home / "history.damaged/runs.db").exists()
