"""The sensor and the schedules ask the planner what is due, and so cannot miss an event.

They open the project themselves, as Dagster shows a resource's error only as a long traceback.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from tahqiq.config.operating import AutomationConfig
from tahqiq.core.errors import BadInputError, ConfigError, TahqiqError, describe
from tahqiq.core.names import some_of
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.planner import Planner, Task
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder

from . import history
from .failures import as_step_failure
from .jobs import Jobs
from .launcher import Launcher, OneTryHistory

NIGHTLY = "0 2 * * *"
MONTHLY = "0 3 1 * *"
REFRESH = "refresh"

_SCHEDULE_TAG = "dagster/schedule_name"


def sensor(
    open_project: Callable[[], Project], jobs: Jobs, settings: AutomationConfig, *, is_on: bool
) -> dg.SensorDefinition:
    def request(task: Task) -> dg.RunRequest:
        assets = jobs.subset_for(task)
        return dg.RunRequest(
            job_name=task.job,
            partition_key=task.key,
            tags=history.tags_of(task),
            asset_selection=assets,
            asset_check_keys=[] if assets else None,
        )

    @dg.sensor(
        jobs=jobs.definitions,
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
        description="Notices new, changed and removed partitions, and has all that follows redone.",
    )
    def keep_up_to_date(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        with _faults_explained() as faults:
            project = open_project()
            if StateFolder.of(project.config).is_running("run"):
                return dg.SensorResult(skip_reason="`tahqiq run` or a schedule is at work.")
            runs = history.InstanceHistory(context.instance, jobs)
            keys = None if project.config.automation.watch else ()
            planner = Planner(project, keys, is_unattended=True)
            requests = [request(task) for task in planner.due(runs)]
            changes = history.partition_changes(context.instance, planner.states.values())
            return dg.SensorResult(
                run_requests=requests,
                skip_reason=None if requests else _why_idle(planner, runs),
                dynamic_partitions_requests=changes,
            )
        return dg.SensorResult(skip_reason=faults[0])

    return keep_up_to_date


class RefreshConfig(dg.Config):
    chain: str | None = None
    """Only this chain's partitions are prepared; by default those of all."""
    rehash: bool = False

    def planner(self, project: Project) -> Planner:
        chosen = [p for p in project.partitions() if self.chain in (None, chain_of(p.source).name)]
        return Planner(project, {p.key for p in chosen}, rehash=self.rehash, is_unattended=True)


def refresh_job(launcher_on: Callable[[Planner, dg.DagsterInstance], Launcher]) -> dg.JobDefinition:
    """A tick can start only one job, and each phase is known only once the one before has ended.

    So a schedule starts this job, which starts the others as `tahqiq run` does.
    """

    @dg.op(name="launch_what_is_due")
    def launch(
        context: dg.OpExecutionContext, config: RefreshConfig, project: dg.ResourceParam[Project]
    ) -> None:
        folder = StateFolder.of(project.config)
        with as_step_failure(context), folder.lock("run"):
            history.close_abandoned(context.instance, folder)
            launcher = launcher_on(config.planner(project), context.instance)
            failed = []
            for _, tasks in launcher.phases():
                for task, failure in zip(tasks, launcher.launch(tasks), strict=True):
                    name = f"{task.job} {task.key}" if task.key else task.job
                    context.log.info(f"{name}: {failure or 'done'}")
                    failed += [name] if failure else []
            if failed:
                raise BadInputError(f"See the failed runs of {some_of(failed, 10)}.")

    @dg.job(
        name=REFRESH,
        executor_def=dg.in_process_executor,  # It only waits, and so must not take up a worker.
        description="Takes what is stale all the way to manifests, tensors, exports and report.",
    )
    def refresh() -> None:
        launch()

    return refresh


def schedules(
    open_project: Callable[[], Project], jobs: Jobs, settings: AutomationConfig, chain: Chain
) -> Iterator[dg.ScheduleDefinition]:
    def schedule(name: str, cron: str | None, usual: str, description: str) -> Any:
        config = RefreshConfig(chain=chain.name, rehash=name == "rehash")

        @dg.schedule(
            cron or usual,
            name=f"{name}_{chain.name}",
            job_name=REFRESH,
            description=description,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus["RUNNING" if cron else "STOPPED"],
        )
        def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            unfinished = history.unfinished_runs(context.instance)
            if any(run.tags.get(_SCHEDULE_TAG) == f"{name}_{chain.name}" for run in unfinished):
                return dg.SkipReason("Its last run is still at work.")
            with _faults_explained() as faults:
                runs = OneTryHistory(context.instance, jobs)
                planner = config.planner(open_project())
                if not any(planner.due(runs)):
                    return dg.SkipReason(_why_idle(planner, runs))
                return dg.RunRequest(run_config=dg.RunConfig({"launch_what_is_due": config}))
            return dg.SkipReason(faults[0])

        return tick

    yield schedule("refresh", settings.cron, NIGHTLY, "Brings all that is stale up to date.")
    yield schedule("rehash", settings.rehash_cron, MONTHLY, "Hashes every file, to find bit rot.")


@contextmanager
def _faults_explained() -> Iterator[list[str]]:
    """Collects a fault of the config, for the tick to skip with. Other faults fail the tick."""
    faults: list[str] = []
    try:
        yield faults
    except ConfigError as error:
        faults.append(f"Nothing runs until this is mended. {error}")
    except (TahqiqError, OSError) as error:
        raise dg.Failure(describe(error)) from None


def _why_idle(planner: Planner, runs: history.InstanceHistory) -> str:
    if awaited := planner.awaited or sorted({run.job_name for run in runs.runs}):
        return f"Waiting for {some_of(awaited, 10)}."
    if planner.given_up:
        return f"See the failed runs of {some_of(planner.given_up, 10)}."
    return "Nothing is new."
