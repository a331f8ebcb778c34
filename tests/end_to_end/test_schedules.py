"""The real daemon with its sensor off, and the output on S3."""

import pytest

from tahqiq.datasets.published import Dataset
from tahqiq.export.tensors.stored import cspace_folder, read_index
from tahqiq.store import Store
from tests.end_to_end.daemon import serving
from tests.end_to_end.harness import (
    eventually,
    rows_of,
    tahqiq,
    write_clip,
    write_config,
)

EACH_MINUTE = "* * * * *"


@pytest.mark.slow
def test_schedules_alone_redo_publish_encode_and_report(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    output, store = f"{s3}/out", Store()
    for name in "ABC":
        write_clip(tmp_path / f"audio/{name}/112002.wav", seconds=1.2)
    automation = {"settle_seconds": 0, "cron": EACH_MINUTE, "rehash_cron": EACH_MINUTE}
    write_config(tmp_path, output=output, cspace={"max_gb": 1}, automation=automation)
    tahqiq("run", cwd=tmp_path)
    before = rows_of(output)

    with serving(tmp_path) as daemon:
        daemon.stop("sensor", "keep_up_to_date")
        daemon.stop("schedule", "rehash_reciters")
        daemon.stop("schedule", "refresh_reciters")

        def by_schedule(name):
            """The runs that one tick of the schedule leads to."""
            scheduled, launched = len(daemon.runs("dagster/schedule_name")), len(daemon.runs())
            daemon.start_schedule(name)
            eventually(lambda: daemon.runs("dagster/schedule_name")[scheduled:])
            daemon.stop("schedule", name)
            assert daemon.runs("dagster/schedule_name")[scheduled:] == [("refresh", "SUCCESS")]
            assert {status for _, status in daemon.runs()} == {"SUCCESS"}
            return [name for name, _ in daemon.runs()[launched:]]

        changed = ["studio/A", "studio/B"]
        for name in "AB":
            write_clip(tmp_path / f"audio/{name}/112002.wav", take=1, seconds=1.2)
        asked = by_schedule("refresh_reciters")
        assert asked == [*changed, "publish", *changed, "export", "write_report"]
        after = rows_of(output)
        assert [id_ for id_ in sorted(after) if after[id_] != before[id_]] == [
            f"{key}/112002" for key in changed
        ]
        for id_, row in after.items():
            (clip,) = read_index(store, cspace_folder(output, id_.rpartition("/")[0])).clips
            assert clip.audio_sha256 == row["sha256"]
        version = Dataset.open(f"{output}/manifests/default").card.version
        assert version.encode() in store.read(f"{output}/report/index.html")

        assert by_schedule("rehash_reciters") == [*changed, "studio/C"] * 2
        assert len(daemon.runs("tahqiq/rehash")) >= 6
        assert not daemon.runs("dagster/sensor_name")
