import errno
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import dagster as dg
import pytest

from tahqiq.config import load_config, parse_config
from tahqiq.core.errors import TransientError
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.local import LocalBackend
from tahqiq_dagster import definitions
from tahqiq_dagster.assets import history
from tests.end_to_end.harness import TALKS, rows_of, write_clip, write_config, write_reciter
from tests.pipeline.builders import only_dataset, prepare

ROOT = Path(__file__).resolve().parents[2]
PUBLISHING = ["publish", "export", "write_report"]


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

    def register(self):
        history.register(self.instance, Project(load_config(self.folder / "tahqiq.yaml")).survey())

    def schedule(self, name):
        """Carries out one tick, and returns the runs that it led to."""
        before = len(self.instance.get_runs())
        with dg.build_schedule_context(self.instance, **self._context()) as context:
            requests = self.defs.resolve_schedule_def(name).evaluate_tick(context).run_requests
        for request in requests:
            assert self.launch("refresh", run_config=request.run_config).success
        runs = self.instance.get_runs()[::-1][before + 1 :]
        return [run.tags.get(history.PARTITION_TAG, run.job_name) for run in runs]

    def launch(self, job, key=None, tags=None, **options):
        return self.defs.resolve_job_def(job).execute_in_process(
            instance=self.instance, partition_key=key, tags=tags, raise_on_error=False, **options
        )

    def carry_out(self, request):
        selection = {"asset_selection": request.asset_selection}
        return self.launch(request.job_name, request.partition_key, request.tags, **selection)

    def settle(self):
        """Ticks until nothing is asked for, and returns what was."""
        asked = []
        while requests := self.tick().run_requests:
            self.register()
            for request in requests:
                self.carry_out(request)
                asked.append(request.partition_key or request.job_name)
            assert len(asked) < 20, asked
        return asked


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    write_reciter(tmp_path / "audio/A", listed=True)
    with dg.instance_for_test() as instance:
        yield Deployment(tmp_path, instance, monkeypatch)


def test_each_chain_leads_through_its_stages_to_the_manifests(deployment):
    paths = [[*(f"{c.name}/{s.name}" for s in c.stages()), "manifests"] for c in CHAINS]
    paths += [[paths[0][-2], "datasets/default"]]
    paths += [["manifests", a] for a in ("reciters/cspace", "shards/cspace", "exports", "report")]
    specs = deployment.defs.resolve_all_asset_specs()
    edges = {(d.asset_key.to_user_string(), s.key.to_user_string()) for s in specs for d in s.deps}
    assert edges == {pair for path in paths for pair in pairwise(path)}
    assert all(s.description and s.kinds and s.code_version and s.group_name for s in specs)


def test_every_dataset_gets_an_asset_whatever_its_name():
    names = ["a-b", "a_b", "c-d", "قرآن", "حديث"]
    config = parse_config({"sources": [{**TALKS, "name": name} for name in names]})
    job = definitions.build_definitions(config, {"project": None}).resolve_job_def("publish")
    keys = {key.to_user_string() for key in job.asset_layer.executable_asset_keys}
    assert len(keys) == len(names) + 1
    assert {"manifests", "datasets/a_b", "datasets/c-d"} < keys


