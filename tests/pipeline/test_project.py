import hashlib
import json
import os
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from tahqiq.config import load_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError, StaleError, TahqiqError
from tahqiq.core.items import Blob
from tahqiq.core.results import Result
from tahqiq.pipeline import receipts
from tahqiq.pipeline.manifests import IS_COMPLETE
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import Status
from tahqiq.pipeline.trail import trail_of
from tahqiq.stages.stage import Stage
from tests.builders import make_config
from tests.end_to_end.harness import rows_of, write_clip, write_config, write_reciter
from tests.pipeline.builders import only_dataset, prepare
from tests.sources.builders import put_parquet


def no_listener():
    pytest.fail("a model was asked for")


def open_project(folder, **settings):
    return Project(load_config(write_config(folder, **settings)), listener=no_listener)


def next_stages(project):
    return {state.partition.name: state.next_stage for state in project.survey()}


@pytest.fixture
def folder(tmp_path):
    for name in "AB":
        write_reciter(tmp_path / "audio" / name)
    prepare(open_project(tmp_path))
    return tmp_path


@given(st.text(min_size=1).filter(lambda name: "//" not in name and name.strip("/") == name))
def test_a_key_is_safe_and_leads_back_to_its_name(name):
    config = make_config("/corpus")
    key = Partition(config.sources[0], name).key
    assert Partition.from_key(config, key).name == name
    assert not any(bad in key for bad in (",", "|", "..", "/.", " ", "\n"))


def test_a_replaced_file_makes_its_partition_stale_and_is_alone_decoded(folder):
    assert next_stages(open_project(folder)) == {"A": None, "B": None}
    cached = set((folder / "out/cache").rglob("*.json"))
    write_clip(folder / "audio/A/112002.wav", take=1)
    assert next_stages(open_project(folder)) == {"A": "files", "B": None}
    prepare(open_project(folder))
    assert len(set((folder / "out/cache").rglob("*.json")) - cached) == 1


