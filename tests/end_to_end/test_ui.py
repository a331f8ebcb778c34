"""`tahqiq ui` left running: the real daemon, and the pages in a browser."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
from playwright.sync_api import expect

from tests.end_to_end.harness import (
    eventually,
    free_port,
    in_background,
    rows_of,
    tahqiq,
    write_clip,
    write_config,
    write_reciter,
)

WORKSPACE = Path(__file__).resolve().parents[2] / "workspace.yaml"
PATIENCE_MS = 240_000
MARKUP = "<b>**C**"


@pytest.fixture
def ui(tmp_path):
    for name in ("A", "B", MARKUP):
        write_reciter(tmp_path / "audio" / name)
    (tmp_path / "audio" / MARKUP / "112005.wav").write_text("<html>")
    write_config(tmp_path, automation={"poll_seconds": 1, "settle_seconds": 2, "cron": "* * * * *"})
    tahqiq("run", cwd=tmp_path)
    port, log, home = free_port(), tmp_path / "log", tmp_path / "out/dagster"
    with (
        in_background("ui", "--port", port, cwd=tmp_path, log=log) as server,
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):
        eventually(lambda: "The UI is at" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        server.send_signal(signal.SIGHUP)  # under nohup, it outlives its terminal
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", instance=instance, home=home)
    assert server.returncode == 0
    assert "Shutting down Dagster services" in (home / "ui.log").read_text()


def runs(ui, tag):
    found = [run for run in ui.instance.get_runs()[::-1] if tag in run.tags]
    return [(run.tags.get("dagster/partition", run.job_name), run.status.value) for run in found]


def test_backfills_from_the_dialog_and_from_dagsters_command(ui, browser, tmp_path, monkeypatch):
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    page.route(lambda url: not url.startswith(ui.url), lambda route: route.abort())
    page.add_init_script("localStorage.setItem('communityNux', '1')")

    def see(text):
        expect(page.get_by_text(text).first).to_be_visible(timeout=PATIENCE_MS)

    page.goto(f"{ui.url}/asset-groups")
    see("robot_shards")
    page.goto(f"{ui.url}/assets/reciters/labels?view=partitions")
    see("Materialized (3)")
    page.get_by_text("%2A%2AC").first.click()
    see(f"studio/{MARKUP}/112005")

    page.goto(f"{ui.url}/locations/tahqiq_dagster.definitions/jobs/prepare_reciters")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition").click()
    for key in ("studio/A", "studio/B"):
        page.get_by_role("menuitem").filter(has_text=key).click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name=re.compile("Launch.*backfill")).click()
    done = {("studio/A", "SUCCESS"), ("studio/B", "SUCCESS")}
    eventually(lambda: set(runs(ui, "dagster/backfill")) == done)
    page.goto(f"{ui.url}/runs/b/{ui.instance.get_backfills()[0].backfill_id}?tab=runs")
    expect(page.get_by_text("Success", exact=True).nth(1)).to_be_visible(timeout=PATIENCE_MS)
    page.close()

    monkeypatch.setenv("DAGSTER_HOME", str(ui.home))
    backfill = ["job", "backfill", "-w", WORKSPACE, "-j", "prepare_reciters", "--noprompt"]
    command = [sys.executable, "-m", "dagster", *backfill, "--partitions", "studio/B"]
    subprocess.run(command, cwd=tmp_path, check=True)
    eventually(lambda: runs(ui, "dagster/backfill")[2:] == [("studio/B", "SUCCESS")])


def test_the_daemon_keeps_the_manifests_up_to_date(ui, tmp_path):
    audio, out = tmp_path / "audio", tmp_path / "out"

    def reciters():
        return {row["reciter"] for row in rows_of(out).values() if "reciter" in row}

    def started():
        return [name for name, _ in runs(ui, "tahqiq/order")]

    def is_at_rest():
        return runs(ui, "tahqiq/order")[-1] == ("write_report", "SUCCESS")

    def idle_schedule_ticks():
        states = [s for s in ui.instance.all_instigator_state() if "refresh" in s.instigator_name]
        ticks = (
            t for s in states for t in ui.instance.get_ticks(s.instigator_origin_id, s.selector_id)
        )
        return [tick for tick in ticks if tick.skip_reason == "Nothing is new."]

    # E arrives while the fan-in for D is under way, and so finishes after it.
    before = len(started())
    write_reciter(audio / "D")
    eventually(lambda: "publish" in started()[before:])
    write_reciter(audio / "E")
    shutil.rmtree(audio / "B")
    eventually(lambda: reciters() == {"A", MARKUP, "D", "E"} and is_at_rest())
    assert "studio/B" not in ui.instance.get_dynamic_partitions("reciters")

    before, old = len(started()), rows_of(out)["studio/A/112002"]["sha256"]
    write_clip(audio / "A/112002.wav", take=1)
    eventually(lambda: rows_of(out)["studio/A/112002"]["sha256"] != old and is_at_rest())
    assert list(dict.fromkeys(started()[before:])) == ["studio/A", "publish", "write_report"]

    assert all(not tick.run_ids for tick in eventually(idle_schedule_ticks))
