"""A launcher carries out the planner's tasks for `tahqiq run`, which needs no daemon."""

import multiprocessing
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import dagster as dg

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.planner import Phase, Planner, RunHistory, Task
from tahqiq.pipeline.state_folder import StateFolder

from . import tags
from .jobs import Jobs
from .partitions import register
from .steps import CONFIG_FAULT

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")
_MAX_PASSES = 20
"""A run may leave its task due, as when it finds a table damaged. A failing disk would for ever."""

_Run = tuple[Any, dict[str, str]]
"""These are a run's job and its tags."""


class Launcher(RunHistory):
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
        self._planner, self._instance, self._jobs = planner, instance, jobs
        self._keys = register(instance, planner.project)
        self._load_job = cache(
            lambda name, assets: load_job(name).get_subset(
                asset_selection=assets, asset_check_selection=set()
            )
        )
        self._passes: Counter[Task] = Counter()
        self._failed: set[tuple[str, str | None]] = set()
        self._rehashed: set[tuple[str, str | None]] = set()

    def why_held(self, task: Task) -> str | None:
        """Gives a task that fails one try, whatever became of it in earlier commands."""
        if (task.job, task.key) in self._failed or self._passes[task] == _MAX_PASSES:
            return f"{task.key or task.job} could not be brought up to date."
        return None

    def has_rehashed(self, task: Task) -> bool:
        return (task.job, task.key) in self._rehashed

    def phases(self) -> Iterator[tuple[Phase, list[Task]]]:
        """Yields one phase's tasks at a time, and plans anew after each, until nothing is due."""
        while batch := next(groupby(self._planner.due(self), lambda task: task.phase), None):
            yield batch[0], list(batch[1])
            self._planner.survey()

    def launch(self, tasks: Sequence[Task]) -> Iterator[str | None]:
        """Yields why each task failed, or None. A fault of the config is raised."""
        for task, failure in zip(tasks, self._execute(tasks), strict=True):
            self._passes[task] += 1
            if task.is_rehash:
                self._rehashed.add((task.job, task.key))
            if failure:
                self.give_up([task])
            yield failure

    def give_up(self, tasks: Sequence[Task]) -> None:
        self._failed.update((task.job, task.key) for task in tasks)

    def _execute(self, tasks: Sequence[Task]) -> Iterator[str | None]:
        runs = map(self._run_for, tasks)
        cluster = self._planner.project.config.cluster
        if cluster and len(tasks) > 1:
            # These are processes, as two runs at once in one can deadlock over its log handlers.
            at_once = min(cluster.runs_at_once, len(tasks))
            with multiprocessing.get_context("spawn").Pool(at_once) as pool:
                yield from pool.imap(_on_workers, runs)
                pool.close()
                pool.join()
        else:
            yield from map(_on_workers if cluster else self._in_process, runs)

    def _run_for(self, task: Task) -> _Run:
        more = {tags.OWNER: StateFolder.of(self._planner.project.config).owner}
        if task.key:
            more[tags.PARTITION] = self._keys[task.key]
        job = self._load_job(task.job, frozenset(self._jobs.assets_of(task)))
        return job, dict(self._jobs.request(task, self._keys, more).tags)

    def _in_process(self, run: _Run) -> str | None:
        job, run_tags = run
        result = job.execute_in_process(
            run_config=_QUIET,
            instance=self._instance,
            partition_key=run_tags.get(tags.PARTITION),
            tags=run_tags,
            raise_on_error=False,
        )
        if any(map(_is_interruption, result.all_events)):
            raise KeyboardInterrupt  # Dagster has caught the first one, to close the run.
        return _failure(result)


def _on_workers(run: _Run) -> str | None:
    job, run_tags = run
    with dg.execute_job(job, dg.DagsterInstance.get(), run_config=_QUIET, tags=run_tags) as result:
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
            if told.metadata[CONFIG_FAULT].value:
                raise ConfigError(told.description)
            return str(told.description)
        return f"Unexpected {(data.error.cause or data.error).message.strip()}"
    return "The run was stopped, or its worker died. Finished work is kept: run again."
