import errno
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import dagster as dg
import pytest

from tahqiq.config import load_config
from tahqiq.core.errors import TransientError
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.local import LocalBackend
from tahqiq_dagster import definitions
from tahqiq_dagster.assets import history
from tests.end_to_end.harness import rows_of, write_clip, write_config, write_reciter

ROOT = Path(__file__).resolve().parents[2]

GRAPH = """
reciters/files > reciters/verified > reciters/durations > reciters/formulas
reciters/formulas > reciters/transcripts > reciters/labels > reciters/reviewed > manifests
shards/files > shards/verified > shards/durations > shards/transcripts > shards/labels
shards/labels > shards/reviewed > manifests
releases/files > releases/verified > releases/episodes > manifests
robot_shards/files > robot_shards/verified > robot_shards/windows > manifests
manifests > reciters/cspace
manifests > shards/cspace
manifests > exports
manifests > report
"""


class Deployment:
    """The real sensor, schedules and jobs on one instance, with the daemon's part done by hand."""

    def __init__(self, folder, instance, monkeypatch):
        self.folder, self.instance = folder, instance
        monkeypatch.setenv("TAHQIQ_CONFIG", str(folder / "tahqiq.yaml"))
        self.configure()
        self.defs = definitions.defs()
        self.repository = self.defs.get_repository_def()

    def configure(self, automation=None, **settings):
        write_config(
            self.folder, automation={"settle_seconds": 0, **(automation or {})}, **settings
        )

    def _context(self):
        return {"repository_def": self.repository, "resources": self.defs.resources}

    def tick(self):
        with dg.build_sensor_context(
            instance_ref=self.instance.get_ref(), **self._context()
        ) as context:
            return self.defs.resolve_sensor_def("keep_up_to_date").evaluate_tick(context)

    def schedule(self, name):
        with dg.build_schedule_context(self.instance, **self._context()) as context:
            return self.defs.resolve_schedule_def(name).evaluate_tick(context).run_requests

    def launch(self, job, key=None, tags=None, **options):
        return self.defs.resolve_job_def(job).execute_in_process(
            instance=self.instance, partition_key=key, tags=tags, raise_on_error=False, **options
        )

    def settle(self):
        """Ticks until nothing is asked for, and returns what was."""
        asked = []
        while requests := self.tick().run_requests:
            for request in requests:
                self.launch(request.job_name, request.partition_key, request.tags)
                asked.append(request.partition_key or request.job_name)
            assert len(asked) < 20, asked
        return asked


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    write_reciter(tmp_path / "audio/A", listed=True)
    with dg.instance_for_test() as instance:
        yield Deployment(tmp_path, instance, monkeypatch)


def test_the_graph_is_the_documented_one(deployment):
    paths = [line.split(" > ") for line in GRAPH.strip().splitlines()]
    specs = deployment.defs.resolve_all_asset_specs()
    edges = {(d.asset_key.to_user_string(), s.key.to_user_string()) for s in specs for d in s.deps}
    assert edges == {pair for path in paths for pair in pairwise(path)}
    assert all(s.description and s.kinds and s.code_version and s.group_name for s in specs)


