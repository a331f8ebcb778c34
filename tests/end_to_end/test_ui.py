"""One `tahqiq ui` left running: the real daemon, and the pages in a browser.

Each test is several scenes, as a daemon takes long to start.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import pytest
from playwright.sync_api import expect

from tahqiq.cli.launcher import close_abandoned
from tahqiq.pipeline.state_folder import StateFolder
from tests.end_to_end.daemon import LOCATION, selector, serving
from tests.end_to_end.harness import (
    TALKS,
    eventually,
    rows_of,
    tahqiq,
    write_clip,
    write_config,
    write_reciter,
    write_talks,
)

WORKSPACE = Path(__file__).resolve().parents[2] / "workspace.yaml"
PATIENCE_MS = 900_000
MARKUP = "<b>الحصري (مرتل)"
LOW, HIGH = "Abdul_Basit_Murattal_64kbps", "Abdul_Basit_Mujawwad_128kbps"
SOURCES = [{"name": "studio", "kind": "reciters", "path": "audio"}, TALKS]
AUTOMATION = {"poll_seconds": 2, "settle_seconds": 2}

# With no GPU, drawing Dagster's spinners takes a whole core.
PLAIN_PAGE = """
localStorage.setItem('communityNux', '1');
const still = new CSSStyleSheet();
still.replaceSync('*, ::before, ::after { animation: none !important }');
document.adoptedStyleSheets = [still];
"""

USERS_OWN = """
import dagster as dg
import pandas as pd
from tahqiq_dagster.definitions import stage_tables

@dg.asset(ins={"clips": dg.AssetIn(["reciters", "durations"])})
def kept_clips(clips: pd.DataFrame) -> dg.MaterializeResult:
    kept = clips[clips["rejection.reason"].isna()].groupby("partition").size()
    return dg.MaterializeResult(metadata={"kept": kept.to_json()})

