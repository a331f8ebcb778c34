"""Starting Dagster runs from the command line."""

import multiprocessing
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import dagster as dg

from tahqiq.cli import sqlite
from tahqiq.cli.instance import open_instance
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.orders import Order
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import PartitionState
from tahqiq_dagster import definitions
from tahqiq_dagster.assets import failures, history, stages

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")

_Tagged = tuple[Order, dict[str, str]]


class Launcher:
    """Make one only while holding the home's `run` lock."""

    def __init__(self, project: Project, config_path: str, *, rehash: bool) -> None:
        sqlite.speed_up()
        self._cluster = project.config.cluster
        self._instance = open_instance(project.config, config_path)
        self._job = cache(definitions.definitions_on(project).resolve_job_def)
        home = StateFolder.of(project.config)
        self._tags = {history.COMMAND_TAG: home.owner}
        if rehash:
            self._tags[stages.REHASH_TAG] = "true"
        is_alone = not self._cluster and not home.is_running("ui")
        history.close_abandoned(self._instance, home, of_the_ui=is_alone)

    def register(self, states: Sequence[PartitionState]) -> None:
        history.register(self._instance, states)

    def record_unseen(self, states: Sequence[PartitionState], *, with_cspace: bool) -> None:
        history.record_unseen(self._instance, states, with_cspace)

    def launch(self, orders: Sequence[Order]) -> Iterator[str | None]:
        """For each order in turn, why it failed, or None. A fault of the config is raised."""
        tagged = [(order, self._tags | history.tags_of(order)) for order in orders]
        if self._cluster and len(tagged) > 1:
            # Processes, as two Dagster runs in one process can deadlock over its log handlers.
            at_once = min(self._cluster.runs_at_once, len(tagged))
            with multiprocessing.get_context("spawn").Pool(at_once) as pool:
                yield from pool.imap(_on_workers, tagged)
                pool.close()
                pool.join()
        else:
            yield from map(_on_workers if self._cluster else self._here, tagged)

    def _here(self, tagged: _Tagged) -> str | None:
        order, tags = tagged
        result = self._job(order.job).execute_in_process(
            run_config=_QUIET,
            instance=self._instance,
            partition_key=order.key,
            tags=tags,
            raise_on_error=False,
        )
        if any(map(_is_interruption, result.all_events)):
            raise KeyboardInterrupt  # which Dagster has caught, to close the run
        return _failure(result)


def _on_workers(tagged: _Tagged) -> str | None:
    order, tags = tagged
    job = dg.build_reconstructable_job(definitions.__name__, "job_named", (order.job,))
    if order.key:
        tags = tags | {history.PARTITION_TAG: order.key}
    with dg.execute_job(job, dg.DagsterInstance.get(), run_config=_QUIET, tags=tags) as result:
        return _failure(result)


def _is_interruption(event: dg.DagsterEvent) -> bool:
    error = getattr(event.event_specific_data, "error", None)
    return bool(error and error.cls_name in _INTERRUPTIONS)


def _failure(result: dg.ExecuteInProcessResult | dg.JobExecutionResult) -> str | None:
    if result.success:
        return None
    for event in result.get_step_failure_events():
        data: Any = event.event_specific_data
        if told := data.user_failure_data:
            if told.metadata[failures.CONFIG_FAULT].value:
                raise ConfigError(told.description)
            return str(told.description)
        return f"Unexpected {(data.error.cause or data.error).message.strip()}"
    return "The run was stopped, or its worker died. Finished work is kept: run again."