def test_the_workspace_loads_with_no_config_and_says_how_to_begin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAHQIQ_CONFIG", raising=False)
    command = ["dagster", "definitions", "validate", "-w", ROOT / "workspace.yaml"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    specs = {s.key.to_user_string(): s for s in definitions.defs().resolve_all_asset_specs()}
    assert "tahqiq init" in specs["start_here"].description
    assert "reciters/labels" in specs


def test_the_sensor_follows_every_change_and_nothing_else(deployment):
    audio, out = deployment.folder / "audio", deployment.folder / "out"
    assert deployment.settle() == ["studio/A", "publish", "write_report"]

    write_reciter(audio / "B")
    deployment.configure(automation={"settle_seconds": 3600})
    assert deployment.tick().skip_message == "Waiting for studio/B."

    # B finishes just after a fan-in that could not have it.
    deployment.configure(allow_incomplete=True)
    (request,) = deployment.tick().run_requests
    deployment.launch("publish")
    assert len(rows_of(out)) == 4
    deployment.launch(request.job_name, request.partition_key, request.tags)
    assert deployment.settle() == ["publish", "write_report"]
    assert len(rows_of(out)) == 8

    deployment.configure(cspace={"max_gb": 0.1})
    encoded = deployment.settle()
    assert encoded
    assert set(encoded) <= {"studio/A", "studio/B"}
    green = deployment.instance.get_materialized_partitions(dg.AssetKey(["reciters", "cspace"]))
    assert green == {"studio/A", "studio/B"}


def test_a_failed_partition_is_tried_once_and_cannot_be_launched_past_its_failure(deployment):
    (deployment.folder / "tars").mkdir()
    (deployment.folder / "tars/batch_0.tar").write_bytes(b"no tar" * 200)
    deployment.configure(sources=[{"name": "talks", "kind": "sample_tars", "path": "tars"}])
    key, *after = deployment.settle()
    assert after == ["publish"]

    result = deployment.launch("prepare_shards", key)
    (check,) = result.get_asset_check_evaluations()
    assert (check.check_name, check.passed) == ("is_readable", False)
    assert "batch_0.tar" in check.metadata["problems"].records[0].data["what to do"]
    assert not [event for event in result.all_events if event.is_step_up_for_retry]

    for stage in ("durations", "labels"):
        alone = deployment.launch(
            "prepare_shards", key, asset_selection=[dg.AssetKey(["shards", stage])]
        )
        assert not alone.success
    assert not deployment.launch("publish").success
    assert not (deployment.folder / "out/manifests").exists()


def test_schedules_redo_what_is_stale_and_find_bit_rot(deployment, monkeypatch):
    deployment.configure(automation={"watch": False})
    assert deployment.settle() == []
    (request,) = deployment.schedule("refresh_reciters")
    deployment.launch("prepare_reciters", request.partition_key, request.tags)
    assert deployment.settle() == ["publish", "write_report"]
    assert deployment.schedule("refresh_reciters") == []

    # Rot changes a file's bytes and none of its dates.
    clip = deployment.folder / "audio/A/112003.wav"
    before, stat = Store().stat(str(clip)), LocalBackend.stat
    write_clip(clip, take=1)
    monkeypatch.setattr(
        LocalBackend, "stat", lambda self, at: before if at == str(clip) else stat(self, at)
    )
    assert deployment.settle() == []
    (request,) = deployment.schedule("rehash_reciters")
    result = deployment.launch("prepare_reciters", request.partition_key, request.tags)
    assert {c.check_name: c.passed for c in result.get_asset_check_evaluations()} == {
        "is_readable": True,
        "items_are_intact": False,
    }
    assert deployment.settle() == ["publish", "write_report"]
    assert rows_of(deployment.folder / "out")["studio/A/112003"]["reason"] == "checksum"


def test_a_full_disk_is_tried_again_a_few_times(deployment, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tahqiq.pipeline.manifests.publish", full)
    assert deployment.settle() == ["studio/A", *["publish"] * history.TRIES_AN_HOUR]
    assert deployment.tick().skip_message == "See the failed runs of publish."


def test_a_passing_fault_is_retried(deployment):
    class Flaky(Store):
        faults = 1

        def write(self, location, data):
            if location.endswith("durations.parquet") and self.faults:
                self.faults -= 1
                raise TransientError("The connection dropped.")
            super().write(location, data)

    project = Project(load_config(deployment.folder / "tahqiq.yaml"), Flaky())
    history.register(deployment.instance, project.survey())
    result = deployment.launch("prepare_reciters", "studio/A", resources={"project": project})
    assert result.success
    assert [e.step_key for e in result.all_events if e.is_step_up_for_retry] == [
        "reciters__durations"
    ]
