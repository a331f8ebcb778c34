"""The demo's five sources from S3 to S3: on one machine, and on Celery workers."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import dagster as dg
import pytest
import yaml

from tahqiq.cli.demo.corpus import write_demo
from tests.end_to_end.daemon import serving
from tests.end_to_end.harness import (
    eventually,
    free_port,
    in_background,
    rows_of,
    tahqiq,
    tahqiq_json,
    without_paths,
    write_config,
    write_reciter,
)
from tests.s3 import upload

pytestmark = pytest.mark.services

DATASETS = ("demo", "talks", "dojo", "arms")

# dagster-celery imports a module of this name in each worker. It makes one step as long as wanted.
LONG_STEP = """
import time
from pathlib import Path

from tahqiq.pipeline.project import Project

def run_stage(project, partition, name, run=Project.run_stage, **options):
    while name == "durations" and Path("hold").exists():
        Path("held").touch()
        project.progress.say("Still at it.")
        time.sleep(1)
    return run(project, partition, name, **options)

Project.run_stage = run_stage
broker_transport_options = {"visibility_timeout": 1}
"""


@pytest.fixture(scope="module")
def local_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    write_demo(folder)
    tahqiq("run", cwd=folder)
    return folder


@pytest.fixture
def cluster():
    """Redis and PostgreSQL on loopback, as a config's `cluster` section."""
    import psycopg2
    import redis

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(folder, user)

        def start(*command, user=user):
            server = subprocess.Popen(list(map(str, command)), cwd=folder, user=user)
            stack.callback(server.wait)
            stack.callback(server.send_signal, signal.SIGINT)
            return server

        def answers(connect):
            try:
                return connect() or True
            except (psycopg2.OperationalError, redis.ConnectionError):
                return False

        redis_port, postgres_port = free_port(), free_port()
        start("redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", "", user=None)
        assert start("initdb", "-D", "db", "-U", "tahqiq", "-A", "trust", "-E", "UTF8").wait() == 0
        start("postgres", "-D", "db", "-h", "127.0.0.1", "-p", postgres_port, "-k", "", "-F")
        broker = f"redis://127.0.0.1:{redis_port}/0"
        database = f"postgresql://tahqiq@127.0.0.1:{postgres_port}/postgres"
        eventually(lambda: answers(redis.Redis.from_url(broker).ping))
        eventually(lambda: answers(lambda: psycopg2.connect(database).close()))
        yield {"broker": broker, "database": database}


def on_s3(local_demo, bucket, **more):
    upload(local_demo / "corpus", f"{bucket}/corpus")
    settings = yaml.safe_load((local_demo / "tahqiq.yaml").read_text())
    for source in settings["sources"]:
        source["path"] = f"{bucket}/{source['path']}"
    return {**settings, "output": f"{bucket}/out", "cspace": {"max_gb": 0.1}, **more}


def machine(folder, settings, monkeypatch):
    """A folder, cache and state of its own, for the processes started next."""
    folder.mkdir()
    (folder / "tahqiq.yaml").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("TAHQIQ_CACHE", str(folder / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    return folder


def assert_same_as_local(local_demo, bucket, datasets=DATASETS):
    for name in datasets:
        local = without_paths(local_demo / "out", name, local_demo)
        assert local
        assert without_paths(f"{bucket}/out", name, bucket) == local


def test_one_machine_from_s3_to_s3(local_demo, seaweed, tmp_path, monkeypatch):
    here = machine(tmp_path / "here", on_s3(local_demo, seaweed), monkeypatch)
    tahqiq("run", cwd=here)
    assert_same_as_local(local_demo, seaweed)
    status = tahqiq_json("status", "-c", f"{seaweed}/out", cwd=tmp_path)
    assert {row["status"] for row in status["partitions"] + status["datasets"]} == {"done"}


def test_two_workers_with_no_shared_folder(local_demo, seaweed, cluster, tmp_path, monkeypatch):
    settings = on_s3(local_demo, seaweed, cluster={**cluster, "worker_timeout": 10})
    studio, _, talks, *_ = settings["sources"]
    settings["sources"] = [{**studio, "reciters": ["Machine_High"]}, talks]
    settings["cspace"] = {"max_gb": 0}
    logs = {name: tmp_path / f"{name}.log" for name in ("cpu", "doomed", "gpu", "run")}

    def started(name, *arguments):
        folder = machine(tmp_path / name, settings, monkeypatch)
        return stack.enter_context(in_background(*arguments, cwd=folder, log=logs[name]))

    with ExitStack() as stack:
        started("cpu", "worker", "--queue", "cpu")
        doomed = started("doomed", "worker", "--queue", "gpu")
        run = started("run", "run")
        eventually(lambda: "Step " in logs["doomed"].read_text() or run.poll() is not None)
        doomed.kill()
        started("gpu", "worker", "--queue", "gpu")
        assert run.wait(900) == 1, logs["run"].read_text()
        assert "worker died" in logs["run"].read_text()
        assert "Traceback" not in logs["run"].read_text()
        tahqiq("run", cwd=tmp_path / "run")
    assert_same_as_local(local_demo, seaweed, ["talks"])
    local = without_paths(local_demo / "out", "demo", local_demo)
    assert without_paths(f"{seaweed}/out", "demo", seaweed) == {
        id_: row for id_, row in local.items() if "Machine_High" in id_
    }
    assert "transcripts" in logs["gpu"].read_text()
    assert "transcripts" not in logs["cpu"].read_text()
    assert "durations" not in logs["gpu"].read_text()


def test_a_long_step_runs_once_and_can_be_terminated(cluster, tmp_path):
    import kombu

    write_reciter(tmp_path / "audio/A", ayat=[2])
    write_config(tmp_path, cluster=cluster, automation={"settle_seconds": 0, "poll_seconds": 3})
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/dagster_celery_config.py").write_text(LONG_STEP)
    (tmp_path / "hold").touch()
    log, hooks = tmp_path / "worker.log", {"PYTHONPATH": str(tmp_path / "hooks")}
    queues = ("--queue", "cpu", "--queue", "gpu")

    with in_background("worker", *queues, cwd=tmp_path, log=log, env=hooks):
        with serving(tmp_path) as daemon:
            eventually((tmp_path / "held").exists)
            time.sleep(2)
            # Every idle worker does this now and then, for steps that are past the timeout.
            options = {"visibility_timeout": 1}
            with kombu.Connection(cluster["broker"], transport_options=options) as broker:
                broker.default_channel.qos.restore_visible(interval=1)
                assert broker.default_channel.queue_declare("cpu").message_count == 0

            daemon.terminate(*daemon.open_runs("STARTED"))
            eventually(lambda: not daemon.open_runs("CANCELING"))
            # The worker has dropped the step by itself.
            failure = dg.DagsterEventType.STEP_FAILURE
            (run,) = daemon.instance.get_runs()
            eventually(lambda: daemon.instance.all_logs(run.run_id, of_type=failure))
            (tmp_path / "hold").unlink()
            daemon.settle("of studio/A was terminated")
            assert daemon.runs() == [("studio/A", "CANCELED")]
            assert log.read_text().count("Step reciters__durations") == 1
        with serving(tmp_path) as daemon:
            daemon.settle()
            assert daemon.are_all_green()
    assert list(rows_of(tmp_path / "out")) == ["studio/A/112002"]
