import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import dagster as dg
import pytest

from tahqiq.cli.run import run
from tahqiq.config import load_config, parse_config
from tahqiq.core.errors import TransientError
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.local import LocalBackend
from tahqiq_dagster import definitions
from tahqiq_dagster.assets import automation, history, partitions
from tests.end_to_end.harness import TALKS, rows_of, write_clip, write_config, write_reciter
from tests.pipeline.builders import only_dataset, prepare

ROOT = Path(__file__).resolve().parents[2]
PUBLISHING = ["publish", "write_report"]
STAGES = [stage.name for stage in CHAINS[0].stages()]


class Deployment:
    """The real sensor, schedules and jobs on one instance, with the daemon's part done by hand."""

    def __init__(self, folder, instance, monkeypatch):
        self.folder, self.instance = folder, instance
        monkeypatch.setenv("TAHQIQ_CONFIG", str(folder / "tahqiq.yaml"))
        monkeypatch.setattr(automation, "TICK_SECONDS", None)
        self.configure()
        self.defs = definitions.defs()
        self.repository = self.defs.get_repository_def()

    def configure(self, automation=None, **settings):
        write_config(
            self.folder, automation={"settle_seconds": 0, **(automation or {})}, **settings
        )

    def _context(self):
        return {"repository_def": self.repository, "instance_ref": self.instance.get_ref()}

    def tick(self):
        with dg.build_sensor_context(**self._context()) as context:
            result = self.defs.resolve_sensor_def("keep_up_to_date").evaluate_tick(context)
        for event in result.asset_events:
            self.instance.report_runless_asset_event(event)
        return result

    def project(self):
        return Project(load_config(self.folder / "tahqiq.yaml"))

    def register(self):
        partitions.register(self.instance, self.project())

    def schedule(self, name):
        """Carries out one tick, and returns the partitions that it asked for."""
        with dg.build_schedule_context(**self._context()) as context:
            requests = self.defs.resolve_schedule_def(name).evaluate_tick(context).run_requests
        assert all(self.carry_out(request).success for request in requests)
        assert all(request.tags["dagster/schedule_name"] == name for request in requests)
        return [request.partition_key for request in requests]

    def events(self):
        return self.instance.event_log_storage.get_maximum_record_id() or 0

    def recorded(self, stage, after=0):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(stage.split("/")), after_storage_id=after)
        return self.instance.fetch_materializations(wanted, limit=100).records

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
    paths += [["manifests", "model", "evaluation"]]
    specs = deployment.defs.resolve_all_asset_specs()
    edges = {(d.asset_key.to_user_string(), s.key.to_user_string()) for s in specs for d in s.deps}
    assert edges == {pair for path in paths for pair in pairwise(path)}
    assert all(s.description and s.kinds and s.code_version and s.group_name for s in specs)


def test_every_dataset_gets_an_asset_whatever_its_name():
    names = ["a-b", "a_b", "c-d", "قرآن", "حديث"]
    config = parse_config({"sources": [{**TALKS, "name": name} for name in names]})
    job = definitions.build_definitions(config, None).resolve_job_def("publish")
    keys = {key.to_user_string() for key in job.asset_layer.executable_asset_keys}
    assert len(keys) == len(names) + 1
    assert {"manifests", "datasets/a_b", "datasets/c-d"} < keys


