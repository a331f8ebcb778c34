import os
import re
import signal
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial

import dagster as dg
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tahqiq.cli.fetch import parse_surahs
from tahqiq.cli.instance import export_environment
from tahqiq.config import load_config
from tahqiq.config.operating import AutomationConfig
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.state_folder import StateFolder
from tests.end_to_end.harness import (
    COMMAND,
    eventually,
    manifest_bytes,
    rows_of,
    tahqiq,
    tahqiq_json,
    write_clip,
    write_config,
    write_reciter,
)

ODD_NAMES = ("a.b", "a,b", "a|b", "[red]two words", "الحصري")


def runs_in(folder):
    with dg.DagsterInstance.from_config(str(folder / "out/dagster")) as instance:
        return [(r.job_name, r.tags.get("dagster/partition")) for r in instance.get_runs()[::-1]]


def test_a_corpus_from_its_first_run_through_changes(tmp_path):
    audio = tmp_path / "audio"
    write_reciter(audio / "Plain", listed=True)
    for name in ODD_NAMES:
        write_reciter(audio / name, ayat=[1])
    write_clip(audio / "Plain/112002.wav", take=1)
    (audio / "Plain/002255.mp3").write_text("<html><body>404 Not Found</body></html>")
    write_config(tmp_path, export={"formats": ["kaldi"]})

    problems = tahqiq("verify", "audio", cwd=tmp_path, status=1).stdout
    assert "112002: checksum" in problems
    assert "002255: damaged" in problems

    said = tahqiq("run", cwd=tmp_path).stdout
    rows = rows_of(tmp_path / "out")
    assert {row["reciter"] for row in rows.values() if "reciter" in row} == {"Plain", *ODD_NAMES}
    assert {id_: row["reason"] for id_, row in rows.items() if "reason" in row} == {
        "studio/Plain/002255": "damaged",
        "studio/Plain/112002": "checksum",
    }
    assert "[red]two words" in said
    assert "1 checksum" in said
    assert (tmp_path / "out/report/index.html").exists()
    assert list((tmp_path / "out/exports/default/kaldi").rglob("wav.scp"))

    trail = tahqiq_json("why", "audio/Plain/112002.wav", cwd=tmp_path)
    assert (trail["id"], trail["list"]) == ("studio/Plain/112002", "rejected")
    assert (trail["rejection"]["stage"], trail["rejection"]["reason"]) == ("verified", "checksum")
    assert "train" in tahqiq("why", "Plain/112003", cwd=tmp_path).stdout

    first = runs_in(tmp_path)
    watch = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    probe = [sys.executable, "-c", f"{watch}; from tahqiq.cli.app import main; main()"]
    loaded = tahqiq("run", cwd=tmp_path, command=probe).stdout.splitlines()[-1].split()
    assert not {"torch", "numba", "transformers", "dagster", "pandas"} & set(loaded)
    assert runs_in(tmp_path) == first

    write_clip(audio / "a,b/112001.wav", take=1)
    stale = [p["key"] for p in tahqiq_json("status", cwd=tmp_path)["partitions"] if p["stage"]]
    assert stale == ["studio/a%2Cb"]
    tahqiq("run", cwd=tmp_path)
    assert runs_in(tmp_path)[len(first) :] == [
        ("prepare_reciters", "studio/a%2Cb"),
        ("publish", None),
        ("export", None),
        ("write_report", None),
    ]
    changed = {id_ for id_, row in rows_of(tmp_path / "out").items() if row != rows[id_]}
    assert changed == {"studio/a,b/112001"}


def test_a_failed_partition_stops_its_own_dataset_alone(tmp_path):
    write_reciter(tmp_path / "audio/A")
    (tmp_path / "tars").mkdir()
    (tmp_path / "tars/batch_0.tar").write_bytes(b"no tar" * 200)
    sources = [
        {"name": "talks", "kind": "sample_tars", "path": "tars", "check_transcripts": False},
        {"name": "studio", "kind": "reciters", "path": "audio"},
    ]
    write_config(tmp_path, sources=sources)
    done = tahqiq("run", cwd=tmp_path, status=1)
    assert "batch_0.tar" in done.stderr
    assert "talks: not published" in done.stdout
    assert len(rows_of(tmp_path / "out")) == 4
    status = tahqiq_json("status", cwd=tmp_path)
    assert {d["name"]: d["status"] for d in status["datasets"]} == {
        "talks": "failed",
        "default": "done",
    }


def test_only_runs_one_partition_and_two_runs_at_once_finish_the_rest(tmp_path):
    for name in "ABC":
        write_reciter(tmp_path / "audio" / name)
    write_config(tmp_path)
    assert "not published" in tahqiq("run", "--only", "studio/B", cwd=tmp_path).stdout
    assert runs_in(tmp_path) == [("prepare_reciters", "studio/B")]
    both = [subprocess.Popen([*COMMAND, "run"], cwd=tmp_path) for _ in range(2)]
    assert [process.wait(600) for process in both] == [0, 0]
    tahqiq("run", "--output", "alone", cwd=tmp_path)
    assert manifest_bytes(tmp_path / "out") == manifest_bytes(tmp_path / "alone")