def test_a_replacement_that_keeps_size_and_date_is_noticed(folder):
    clip = folder / "audio/A/112002.wav"
    before = clip.stat()
    write_clip(clip, take=1)
    os.utime(clip, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert next_stages(open_project(folder))["A"] == "files"


def test_a_touched_file_redoes_nothing_past_verifying(folder):
    (folder / "audio/A/112002.wav").touch()
    project = open_project(folder)
    for stage in ("files", "verified"):
        project.run_stage(project.partitions()[0], stage)
    assert next_stages(project) == {"A": None, "B": None}


def test_a_renamed_reciter_is_not_decoded_again(folder):
    cached = {path: path.stat().st_mtime_ns for path in (folder / "out/cache").rglob("*.json")}
    (folder / "audio/A").rename(folder / "audio/C")
    prepare(open_project(folder))
    assert {p: p.stat().st_mtime_ns for p in (folder / "out/cache").rglob("*.json")} == cached


def test_a_changed_limit_judges_again_and_a_changed_split_only_publishes(folder):
    only_dataset(open_project(folder)).publish()
    assert set(next_stages(open_project(folder, clips={"max_duration": 2})).values()) <= {
        "formulas",
        "transcripts",
        "labels",
    }
    resplit = open_project(folder, split={"seed": 1})
    assert next_stages(resplit) == {"A": None, "B": None}
    assert not only_dataset(resplit).artifact.is_current()
    assert only_dataset(open_project(folder)).artifact.is_current()


def test_an_outdated_partition_is_waited_for_even_where_failed_ones_are_not(folder):
    write_reciter(folder / "audio/New")
    assert only_dataset(open_project(folder, allow_incomplete=True)).can_publish
    write_clip(folder / "audio/A/112002.wav", take=1)
    assert not only_dataset(open_project(folder, allow_incomplete=True)).can_publish


def test_a_copied_output_is_checked_where_it_now_lies(folder):
    only_dataset(open_project(folder)).publish()
    shutil.copytree(folder / "out", folder / "copy")
    assert not only_dataset(open_project(folder, output="copy")).artifact.is_current()


def test_a_damaged_table_is_made_again(folder):
    table = folder / "out/stages/studio/A/durations.parquet"
    table.write_bytes(table.read_bytes()[:100])
    assert next_stages(open_project(folder))["A"] == "durations"


def test_a_stage_runs_on_one_blas_thread_and_gives_the_others_back(folder, monkeypatch):
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    def run(context, rows):
        seen.append(threads())
        return Result(rows)

    project, seen = open_project(folder), []
    partition = project.survey()[0].partition
    stage = Stage(name="own", description="", record=Clip, run=run, settings=lambda context: None)
    stages = (*project.stages(partition), stage)
    monkeypatch.setattr(project, "stages", lambda _: stages)
    with threadpool_limits(2, "blas"):
        project.run_stage(partition, "own")
        assert (seen, threads()) == ([1], 2)


def test_a_table_of_a_newer_release_is_refused(folder, monkeypatch):
    monkeypatch.setattr(receipts, "FORMAT_VERSION", 0)
    with pytest.raises(ConfigError, match="newer Tahqiq"):
        open_project(folder).survey()


def test_a_damaged_copy_of_a_manifest_is_mended(folder):
    only_dataset(open_project(folder)).publish()
    copy = folder / "out/manifests/default/train.jsonl"
    whole = copy.read_bytes()
    copy.write_bytes(b"")
    dataset = only_dataset(open_project(folder))
    assert not dataset.artifact.is_current()
    dataset.publish()
    assert copy.read_bytes() == whole


def with_stage_before_review(project, change):
    """Each partition gets a `cuts` stage that gives `change(rows)`."""
    cuts = Stage(name="cuts", description="", record=Clip, run=lambda _, rows: Result(change(rows)))
    stages = project.stages
    project.stages = lambda partition: [*stages(partition)[:-2], cuts, stages(partition)[-1]]
    return project


def halves(clip):
    return [
        replace(
            clip,
            id=f"{clip.id}/{half}",
            blob=Blob(f"/cuts/{clip.id}/{half}.flac"),
            sha256=digest_of(clip.id, half),
            sound=replace(clip.sound, fingerprint=b""),
            origin=clip.stretch(1.5 * half, 1.5 * half + 1.5),
        )
        for half in range(2)
    ]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda rows: rows[1:], id="lost"),
        pytest.param(lambda rows: [rows[0], *rows], id="doubled"),
        pytest.param(lambda rows: [*halves(rows[0]), *rows], id="kept beside its pieces"),
        pytest.param(lambda rows: [*halves(rows[0])[:1] * 2, *rows[1:]], id="one id for two"),
        pytest.param(lambda rows: [*halves(halves(rows[0])[0]), *rows], id="unknown origin"),
        pytest.param(lambda rows: [replace(rows[0], id=f"{rows[0].id}/0"), *rows], id="no origin"),
    ],
)
def test_a_stage_that_loses_or_invents_an_item_fails(folder, change):
    project = with_stage_before_review(open_project(folder), change)
    with pytest.raises(TahqiqError, match="lost or invented 1 items, such as studio/A/112001"):
        project.run_stage(project.partitions()[0], "cuts")


def test_one_piece_may_keep_the_id_of_its_origin(folder):
    def cut(rows):
        first, second = halves(rows[0])
        return [replace(first, id=rows[0].id), second, *rows[1:]]

    project = with_stage_before_review(open_project(folder), cut)
    prepare(project)
    assert [state.summary.found for state in project.survey()] == [5, 5]


def decide(folder, sha256, action):
    content = {"format_version": 1, "decisions": [{"sha256": sha256, "action": action}]}
    (folder / "review.json").write_text(json.dumps(content))


def test_a_decision_redoes_only_its_own_partition(folder):
    decide(
        folder, hashlib.sha256((folder / "audio/B/112003.wav").read_bytes()).hexdigest(), "reject"
    )
    project = open_project(folder, review="review.json")
    assert next_stages(project) == {"A": None, "B": "cuts"}
    prepare(project)
    assert project.survey()[1].summary.rejections == {"review": 1}
    assert project.survey()[1].receipts[-3].summary.rejections == {}
    assert next_stages(open_project(folder)) == {"A": None, "B": "cuts"}


