"""`tahqiq run` needs no daemon: it carries out each of the planner's tasks as a Dagster run."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import dagster as dg

from tahqiq.cli import summary
from tahqiq.cli.terminal import err
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.derived import tensor_plan
from tahqiq.pipeline.planner import Phase, Planner, RunHistory, Task
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import Status
from tahqiq_dagster import definitions
from tahqiq_dagster.assets import history, partitions, steps, tags
from tahqiq_dagster.assets.jobs import Jobs

_OWNER_TAG = "tahqiq/command"
"""A run with this tag lives only as long as its `StateFolder.owner` holds the `run` lock."""
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")
_MAX_PASSES = 20
"""A run may leave its task due, as when it finds a table damaged. A failing disk would for ever."""

_Run = tuple[Any, dict[str, str]]
"""These are a run's job and its tags."""


class Launcher(RunHistory):
    """Make a launcher only while holding the `run` lock.

    Its local runs share one project, and so its model and its workers.
    """

    def __init__(self, planner: Planner, instance: dg.DagsterInstance) -> None:
        self._planner, self._project, self._instance = planner, planner.project, instance
        self._config = self._project.config
        self._folder = StateFolder.of(self._config)
        self._jobs = Jobs(self._config)
        self._definitions = definitions.build_definitions(self._config, self._project)
        self._keys = partitions.register(instance, self._project)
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

    def run(self) -> bool:
        """Runs a phase and plans anew, until nothing is due. Returns whether all went well."""
        self._free_pools()
        while batch := next(groupby(self._planner.due(self), lambda task: task.phase), None):
            phase, tasks = batch[0], list(batch[1])
            if phase is not Phase.ENCODE or self._has_room_for_tensors():
                self._run_phase(phase, tasks)
            else:  # The datasets are still worth exporting and reporting.
                self._failed.update((task.job, task.key) for task in tasks)
            self._planner.survey()
        if self._planner.held and not self._failed:
            err.print("\n".join(self._planner.held), style="red")
        return not (self._failed or self._planner.held)

    def _free_pools(self) -> None:
        is_alone = not self._config.cluster and not self._folder.is_running("ui")
        close_abandoned(self._instance, self._folder, of_the_ui=is_alone)
        started = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])
        if is_alone and (others := ", ".join(self._instance.get_run_ids(started))):
            err.print(
                f"Runs that Tahqiq did not start are open, and may hold its pools: {others}. "
                "If their processes are gone, terminate them in `tahqiq ui`.",
                style="yellow",
            )

    def _has_room_for_tensors(self) -> bool:
        plan = tensor_plan(self._project)
        try:
            plan.check_disk()
        except ConfigError as error:
            err.print(str(error), style="red")
            return False
        err.print(plan.forecast)
        return True

    def _run_phase(self, phase: Phase, tasks: Sequence[Task]) -> None:
        keys = [task.key if phase is Phase.PREPARE else None for task in tasks]
        prepared = [self._planner.states[key].partition if key else None for key in keys]
        sizes = [self._project.size(partition) + 1 if partition else 1 for partition in prepared]
        title = f"{phase} ({len(tasks):,})" if phase is Phase.PREPARE else phase
        with self._project.progress.task(title, sum(sizes)) as advance:
            outcomes = zip(tasks, prepared, sizes, self._execute(tasks), strict=True)
            for task, partition, size, failure in outcomes:
                self._passes[task] += 1
                if task.is_rehash:
                    self._rehashed.add((task.job, task.key))
                if failure:
                    self._failed.add((task.job, task.key))
                if partition:
                    state = self._project.state(partition)
                    if failure or state.status is Status.DONE:  # Or else another run goes on.
                        summary.show_partition(state, failure)
                elif failure:
                    err.print(failure, style="red")
                advance(size)

    def _execute(self, tasks: Sequence[Task]) -> Iterator[str | None]:
        """Yields why each task failed, or None. A fault of the config is raised."""
        runs, cluster = map(self._run_for, tasks), self._config.cluster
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
        request = self._jobs.request(task, self._keys, {_OWNER_TAG: self._folder.owner})
        run_tags = dict(request.tags)
        if task.key:
            run_tags[tags.PARTITION] = request.partition_key
        job: Any
        if self._config.cluster:
            job = dg.build_reconstructable_job(definitions.__name__, "job_named", (task.job,))
        else:
            job = self._definitions.resolve_job_def(task.job)
        assets = set(request.asset_selection)
        return job.get_subset(asset_selection=assets, asset_check_selection=set()), run_tags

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
            if told.metadata[steps.CONFIG_FAULT].value:
                raise ConfigError(told.description)
            return str(told.description)
        return f"Unexpected {(data.error.cause or data.error).message.strip()}"
    return "The run was stopped, or its worker died. Finished work is kept: run again."


def close_abandoned(
    instance: dg.DagsterInstance, folder: StateFolder, *, of_the_ui: bool = False
) -> None:
    """Fails the runs of a killed `tahqiq` command, which would hold their pools for ever.

    Call it only while holding the `run` lock and, for `of_the_ui`, while no `tahqiq ui` serves.
    """
    for run in history.unfinished_runs(instance):
        # Only `tahqiq ui` loads code with the state folder as its working directory.
        code = run.job_code_origin and run.job_code_origin.repository_origin.code_pointer
        is_of_ui = getattr(code, "working_directory", None) == str(folder.path)
        is_launched = run.status is not dg.DagsterRunStatus.QUEUED
        if run.tags.get(_OWNER_TAG) == folder.owner or (of_the_ui and is_of_ui and is_launched):
            instance.report_run_failed(run, "Its process was stopped. Finished work is kept.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
