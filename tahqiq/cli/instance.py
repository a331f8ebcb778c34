"""The Dagster instance that holds a project's history."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import yaml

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
    Store().write(str(home / "dagster.yaml"), yaml.safe_dump(_settings(config)).encode())


def open_instance(config: Config, config_path: str) -> "dg.DagsterInstance":
    import dagster as dg

    export_environment(config, config_path)
    instance = dg.DagsterInstance.from_config(str(StateFolder.of(config).path))
    if config.cluster:  # there, the workers on the gpu queue are the limit
        instance.event_log_storage.set_concurrency_slots("gpu", config.cluster.runs_at_once)
    return instance


def _settings(config: Config) -> dict[str, Any]:
    runs = config.cluster.runs_at_once if config.cluster else LOCAL_RUNS_AT_ONCE
    settings: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "concurrency": {
            "runs": {"max_concurrent_runs": runs},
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
    if config.cluster:
        settings["storage"] = {"postgres": {"postgres_url": {"env": DATABASE_VARIABLE}}}
    else:  # By default each run gets a database of its own, which takes longer than a small run.
        settings["event_log_storage"] = {
            "module": "dagster._core.storage.event_log",
            "class": "ConsolidatedSqliteEventLogStorage",
            "config": {"base_dir": str(StateFolder.of(config).path / "history")},
        }
    return settings