own = dg.Definitions(assets=[kept_clips], jobs=[dg.define_asset_job("count", [kept_clips])])
defs = dg.Definitions.merge(stage_tables(), own)
del own
"""


@pytest.fixture
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in (LOW, HIGH, MARKUP):
        write_reciter(folder / "audio" / name, ayat=[2, 3])
    (folder / "audio" / MARKUP / "112004.wav").write_text("<html>")
    write_talks(folder / "tars")
    write_config(folder, sources=SOURCES, automation=AUTOMATION)
    tahqiq("run", cwd=folder)
    return folder


def test_a_day_with_the_ui(folder, browser, monkeypatch):
    with serving(folder) as daemon:
        daemon.settle()
        with browser.new_page() as page:
            the_pages_show_status_and_files_and_launch_a_backfill(daemon, page)
        dagsters_own_command_launches_another(daemon, monkeypatch)
        the_sensor_keeps_the_manifests_up_to_date(daemon)
        a_mistyped_cron_fails_the_ticks_and_the_reload(daemon)


@pytest.mark.slow
def test_a_day_of_faults_beside_a_users_own_assets(folder):
    (folder / "mine.py").write_text(USERS_OWN)
    with serving(folder, "--definitions", "mine.py") as daemon:
        daemon.settle()
        a_bad_tar_reddens_only_what_it_fails_and_only_until_it_is_mended(daemon)
        a_users_asset_takes_stage_tables_as_a_data_frame(daemon)


def would_be_closed(daemon, run):
    """Whether a restart fails such a run, had it been left open."""
    started = dg.DagsterRunStatus.STARTED
    left = dg.DagsterRun("left_open", status=started, job_code_origin=run.job_code_origin)
    daemon.instance.add_run(left)
    close_abandoned(daemon.instance, StateFolder(daemon.folder / "out/dagster"), of_the_ui=True)
    is_closed = daemon.instance.get_run_by_id(left.run_id).is_failure
    daemon.instance.delete_run(left.run_id)
    return is_closed


def the_pages_show_status_and_files_and_launch_a_backfill(daemon, page):
    page.set_default_timeout(PATIENCE_MS)
    page.route(lambda url: not url.startswith(daemon.url), lambda route: route.abort())
    page.add_init_script(PLAIN_PAGE)

    def see(text):
        expect(page.get_by_text(text).first).to_be_attached(timeout=PATIENCE_MS)

    # Dagster draws only the rows that fit the window, so the colours are asked for, not counted.
    page.goto(daemon.first_page)
    see("Materialized")
    shown = ("datasets/default", "datasets/talks", "manifests", "exports", "report")
    assert {daemon.colour(asset) for asset in shown} == {"green"}
    page.goto(f"{daemon.url}/assets/manifests")
    see(str(daemon.folder / "out/manifests/talks"))
    page.goto(f"{daemon.url}/assets/reciters/durations?view=partitions")
    page.get_by_text(f"studio/{MARKUP}").first.click()
    see(f"studio/{MARKUP}/112004")

    page.goto(f"{daemon.url}/locations/{LOCATION}/jobs/prepare_reciters")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_text("Select a partition").click()
    for name in (LOW, HIGH):
        page.get_by_role("menuitem").filter(has_text=f"studio/{name}").click()  # shown in full
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name=re.compile("Launch.*backfill")).click()
    eventually(daemon.instance.get_backfills)


def dagsters_own_command_launches_another(daemon, monkeypatch):
    by_page = [f"studio/{LOW}", f"studio/{HIGH}"]
    (third,) = set(daemon.instance.get_dynamic_partitions("reciters")).difference(by_page)
    monkeypatch.setenv("DAGSTER_HOME", str(daemon.folder / "out/dagster"))
    backfill = ["job", "backfill", "-w", WORKSPACE, "-j", "prepare_reciters", "--noprompt"]
    command = [sys.executable, "-m", "dagster", *backfill, "--partitions", third]
    subprocess.run(command, cwd=daemon.folder, check=True)
    done = sorted((key, "SUCCESS") for key in (*by_page, third))
    eventually(lambda: sorted(daemon.runs("dagster/backfill")) == done)


def the_sensor_keeps_the_manifests_up_to_date(daemon):
    audio, out = daemon.folder / "audio", daemon.folder / "out"

    def reciters():
        return {row["reciter"] for row in rows_of(out).values() if "reciter" in row}

    # E arrives, and D leaves, while the fan-in for D is under way.
    write_config(daemon.folder, sources=SOURCES, automation=AUTOMATION)
    before, old = len(daemon.runs()), rows_of(out)[f"studio/{LOW}/112002"]["sha256"]
    write_reciter(audio / "D", ayat=[2])
    write_clip(audio / LOW / "112002.wav", take=1)
    eventually(lambda: {"studio/D", "publish"} <= dict(daemon.runs()[before:]).keys())
    write_reciter(audio / "E", ayat=[2])
    shutil.rmtree(audio / "D")
    daemon.settle()
    assert reciters() == {LOW, HIGH, MARKUP, "E"}
    assert rows_of(out)[f"studio/{LOW}/112002"]["sha256"] != old
    assert "studio/D" not in daemon.instance.get_dynamic_partitions("reciters")
    started = {name for name, _ in daemon.runs()[before:]}
    assert started == {f"studio/{LOW}", "studio/D", "studio/E", "publish", "write_report"}
    assert would_be_closed(daemon, daemon.instance.get_runs(limit=1)[0])


def a_bad_tar_reddens_only_what_it_fails_and_only_until_it_is_mended(daemon):
    tar = daemon.folder / "tars/batch_1.tar"
    whole, passing = tar.read_bytes(), daemon.checks("manifests")
    good, bad, last = sorted(daemon.instance.get_dynamic_partitions("shards"))
    assert set(passing.values()) == {"SUCCEEDED"}

    tar.write_bytes(whole[: len(whole) // 2])
    daemon.settle("See the failed runs of publish.")
    colours = {a: daemon.colour(a) for a in ("manifests", "datasets/talks", "datasets/default")}
    assert colours == {"manifests": "red", "datasets/talks": "red", "datasets/default": "green"}
    for asset in ("manifests", "datasets/talks"):
        checks = daemon.checks(asset).items()
        assert {c: status for c, status in checks if status != "SUCCEEDED"} == {
            "is_complete": "FAILED"
        }
    assert set(daemon.checks("datasets/default").values()) == {"SUCCEEDED"}
    verified = daemon.partition_checks("shards/verified")
    assert verified["is_readable"] == {
        "succeededPartitions": [good, last],
        "failedPartitions": [bad],
    }
    assert list(verified["items_are_intact"]) == ["succeededPartitions"]

    tar.write_bytes(whole)
    daemon.settle()
    assert {daemon.colour(asset) for asset in colours} == {"green"}
    assert daemon.checks("manifests") == passing
    for statuses in daemon.partition_checks("shards/verified").values():
        assert statuses == {"succeededPartitions": [good, bad, last]}
    planned = dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED
    for run in daemon.instance.get_runs(dg.RunsFilter(job_name="publish")):
        assert not daemon.instance.all_logs(run.run_id, of_type=planned)


def a_mistyped_cron_fails_the_ticks_and_the_reload(daemon):
    fault, began = "automation.cron: the day of the week in '0 2 * * sum' is 'sum'", time.time()
    write_config(daemon.folder, sources=SOURCES, automation={**AUTOMATION, "cron": "0 2 * * sum"})
    failed = eventually(lambda: [t for t in daemon.ticks("keep_up_to_date", began) if t.error])
    assert fault in failed[0].error.to_string()
    assert fault in daemon.reload()
    write_config(daemon.folder, sources=SOURCES, automation=AUTOMATION)
    assert daemon.reload() is None


def a_users_asset_takes_stage_tables_as_a_data_frame(daemon):
    job = selector("job", "count", location=f"{daemon.folder.name}.mine")
    launch = (
        "launchRun(executionParams: {selector: $job}) { ... on LaunchRunSuccess { run { id } } }"
    )
    started = daemon.ask(f"mutation ($job: JobOrPipelineSelector!) {{ {launch} }}", job=job)
    run_id = started["run"]["id"]
    eventually(lambda: daemon.instance.get_run_by_id(run_id).is_finished)
    events = (entry.asset_materialization for entry in daemon.instance.all_logs(run_id))
    (made,) = filter(None, events)
    kept = json.loads(made.metadata["kept"].value)
    assert kept.keys() == set(daemon.instance.get_dynamic_partitions("reciters"))
    assert [*kept.values()] == [2, 2, 2]
    assert not would_be_closed(daemon, daemon.instance.get_run_by_id(run_id))
