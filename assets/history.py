"""Dagster's records of runs are read here, for the planner. The store alone says what is done."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import dagster as dg

from tahqiq.pipeline.planner import RunHistory, Task

from . import tags
from .jobs import Jobs

TRIES_AN_HOUR = 3
HOW_TO_GO_ON = (
    "To go on, open it under Runs and click Re-execute all. It also starts again when any file, "
    "setting or decision changes, when a schedule ticks, and when `tahqiq ui` is restarted."
)

_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")
]


class InstanceHistory(RunHistory):
    """This is the history in a Dagster instance. Runs that ended before `since` hold nothing back.

    Make it before the planner: a run that ends during the survey is then awaited, not repeated.
    """

    def __init__(
        self,
        instance: dg.DagsterInstance,
        jobs: Jobs,
        keys: Mapping[str, str],
        *,
        since: float,
        rehash_began: float,
    ) -> None:
        self._instance, self._jobs, self._keys = instance, jobs, keys
        self._since, self._rehash_began = since, rehash_began
        self.runs = [run for run in unfinished_runs(instance) if jobs.includes(run)]
        self._busy = {run.tags.get(tags.PARTITION, run.job_name) for run in self.runs}
        self.has_terminated_run = False

    def is_running(self, task: Task) -> bool:
        return self._name(task) in self._busy

    def why_held(self, task: Task) -> str | None:
        """Holds a task whose last run on this input was terminated or refused, or keeps failing."""
        name, signature, failures = self._name(task), task.signature[:16], []
        for record in self._records(task, self._since):
            run = record.dagster_run
            is_terminated = run.status is dg.DagsterRunStatus.CANCELED
            if is_terminated and run.tags.get(tags.SIGNATURE, signature) == signature:
                self._notice(run, signature)
                return f"The run {run.run_id[:8]} of {name} was terminated. {HOW_TO_GO_ON}"
            if not run.is_failure or run.tags.get(tags.SIGNATURE) != signature:
                break
            if record.update_timestamp.timestamp() > time.time() - 3600:
                failures.append(run)
            if tags.REFUSED in run.tags or len(failures) == TRIES_AN_HOUR:
                return f"See the failed runs of {name}."
        return None

    def has_rehashed(self, task: Task) -> bool:
        return any(
            run.job_name == task.job
            and tags.REHASH in run.tags
            and (run.is_success or run.is_failure)
            for run in (record.dagster_run for record in self._records(task, self._rehash_began))
        )

    def _name(self, task: Task) -> str:
        return self._keys[task.key] if task.key else task.job

    def _records(self, task: Task, since: float) -> list[dg.RunRecord]:
        """Returns the latest runs on the task's partition, or else of its job, the newest first."""
        wanted = dg.RunsFilter(
            job_name=None if task.key else task.job,
            tags={tags.PARTITION: self._name(task)} if task.key else None,
            updated_after=datetime.fromtimestamp(since, UTC),
        )
        records = self._instance.get_run_records(wanted, limit=50)
        return [record for record in records if self._jobs.includes(record.dagster_run)]

    def _notice(self, run: dg.DagsterRun, signature: str) -> None:
        """Says in a terminated run's log how to go on. One started by hand gets its signature."""
        self.has_terminated_run = True
        if run.tags.get(tags.NOTICED) != run.run_id:
            self._instance.report_engine_event(f"This run was terminated. {HOW_TO_GO_ON}", run)
            noticed = {tags.NOTICED: run.run_id, tags.SIGNATURE: signature}
            self._instance.add_run_tags(run.run_id, noticed)


def unfinished_runs(instance: dg.DagsterInstance) -> Sequence[dg.DagsterRun]:
    return instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
