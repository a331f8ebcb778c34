"""A launcher carries out the planner's tasks, for `tahqiq run` and for scheduled runs."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import dagster as dg

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.planner import Phase, Planner, Task
from tahqiq.pipeline.state_folder import StateFolder

from . import failures, history
from .jobs import Jobs
from .stages import REHASH_TAG

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")

_Request = tuple[Any, dict[str, str]]
"""These are a run's job and its tags."""


class OneTryHistory(history.InstanceHistory):
    """This history gives each task one try, whatever became of it in earlier commands."""

    def __init__(self, instance: dg.DagsterInstance, jobs: Jobs, tried: Sequence[Task] = ()):
        super().__init__(instance, jobs)
        self._tried = {(task.job, task.key) for task in tried}

    def is_exhausted(self, task: Task) -> bool:
        return (task.job, task.key) in self._tried


class Launcher:
    """Each task becomes a Dagster run. Make a launcher only while holding the `run` lock.

    `load_job` gives a job's definition or, on a cluster, a job that workers can reconstruct.
    """

    def __init__(
        self,
        planner: Planner,
        instance: dg.DagsterInstance,
        jobs: Jobs,
        load_job: Callable[[str], Any],
    ) -> None:
        self._planner = planner
        self._instance = instance
        self._jobs = jobs
        self._load_job = cache(load_job)
        self._tried: list[Task] = []
        self._tags = {history.OWNER_TAG: StateFolder.of(planner.project.config).owner}
        if planner.rehash:
            self._tags[REHASH_TAG] = "true"
            for dataset in planner.datasets():
                dataset.look_for_rot()
        history.register(instance, planner.states.values())

    def phases(self) -> Iterator[tuple[Phase, list[Task]]]:
        """Yields each phase's tasks, which are planned once the phase before has ended."""
        while True:
            due = self._planner.due(OneTryHistory(self._instance, self._jobs, self._tried))
            phase, tasks = next(groupby(due, lambda task: task.phase), (None, ()))
            if phase is None:
                return
            batch = list(tasks)
            self._tried += batch
            yield phase, batch

    def launch(self, tasks: Sequence[Task]) -> Iterator[str | None]:
        """Yields why each task failed, or None. A fault of the config is raised."""
        for task, failure in zip(tasks, self._execute(tasks), strict=True):
            if task.key and task.phase is Phase.PREPARE:
                self._planner.refresh(task.key)
            yield failure

    def _execute(self, tasks: Sequence[Task]) -> Iterator[str | None]:
        requests = map(self._request, tasks)
        cluster = self._planner.project.config.cluster
        if cluster and len(tasks) > 1:
            # These are processes, as two runs at once in one can deadlock over its log handlers.
            at_once = min(cluster.runs_at_once, len(tasks))
            with multiprocessing.get_context("spawn").Pool(at_once) as pool:
                yield from pool.imap(_on_workers, requests)
                pool.close()
                pool.join()
        else:
            yield from map(_on_workers if cluster else self._in_process, requests)

    def _request(self, task: Task) -> _Request:
        partition = {history.PARTITION_TAG: task.key} if task.key else {}
        job = self._load_job(task.job)
        if assets := self._jobs.subset_for(task):
            job = job.get_subset(asset_selection=set(assets), asset_check_selection=set())
        return job, self._tags | history.tags_of(task) | partition

    def _in_process(self, request: _Request) -> str | None:
        job, tags = request
        result = job.execute_in_process(
            run_config=_QUIET,
            instance=self._instance,
            partition_key=tags.get(history.PARTITION_TAG),
            tags=tags,
            raise_on_error=False,
        )
        if any(map(_is_interruption, result.all_events)):
            raise KeyboardInterrupt  # Dagster has caught the first one, to close the run.
        return _failure(result)


def _on_workers(request: _Request) -> str | None:
    job, tags = request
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
