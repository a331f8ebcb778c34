"""The real daemon with its watching sensor off, and the output on S3."""

import time

import dagster as dg

from tahqiq.datasets.published import Dataset
from tahqiq.export.tensors.stored import cspace_folder, read_index
from tahqiq.store import Store
from tests.end_to_end.daemon import serving
from tests.end_to_end.harness import eventually, rows_of, tahqiq, write_clip, write_config

EACH_MINUTE = "* * * * *"
FINISHER = "finish_schedules"
KEYS = ["studio/A", "studio/B"]


def test_schedules_alone_bring_all_up_to_date_with_runs_that_can_be_terminated(
    s3, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    output = f"{s3}/out"

    def configure(**crons):
        automation = {"watch": False, "settle_seconds": 0, "poll_seconds": 3, **crons}
        write_config(tmp_path, output=output, cspace={"max_gb": 1}, automation=automation)

    for name in "AB":
        write_clip(tmp_path / f"audio/{name}/112002.wav", seconds=1.2)
    configure(cron=EACH_MINUTE)
    tahqiq("run", cwd=tmp_path)
    before = rows_of(output)
    (settings,) = tmp_path.glob("state/**/dagster.yaml")
    settings.write_text(settings.read_text().replace("concurrent_runs: 2", "concurrent_runs: 1"))

    with dg.DagsterInstance.from_config(str(settings.parent)) as instance:
        instance.event_log_storage.set_concurrency_slots("gpu", 0)  # A run then waits midway.
    for name in "AB":
        write_clip(tmp_path / f"audio/{name}/112002.wav", take=1, seconds=1.2)
    with serving(tmp_path) as daemon:
        daemon.stop("sensor", "keep_up_to_date")
        terminated_runs_stay_stopped_and_say_how_to_go_on(daemon)
        assert rows_of(output) == before

    with serving(tmp_path) as daemon:
        daemon.settle("No schedule is at work.", FINISHER)
        assert daemon.are_all_green()
        all_that_follows_is_made_from_the_new_files(output, before)
        configure(rehash_cron=EACH_MINUTE)
        a_rehash_reads_each_partition_and_the_manifests(daemon)


def terminated_runs_stay_stopped_and_say_how_to_go_on(daemon):
    (midway,) = eventually(lambda: daemon.open_runs("STARTED"))
    (queued,) = eventually(lambda: daemon.open_runs("QUEUED"))
    daemon.stop("schedule", "refresh_reciters")
    made = dg.DagsterEventType.ASSET_MATERIALIZATION
    eventually(lambda: len(daemon.instance.all_logs(midway.run_id, of_type=made)) >= 3)
    for run in (queued, midway):
        assert run.tags["dagster/schedule_name"] == "refresh_reciters"
        daemon.terminate(run)
    daemon.instance.event_log_storage.set_concurrency_slots("gpu", 1)
    eventually(lambda: not daemon.open_runs("CANCELING"))
    said = daemon.settle("click Re-execute all", FINISHER).skip_reason
    assert all(f"of {key} was terminated" in said for key in KEYS)
    assert sorted(daemon.runs("dagster/schedule_name")) == [(key, "CANCELED") for key in KEYS]


def all_that_follows_is_made_from_the_new_files(output, before):
    for id_, row in rows_of(output).items():
        (clip,) = read_index(Store(), cspace_folder(output, id_.rpartition("/")[0])).clips
        assert clip.audio_sha256 == row["sha256"] != before[id_]["sha256"]
    version = Dataset.open(f"{output}/manifests/default").card.version
    assert version.encode() in Store().read(f"{output}/report/index.html")


def a_rehash_reads_each_partition_and_the_manifests(daemon):
    began = time.time()
    assert daemon.reload() is None
    eventually(lambda: daemon.ticks("rehash_reciters", began))
    daemon.stop("schedule", "rehash_reciters")
    daemon.settle("No schedule is at work.", FINISHER)
    assert daemon.runs("tahqiq/rehash") == [(name, "SUCCESS") for name in (*KEYS, "publish", *KEYS)]