def test_a_users_dagster_yaml_and_runs_are_left_alone(tmp_path):
    write_reciter(tmp_path / "audio/A", ayat=[2])
    home = StateFolder.of(load_config(write_config(tmp_path)))
    home.path.mkdir(parents=True)
    own = "telemetry:\n  enabled: false\n"
    (home.path / "dagster.yaml").write_text(own)
    with dg.DagsterInstance.from_config(str(home.path)) as instance:
        started = {"job_name": "publish", "status": dg.DagsterRunStatus.STARTED}
        theirs = instance.add_run(dg.DagsterRun(**started))
        killed = instance.add_run(dg.DagsterRun(**started, tags={"tahqiq/command": home.owner}))
        assert theirs.run_id in tahqiq("run", cwd=tmp_path).stderr
        statuses = [instance.get_run_by_id(run.run_id).status.value for run in (theirs, killed)]
    assert statuses == ["STARTED", "FAILURE"]
    assert (home.path / "dagster.yaml").read_text() == own


def test_an_unedited_dagster_yaml_follows_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    export_environment(load_config(write_config(tmp_path)), "tahqiq.yaml")
    (tmp_path / "out").rename(tmp_path / "moved")
    moved, file = load_config(write_config(tmp_path, output="moved")), "moved/dagster/dagster.yaml"
    export_environment(moved, "tahqiq.yaml")
    assert f"{tmp_path}/moved/dagster/history" in (tmp_path / file).read_text()
    edited = (
        (tmp_path / file).read_text().replace("max_concurrent_runs: 2", "max_concurrent_runs: 3")
    )
    (tmp_path / file).write_text(edited)
    export_environment(moved, "tahqiq.yaml")
    assert "max_concurrent_runs: 3" in (tmp_path / file).read_text()


_ODD_FIELDS = "0 2 7 13 30 31 60 */5 */0 1-5 5-1 1,2 sun sum feb mon-fri l 15w ? 1- ٣"
_CRON_FIELDS = st.sampled_from(["*"] * 12 + _ODD_FIELDS.split())


@given(st.lists(_CRON_FIELDS, min_size=4, max_size=6).map(" ".join))
@example("0 2 * * sun")
@example("0 2 * * sum")
@example("0 2 31 2 1")
@example("0 2 15w * *")
@example("@daily")
def test_the_config_takes_just_the_crons_that_dagster_takes(cron):
    def takes(make, refusal):
        with suppress(refusal), warnings.catch_warnings(action="ignore"):
            return bool(make())
        return False

    by_us = takes(lambda: AutomationConfig(cron=cron), ValueError)
    schedule = partial(dg.ScheduleDefinition, job_name="any", cron_schedule=cron)
    assert by_us == takes(schedule, dg.DagsterInvalidDefinitionError)


def test_ctrl_c_stops_the_whole_run(tmp_path):
    for number in range(20):
        write_reciter(tmp_path / f"audio/{number}", ayat=[1])
    write_config(tmp_path, allow_incomplete=True)
    process = subprocess.Popen(
        [*COMMAND, "run"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually((tmp_path / "out/stages/studio/1/files.parquet").exists)
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=600)[1]
    assert process.returncode == 130, said
    assert "Traceback" not in said
    assert not (tmp_path / "out/manifests").exists()


def test_init_writes_a_config_whose_comments_are_the_defaults(tmp_path):
    write_reciter(tmp_path / "my corpus: 1/A")
    tahqiq("init", "my corpus: 1", cwd=tmp_path)
    path = tmp_path / "tahqiq.yaml"
    config = load_config(path)
    assert [(s.kind, s.path) for s in config.sources] == [("reciters", f"{tmp_path}/my corpus: 1")]
    path.write_text(_uncommented(path))
    assert load_config(path) == config
    assert "--force" in tahqiq("init", "my corpus: 1", cwd=tmp_path, status=2).stderr


def _uncommented(path):
    return re.sub(r"(?m)^( *)# (\w+: )", r"\1\2", path.read_text())


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["run", "nowhere"], {}, "nowhere does not exist"),
        (["run", "other.yaml"], {}, "Cannot read the config"),
        (["run"], {"split": {"valid_fracton": 0.1}}, "did you mean 'valid_fraction'"),
        (["run", "--only", "studio/Z"], {}, "The nearest: studio/A"),
        (["run"], {"listen": {"aligner": "./no/such/model"}}, "no/such/model"),
        (["ui"], {"automation": {"cron": "0 2 * * sum"}}, "the day of the week"),
        (["ui", "--definitions", "mine.py"], {}, "mine.py. Check --definitions"),
        (["why", "nothing"], {}, "No item has the id"),
        (["export", "nemo", "--to", "x"], {}, "Run `tahqiq run` first"),
        (["worker", "--queue", "cpu"], {}, "no `cluster` section"),
    ],
)
def test_wrong_usage_gives_one_message(tmp_path, arguments, settings, message):
    write_reciter(tmp_path / "audio/A")
    write_config(tmp_path, **settings)
    done = tahqiq(*arguments, cwd=tmp_path, status=2)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert not (tmp_path / "out/manifests").exists()


def test_surahs_as_people_type_them():
    assert parse_surahs("1, 112 - 114;2 ") == [1, 112, 113, 114, 2]
    for wrong in ("3-1", "one", "1-"):
        with pytest.raises(ConfigError, match="numbers and ranges"):
            parse_surahs(wrong)