def test_the_workspace_loads_with_no_config_and_says_how_to_begin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAHQIQ_CONFIG", raising=False)
    command = ["dagster", "definitions", "validate", "-w", ROOT / "workspace.yaml"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    specs = {s.key.to_user_string(): s for s in definitions.defs().resolve_all_asset_specs()}
    assert "tahqiq init" in specs["start_here"].description
    assert "reciters/verified" in specs


def test_the_sensor_follows_every_change_and_only_asks_for_runs(deployment):
    audio, out = deployment.folder / "audio", deployment.folder / "out"
    (added,) = deployment.tick().dynamic_partitions_requests
    assert added.partition_keys == ["studio/A"]
    assert deployment.settle() == ["studio/A", *PUBLISHING]

    write_reciter(audio / "B", ayat=[2])
    deployment.configure(automation={"settle_seconds": 3600})
    assert deployment.tick().skip_message == "Waiting for studio/B."

    # B finishes just after a fan-in that could not have it.
    deployment.configure(allow_incomplete=True)
    (request,) = deployment.tick().run_requests
    deployment.register()
    deployment.launch("publish")
    assert len(rows_of(out)) == 4
    deployment.carry_out(request)
    assert deployment.settle() == PUBLISHING
    assert len(rows_of(out)) == 5

    def tensors():
        return sorted(path.parent.name for path in out.glob("cspace/*/*/index.json"))

    write_clip(audio / "A/112002.wav", seconds=1.2)
    deployment.configure(cspace={"max_gb": 0.2})
    assert {"studio/A", "studio/B"} < set(deployment.settle())
    assert tensors() == ["A", "B"]

    shutil.rmtree(audio / "B")
    deployment.configure(cspace={"max_gb": 0})
    events = deployment.instance.event_log_storage.get_maximum_record_id()
    assert deployment.tick().run_requests
    assert tensors() == ["A", "B"]
    assert deployment.instance.event_log_storage.get_maximum_record_id() == events
    deployment.settle()
    assert tensors() == []


def test_work_that_the_history_lacks_is_recorded_by_runs_that_redo_nothing(deployment):
    project = Project(load_config(deployment.folder / "tahqiq.yaml"))
    prepare(project)
    only_dataset(project).publish()
    files = [*deployment.folder.glob("out/stages/**/*.parquet")]
    files += deployment.folder.glob("out/manifests/default/*.json*")
    written = [file.stat().st_mtime_ns for file in files]
    assert deployment.settle() == ["studio/A", *PUBLISHING]
    assert [file.stat().st_mtime_ns for file in files] == written


def test_a_failed_partition_is_tried_once_and_cannot_be_launched_past_its_failure(deployment):
    (deployment.folder / "tars").mkdir()
    (deployment.folder / "tars/batch_0.tar").write_bytes(b"no tar" * 200)
    deployment.configure(sources=[TALKS])
    key, *after = deployment.settle()
    assert after == ["publish"]

    result = deployment.launch("prepare_shards", key)
    (check,) = result.get_asset_check_evaluations()
    assert (check.check_name, check.passed) == ("is_readable", False)
    assert "batch_0.tar" in check.metadata["problems"].records[0].data["what to do"]
    assert not [event for event in result.all_events if event.is_step_up_for_retry]

    for stage in ("durations", CHAINS[1].stages()[-1].name):
        alone = deployment.launch(
            "prepare_shards", key, asset_selection=[dg.AssetKey(["shards", stage])]
        )
        assert not alone.success
    assert not deployment.launch("publish").success
    assert not (deployment.folder / "out/manifests").exists()

    @dg.asset(ins={"clips": dg.AssetIn(["shards", "verified"])})
    def users_own(clips):
        pass

    theirs = dg.Definitions.merge(definitions.stage_tables(), dg.Definitions(assets=[users_own]))
    job = theirs.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(instance=deployment.instance, raise_on_error=False)
    (failure,) = result.get_step_failure_events()
    assert "batch_0.tar" in str(failure.event_specific_data.error)


def test_dagsters_own_selections_plan_the_checks_and_get_their_results(deployment):
    deployment.register()
    job = deployment.defs.resolve_implicit_global_asset_job_def()

    def checks(*assets, **options):
        selection = [dg.AssetKey.from_user_string(asset) for asset in assets]
        result = job.execute_in_process(
            instance=deployment.instance, asset_selection=selection, **options
        )
        assert len(result.get_asset_materialization_events()) == len(assets)
        return {(c.asset_key.path[-1], c.check_name) for c in result.get_asset_check_evaluations()}

    stages = [f"reciters/{stage.name}" for stage in CHAINS[0].stages()]
    assert ("verified", "items_are_intact") in checks(*stages, partition_key="studio/A")
    assert ("manifests", "nothing_vanishes") in checks("manifests")
    assert len(rows_of(deployment.folder / "out")) == 4
    assert {asset for asset, _ in checks("datasets/default")} == {"default"}


def test_schedules_redo_what_is_stale_and_find_bit_rot(deployment, monkeypatch):
    deployment.configure(automation={"watch": False})
    assert deployment.settle() == []
    assert deployment.schedule("refresh_reciters") == ["studio/A", *PUBLISHING]
    assert deployment.schedule("refresh_reciters") == []

    # Rot changes a file's bytes and none of its dates.
    clip = deployment.folder / "audio/A/112003.wav"
    before, stat = Store().stat(str(clip)), LocalBackend.stat
    write_clip(clip, take=1)
    monkeypatch.setattr(
        LocalBackend, "stat", lambda self, at: before if at == str(clip) else stat(self, at)
    )
    assert deployment.settle() == []
    assert deployment.schedule("rehash_reciters") == ["studio/A", *PUBLISHING]
    intact = dg.AssetCheckKey(dg.AssetKey(["reciters", "verified"]), "items_are_intact")
    assert not deployment.instance.get_latest_asset_check_evaluation_record(
        intact
    ).evaluation.passed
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
    deployment.register()
    result = deployment.launch("prepare_reciters", "studio/A", resources={"project": project})
    assert result.success
    assert [e.step_key for e in result.all_events if e.is_step_up_for_retry] == [
        "reciters__durations"
    ]