def test_a_stage_runs_no_earlier_stage_that_is_due(folder):
    decide(
        folder, hashlib.sha256((folder / "audio/B/112003.wav").read_bytes()).hexdigest(), "reject"
    )
    project = open_project(folder, review="review.json")
    before = next_stages(project)
    with pytest.raises(StaleError, match=f"studio/B is not up to date: run it from {before['B']}"):
        project.run_stage(project.partitions()[1], "reviewed")
    assert next_stages(project) == before


def test_a_damaged_table_falls_due_and_no_later_stage_makes_it(folder):
    table = folder / "out/stages/studio/A/durations.parquet"
    whole = table.read_bytes()
    table.write_bytes(whole[:4] + bytes(64) + whole[68:])
    (folder / "out/stages/studio/A/formulas.parquet").unlink()
    project = open_project(folder)
    with pytest.raises(StaleError, match="run it from durations"):
        project.run_stage(project.partitions()[0], "formulas")
    assert next_stages(project) == {"A": "durations", "B": None}


def test_a_missing_corpus_is_an_error_and_not_an_empty_dataset(folder):
    (folder / "audio").rename(folder / "unmounted")
    with pytest.raises(ConfigError, match="audio does not exist"):
        open_project(folder).survey()


def test_an_id_that_two_shards_hold_has_a_trail_in_each(tmp_path):
    row = {"audio": {"bytes": b"no sound", "path": "112_1_7.wav"}, "label": ""}
    for shard in "ab":
        put_parquet(tmp_path / f"crowd/{shard}.parquet", [row])
    project = open_project(tmp_path, sources=[{"name": "phones", "kind": "crowd", "path": "crowd"}])
    prepare(project)
    only_dataset(project).publish()
    first, second = rows = sorted(rows_of(tmp_path / "out").values(), key=lambda row: row["id"])
    assert second["id"] == f"{first['id']}~2"
    for row in rows:
        trail = trail_of(project, row["id"])
        assert (trail.id, trail.item.blob.path) == (row["id"], row["path"])
    with pytest.raises(ConfigError, match="No item has the id"):
        trail_of(project, f"{first['id']}~3")


class TestAPartitionThatFailsVerification:
    """It was done and published before its label file was damaged."""

    SOURCES = (
        {"name": "studio", "kind": "reciters", "path": "audio"},
        {"name": "phones", "kind": "crowd", "path": "crowd"},
    )

    @pytest.fixture
    def broken(self, folder):
        (folder / "crowd").mkdir()
        labels = folder / "crowd/labels.jsonl"
        labels.write_text('{"file": "gone.wav", "sura": 1, "aya": 2}\n')
        project = open_project(folder, sources=list(self.SOURCES))
        prepare(project)
        only_dataset(project).publish()
        labels.write_bytes(b"\x89PNG\x00\xff\xfe" * 9)
        project = open_project(folder, sources=list(self.SOURCES))
        with pytest.raises(BadInputError, match=r"labels\.jsonl"):
            prepare(project)
        return project

    def test_is_refused_by_every_later_stage(self, broken):
        state = broken.survey()[-1]
        assert (state.status, state.next_stage) == (Status.FAILED, "verified")
        for stage in ("durations", "transcripts", "labels"):
            with pytest.raises(BadInputError, match="failed at verified"):
                broken.run_stage(state.partition, stage)

    def test_leaves_the_last_dataset_in_place(self, broken, folder):
        before = rows_of(folder / "out")
        (verdict,) = only_dataset(broken).publish()
        assert verdict.check == IS_COMPLETE
        assert "labels.jsonl" in verdict.problems[0]
        assert rows_of(folder / "out") == before

    def test_is_left_out_and_named_where_that_is_allowed(self, broken, folder):
        dataset = only_dataset(
            open_project(folder, sources=list(self.SOURCES), allow_incomplete=True)
        )
        dataset.publish()
        assert {row["source"] for row in rows_of(folder / "out").values()} == {"studio"}
        assert dataset.published().card.missing_partitions == [broken.partitions()[-1].key]