def test_the_workspace_loads_with_no_config_and_says_how_to_begin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAHQIQ_CONFIG", raising=False)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    subprocess.run([Path(sys.executable).with_name("dg"), "check", "defs"], cwd=ROOT, check=True)
    command = ["dagster", "definitions", "validate", "-w", ROOT / "workspace.yaml"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    specs = {s.key.to_user_string(): s for s in definitions.defs().resolve_all_asset_specs()}
    assert "tahqiq init" in specs["start_here"].description
    assert "reciters/verified" in specs


def test_the_sensor_follows_every_change_and_only_asks_for_runs(deployment):
    audio, out = deployment.folder / "audio", deployment.folder / "out"
    assert deployment.settle() == ["studio/A", *PUBLISHING]

    write_reciter(audio / "B", ayat=[2])
    deployment.configure(automation={"settle_seconds": 3600})
    assert deployment.tick().skip_message == "Waiting for studio/B."

    # B finishes just after a fan-in that could not have it.
    deployment.configure(allow_incomplete=True)
    (request,) = deployment.tick().run_requests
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
    events = deployment.events()
    assert deployment.tick().run_requests
    assert tensors() == ["A", "B"]
    assert deployment.events() == events
    deployment.settle()
    assert tensors() == []


def test_work_that_the_history_lacks_is_recorded_with_no_run(deployment):
    prepare(deployment.project())
    only_dataset(deployment.project()).publish()
    assert deployment.settle() == ["write_report"]
    assets = [*(f"reciters/{stage}" for stage in STAGES), "manifests", "datasets/default"]
    assert [[record.run_id for record in deployment.recorded(a)] for a in assets] == [[""]] * len(
        assets
    )
    assert deployment.tick().asset_events == []


def test_dagsters_record_names_every_stage_that_ran_and_no_other(deployment):
    project, clip = deployment.project(), deployment.folder / "audio/A/112002.wav"
    (partition,) = project.partitions()
    tables = {
        stage.name: Path(project.tables(partition).location(stage.name))
        for stage in project.stages(partition)
    }

    def stamps():
        return {name: table.stat().st_mtime_ns for name, table in tables.items() if table.exists()}

    def ran(action=deployment.settle):
        before, events = stamps(), deployment.events()
        action()
        written = [name for name, stamp in stamps().items() if stamp != before.get(name)]
        recorded = [
            name for name in STAGES for _ in deployment.recorded(f"reciters/{name}", events)
        ]
        assert recorded == written
        return written

    assert ran() == STAGES
    clip.touch()
    assert ran() == ["files", "verified"]

    reject(deployment.folder, clip)
    deployment.configure(review="review.json")
    last = [dg.AssetKey(["reciters", "reviewed"])]
    assert (
        ran(lambda: deployment.launch("prepare_reciters", "studio/A", asset_selection=last)) == []
    )
    assert ran(lambda: deployment.launch("publish")) == []
    assert "reviewed" in ran()

    # Publishing finds the damage, and the stage's own step mends it.
    whole = tables["reviewed"].read_bytes()
    tables["reviewed"].write_bytes(whole[:4] + bytes(64) + whole[68:])
    deployment.configure(review="review.json", split={"valid_fraction": 0.5})
    assert ran() == ["reviewed"]
    assert only_dataset(deployment.project()).artifact.is_current()


def reject(folder, *clips):
    hashes = (hashlib.sha256(clip.read_bytes()).hexdigest() for clip in clips)
    decisions = [{"sha256": sha256, "action": "reject"} for sha256 in hashes]
    (folder / "review.json").write_text(json.dumps({"format_version": 1, "decisions": decisions}))


def test_a_run_takes_in_decisions_that_are_made_while_it_goes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    write_reciter(tmp_path / "audio/A")
    clips = sorted(tmp_path.glob("audio/A/*.wav"))
    reject(tmp_path)
    # One is made between two stages, one before publishing, and one before the report.
    moments = ["reciters__reviewed", "manifests", "report"]
    store_event = dg.DagsterInstance.handle_new_event

    def decide(instance, event, **options):
        if event.dagster_event_type == "STEP_START" and [event.step_key] == moments[:1]:
            moments.pop(0)
            reject(tmp_path, *clips[: 3 - len(moments)])
        store_event(instance, event, **options)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", decide)
    assert run(load_config(write_config(tmp_path, review="review.json")))
    reasons = [row.get("reason") for _, row in sorted(rows_of(tmp_path / "out").items())]
    assert reasons == ["review", "review", "review", None]
    said = "".join(capsys.readouterr())
    assert "not published" not in said
    with dg.DagsterInstance.from_config(str(tmp_path / "out/dagster")) as instance:
        assert {run.status.value for run in instance.get_runs()} == {"SUCCESS"}


def test_a_terminated_run_waits_until_something_changes(deployment):
    deployment.settle()
    write_clip(deployment.folder / "audio/A/112002.wav", take=1)
    deployment.configure()
    tags = {"dagster/partition": "studio/A"}  # It was started by hand.
    status = dg.DagsterRunStatus.CANCELED
    stopped = deployment.instance.add_run(
        dg.DagsterRun("prepare_reciters", status=status, tags=tags)
    )
    deployment.project().run_stage(deployment.project().partitions()[0], "files")
    for _ in range(2):
        assert "of studio/A was terminated. To go on, open it" in deployment.tick().skip_message
    (told,) = deployment.instance.all_logs(stopped.run_id)
    assert "click Re-execute all" in told.message

    write_reciter(deployment.folder / "audio/B", ayat=[2])
    assert deployment.settle() == ["studio/A", "studio/B", *PUBLISHING]


def test_a_tick_ends_however_long_the_listing_and_a_later_one_goes_on(deployment, monkeypatch):
    listed, may_list, list_ = [], threading.Event(), LocalBackend.list

    def slowly(backend, folder):
        may_list.wait()
        listed.append(folder)
        return list_(backend, folder)

    monkeypatch.setattr(LocalBackend, "list", slowly)
    monkeypatch.setattr(automation, "TICK_SECONDS", 0)
    try:
        for _ in range(2):
            assert deployment.tick().skip_message == "Still looking through the sources."
    finally:
        may_list.set()
    monkeypatch.setattr(automation, "TICK_SECONDS", None)
    assert [request.partition_key for request in deployment.tick().run_requests] == ["studio/A"]
    assert listed.count(str(deployment.folder / "audio/A")) == 1


def test_keys_are_readable_and_a_history_keeps_those_that_it_has(deployment):
    for name in ("الحُصري (مرتل)", "known before", "a,b 5%"):
        write_reciter(deployment.folder / "audio" / name, ayat=[2])
    deployment.instance.add_dynamic_partitions("reciters", ["studio/known%20before"])
    keys = ["studio/A", "studio/a%2Cb 5%25", "studio/known%20before", "studio/الحُصري (مرتل)"]
    assert deployment.settle() == [*keys, *PUBLISHING]
    assert sorted(deployment.instance.get_dynamic_partitions("reciters")) == keys
    assert (deployment.folder / "out/stages/studio/a%2Cb%205%25").is_dir()


def test_pages_have_only_checks_that_run_and_no_path_that_widens_their_texts(deployment):
    deployment.settle()
    (verified,) = deployment.recorded("reciters/verified")
    shown = verified.asset_materialization.metadata.values()
    assert not [value for value in shown if isinstance(value, dg.PathMetadataValue)]
    graph = deployment.repository.asset_graph
    for check in graph.get(dg.AssetKey("manifests")).check_keys:
        assert deployment.instance.get_latest_asset_check_evaluation_record(check).evaluation.passed


@pytest.mark.parametrize(
    ("cron", "fault"),
    [
        ("60 2 * * *", "the minute in .* is '60'"),
        ("0 25 * * *", "the hour in .* is '25'"),
        ("0 2 * jn *", "the month in .* is 'jn'"),
        ("0 2 * * sum", "the day of the week in .* is 'sum'"),
        ("0 2 31 4 *", "the day of the month in"),
        ("0 2 * *", "must be five cron fields"),
    ],
)
def test_a_mistyped_cron_fails_the_loading_and_names_its_field(tmp_path, monkeypatch, cron, fault):
    monkeypatch.setenv("TAHQIQ_CONFIG", str(write_config(tmp_path, automation={"cron": cron})))
    with pytest.raises(dg.DagsterInvalidDefinitionError, match=f"automation.cron: .*{fault}"):
        definitions.defs()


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
    assert deployment.schedule("refresh_reciters") == ["studio/A"]
    assert deployment.settle() == PUBLISHING
    assert deployment.schedule("refresh_reciters") == []

    # Rot changes a file's bytes and none of its dates.
    clip = deployment.folder / "audio/A/112003.wav"
    before, stat = Store().stat(str(clip)), LocalBackend.stat
    write_clip(clip, take=1)
    monkeypatch.setattr(
        LocalBackend, "stat", lambda self, at: before if at == str(clip) else stat(self, at)
    )
    assert deployment.settle() == []
    assert deployment.schedule("rehash_reciters") == ["studio/A"]
    assert deployment.settle() == PUBLISHING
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
