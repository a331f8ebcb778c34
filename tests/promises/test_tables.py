"""Each stage table that a release stored opens with all its values, and its version stays."""

import pyarrow.parquet as pq

from tahqiq.config import load_config
from tahqiq.datasets.diff import diff
from tahqiq.pipeline.garbage import find_garbage
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.store.tables import to_table
from tests.promises.stored import only_with
from tests.promises.surface import narrowed

RETIRED = ("opening", "opening_transcript", "readings", "rivals")
"""No rule reads these scores now. Their stages are made again, from the aligner's frames."""


def without_scores(row):
    if evidence := row.get("evidence"):
        row["evidence"] = {key: evidence[key] for key in evidence if key not in RETIRED}
        if evidence["check"] == "scores":
            row["evidence"]["check"] = None
    return row


def test_every_stage_table_opens_with_all_its_values(stored, in_place):
    project, opened = Project(load_config(in_place)), set()
    for partition in project.partitions():
        tables = project.tables(partition)
        for stage in project.stages(partition):
            path = stored.folder / f"out/stages/{partition.key}/{stage.name}.parquet"
            if path.exists():
                read = tables.rows(stage.record, tables.chain(stage.name))
                rows = [without_scores(row) for row in pq.read_table(path).to_pylist()]
                assert narrowed(to_table(stage.record, read).to_pylist(), rows) == rows, path
                opened.add(path)
    tables = set(stored.folder.glob("out/stages/**/*.parquet"))
    assert {path.name for path in tables - opened} == {"hashes-v1.parquet"}


def test_gc_takes_nothing_before_the_first_run(stored, in_place):
    assert find_garbage(Project(load_config(in_place))).files == []


@only_with("e6a911d")
def test_verifying_again_leaves_the_next_stage_done_and_the_same_rows_keep_their_version(
    stored, in_place
):
    project = Project(load_config(in_place))
    for partition in project.partitions():
        project.run_stage(partition, "verified")
        if partition.source.name == "arms":  # This stage finds the videos in which nothing moves.
            assert project.state(partition).next_stage == "windows"
            project.run_stage(partition, "windows")
        if partition.source.name in ("dojo", "arms"):
            assert project.state(partition).next_stage is None
        else:  # This stage migrates the measurements.
            assert project.state(partition).next_stage == "durations", partition.key
    for dataset in DatasetState.of(project, project.survey()):
        if dataset.name in ("dojo", "arms"):
            before = dataset.published()
            assert not any(outcome.problems for outcome in dataset.publish())
            assert dataset.published().card == before.card
            assert diff(before, dataset.published()).settings == {}


def test_a_partition_that_has_yet_to_be_redone_is_waited_for(stored, in_place):
    """Otherwise a run of one partition would publish the dataset without all the others."""
    project = Project(load_config(in_place))
    assert all(map(project.is_being_redone, project.survey()))
