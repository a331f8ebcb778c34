"""One Dagster instance holds a project's history."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import yaml

from tahqiq.cli.terminal import err
from tahqiq.config import Config
from tahqiq.config.find import VARIABLE
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.store import Store

if TYPE_CHECKING:
    import dagster as dg

DATABASE_VARIABLE = "TAHQIQ_DATABASE_URL"
LOCAL_RUNS_AT_ONCE = 2


def require_cluster_extra() -> None:
    if not all(find_spec(name) for name in ("dagster_celery", "dagster_postgres", "redis")):
        raise ConfigError("A cluster needs more packages. In a checkout: pip install '.[cluster]'")


def export_environment(config: Config, config_path: str) -> None:
    """Points Dagster, in this process and those it starts, at the project."""
    home = StateFolder.of(config).path
    os.environ |= {VARIABLE: config_path, "DAGSTER_HOME": str(home)}
    if config.cluster:
        require_cluster_extra()
        os.environ[DATABASE_VARIABLE] = config.cluster.database_url()
    path, runs = home / "dagster.yaml", config.cluster.runs_at_once if config.cluster else None
    if path.exists() and b"\0" in path.read_bytes():
        err.print(f"Damaged, and so made again: {path}")
        path.unlink()
    if not path.exists() or _is_as_written(path.read_bytes()):
        Store().write(str(path), _settings(str(home / "history"), runs))
    elif config.cluster and b"postgres" not in path.read_bytes():
        raise ConfigError(
            f"{path} is your own, and a cluster needs its history in PostgreSQL. "
            "Delete that file, or give it `storage: postgres`."
        )


@contextmanager
def open_instance(config: Config, config_path: str) -> Iterator["dg.DagsterInstance"]:
    import dagster as dg

    export_environment(config, config_path)
    home = StateFolder.of(config).path
    for folder in (home / "history", home / "schedules"):
        _set_aside_if_damaged(folder)
    try:
        instance = dg.DagsterInstance.from_config(str(home))
    except (dg.DagsterInvalidConfigError, yaml.YAMLError) as error:
        raise ConfigError(f"Mend or delete {home / 'dagster.yaml'}: {error}") from error
    if config.cluster:  # There, the workers on the gpu queue are the limit.
        instance.event_log_storage.set_concurrency_slots("gpu", config.cluster.runs_at_once)
    with instance, ExitStack() as held, redirect_stderr(cast(TextIO, _WithoutEchoes(sys.stderr))):
        # Dagster connects anew for each event, and SQLite folds its log back into the database
        # whenever the last connection closes. These idle ones take a third off a small run's time.
        for database in home.glob("history/*.db"):
            connection = held.enter_context(closing(sqlite3.connect(database)))
            connection.execute("PRAGMA schema_version").fetchall()  # It is open once it has read.
        yield instance


class _WithoutEchoes:
    """Drops the raw database error that Dagster prints before it raises or records it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        is_echo = text.startswith("Exception while writing logger call to event log")
        return len(text) if is_echo else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _set_aside_if_damaged(folder: Path) -> None:
    """Moves a folder's databases together, since the events of a lost run would hold its pools."""
    if damaged := next(filter(_is_damaged, sorted(folder.glob("*.db"))), None):
        aside = folder.with_suffix(".damaged")
        shutil.rmtree(aside, ignore_errors=True)
        folder.rename(aside)
        err.print(
            f"Damaged, and so made again: {damaged}. Dagster's history starts anew, and no work "
            f"is lost. The old files are in {aside}."
        )


def _is_damaged(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)])
    except sqlite3.OperationalError:  # A busy database or a full disk is no damage.
        return False
    except (sqlite3.DatabaseError, UnicodeError):
        return True


def _is_as_written(text: bytes) -> bool:
    """Tells whether Tahqiq wrote just this, be it for another folder or another cluster."""
    with suppress(yaml.YAMLError, LookupError, TypeError):
        found = yaml.safe_load(text)
        if "storage" in found:
            return text == _settings("", found["concurrency"]["runs"]["max_concurrent_runs"])
        return text == _settings(found["event_log_storage"]["config"]["base_dir"], None)
    return False


def _settings(history_folder: str, cluster_runs: int | None) -> bytes:
    settings: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "concurrency": {
            "runs": {"max_concurrent_runs": cluster_runs or LOCAL_RUNS_AT_ONCE},
            "pools": {"default_limit": 1, "granularity": "op"},
        },
        "run_monitoring": {"enabled": True, "free_slots_after_run_end_seconds": 5},
        "run_queue": {"dequeue_interval_seconds": 1},
        # Capturing takes over the terminal's streams, and starts two processes for each run.
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
    }
    if cluster_runs:
        settings["storage"] = {"postgres": {"postgres_url": {"env": DATABASE_VARIABLE}}}
    else:  # By default each run gets a database of its own, which takes longer than a small run.
        settings["event_log_storage"] = {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": history_folder},
        }
    return yaml.safe_dump(settings).encode()
