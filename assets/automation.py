"""The sensors and the schedules ask the planner what is due, and so cannot miss an event.

A schedule can start only one job, so it starts the runs of its partitions. The sensor
`finish_schedules` then starts what follows them, and stays idle between schedules.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

import dagster as dg

from tahqiq.config import Config
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.errors import TahqiqError, describe
from tahqiq.core.names import comma_separated, shortened
from tahqiq.pipeline.chains import CHAINS, Chain
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.planner import Phase, Planner, preparing_job
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder

from . import tags
from .history import InstanceHistory
from .jobs import Jobs
from .partitions import register
from .runless import runless_events

WATCHER = "keep_up_to_date"
FINISHER = "finish_schedules"
TICK_SECONDS = 20
"""A tick waits this long for its survey of the sources. Dagster fails one that takes 60."""
RUNS_A_TICK = 200
EVENTS_A_TICK = 1000


@dataclass(frozen=True)
class _Round:
    """A round is the work that one tick of a schedule asks for."""

    schedule: str
    began: float
    tick_ended: float = 0.0


class Automation:
    """Each tick opens the project anew, so that an edit of the config needs no reload."""

    def __init__(self, config: Config, open_project: Callable[[], Project], jobs: Jobs) -> None:
        self._settings, self._folder = config.automation, StateFolder.of(config)
        self._open_project, self._jobs = open_project, jobs
        used = [c for c in CHAINS if any(chain_of(source) is c for source in config.sources)]
        self.schedules = [self._schedule(verb, c) for c in used for verb in ("refresh", "rehash")]
        self.sensors = [
            self._sensor(WATCHER, "Notices changed partitions, and has all that follows redone."),
            self._sensor(FINISHER, "Takes what a schedule began to manifests, tensors and report."),
        ]

    def _sensor(self, name: str, description: str) -> dg.SensorDefinition:
        surveys: dict[object, Future[dg.SensorResult]] = {}

        @dg.sensor(
            name=name,
            description=description,
            jobs=self._jobs.definitions,
            minimum_interval_seconds=self._settings.poll_seconds,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def tick(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            """Goes on with the survey that began at this cursor, for however many ticks it takes.

            The survey cannot be cut into pieces, as it takes a whole listing to tell which folders
            are partitions. So it runs in a thread, which outlives the tick.
            """
            cursor = context.cursor or str(self._folder.ui_started)
            place = cursor, context.last_sensor_start_time or 0.0
            if place not in surveys:
                surveys.clear()
                surveys[place] = _start(context, self._follow, name, place[1])
            result = dg.SensorResult(skip_reason="Still looking through the sources.")
            if wait([surveys[place]], TICK_SECONDS).done:
                result = surveys.pop(place).result()
            return result._replace(cursor=result.cursor or cursor)

        return tick

    def _schedule(self, verb: str, chain: Chain) -> dg.ScheduleDefinition:
        cron, usual, description = {
            "refresh": (self._settings.cron, "0 2 * * *", "Brings all that is stale up to date."),
            "rehash": (self._settings.rehash_cron, "0 3 1 * *", "Hashes all files, to find rot."),
        }[verb]
        name = f"{verb}_{chain.name}"

        @dg.schedule(
            cron or usual,
            name=name,
            job_name=preparing_job(chain),
            description=description,
            execution_timezone=self._settings.timezone,
            default_status=dg.DefaultScheduleStatus["RUNNING" if cron else "STOPPED"],
        )
        def tick(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
            if self._folder.is_running("run") or self._open_rounds(context.instance):
                return dg.SkipReason(f"Other work is under way, so {FINISHER} takes this over.")
            survey = _start(context, self._begin, _Round(name, time.time()), chain)
            if not wait([survey], TICK_SECONDS).done:
                return dg.SkipReason(f"The sources are large, so {FINISHER} takes this over.")
            return survey.result() or dg.SkipReason(f"No partition is due. See {FINISHER}.")

        return tick

    def _begin(self, instance: dg.DagsterInstance, new: _Round, chain: Chain) -> Any:
        planner, history, keys = self._plan(instance, [new], new.began)
        tasks = takewhile(lambda task: task.phase is Phase.PREPARE, planner.due(history))
        own = islice((task for task in tasks if task.job == preparing_job(chain)), RUNS_A_TICK)
        requests = (self._jobs.request(task, keys, {}) for task in own)
        return [request.with_replaced_attrs(run_key=request.partition_key) for request in requests]

    def _follow(self, instance: dg.DagsterInstance, name: str, turned_on: float) -> dg.SensorResult:
        rounds = self._open_rounds(instance)
        if name == FINISHER and not rounds:
            return dg.SensorResult(skip_reason="No schedule is at work.")
        if name == WATCHER and rounds:
            return dg.SensorResult(skip_reason=f"A schedule is at work. See {FINISHER}.")
        if self._folder.is_running("run"):
            return dg.SensorResult(skip_reason="`tahqiq run` is at work.")
        since = max(self._folder.ui_started, turned_on, *(each.began for each in rounds))
        planner, history, keys = self._plan(instance, rounds, since)
        linked = {tags.SCHEDULE: rounds[0].schedule} if rounds else {}
        if tasks := list(islice(planner.due(history), RUNS_A_TICK)):
            return dg.SensorResult([self._jobs.request(task, keys, linked) for task in tasks])
        reasons = planner.held[:3]
        if awaited := [keys[k] for k in planner.awaited] or [r.job_name for r in history.runs]:
            reasons.append(shortened(f"Waiting for {comma_separated(awaited)}.", "`tahqiq status`"))
        events = () if history.runs else runless_events(instance, planner, self._jobs, keys)
        reached = max((each.tick_ended for each in rounds), default=time.time())
        is_open = history.runs or history.has_terminated_run or planner.is_settling
        return dg.SensorResult(
            skip_reason=" ".join(reasons) or "Nothing is new.",
            asset_events=list(islice(events, EVENTS_A_TICK)),
            cursor=None if is_open else str(reached),
        )

    def _plan(
        self, instance: dg.DagsterInstance, rounds: Sequence[_Round], since: float
    ) -> tuple[Planner, InstanceHistory, dict[str, str]]:
        project = self._open_project()
        with cycle_collector_paused():  # This lists every file.
            keys = register(instance, project)
        rehashes = [each for each in rounds if each.schedule.startswith("rehash")]
        began = min((each.began for each in rehashes), default=since)
        history = InstanceHistory(instance, self._jobs, keys, since=since, rehash_began=began)
        chosen = None if project.config.automation.watch else _covered(project, rounds)
        planner = Planner(project, chosen, rehash=_covered(project, rehashes), is_unattended=True)
        return planner, history, keys

    def _open_rounds(self, instance: dg.DagsterInstance) -> list[_Round]:
        """Returns the rounds past the finisher's cursor, which marks the last that it finished."""
        states: dict[str, Any] = {s.instigator_name: s for s in instance.all_instigator_state()}
        finisher = states.get(FINISHER)
        if finisher is None or not finisher.is_running:
            return []
        cursor = finisher.instigator_data and finisher.instigator_data.cursor
        return [
            _Round(state.instigator_name, tick.timestamp, ended)
            for state in filter(None, (states.get(schedule.name) for schedule in self.schedules))
            for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=100)
            if (ended := tick.end_timestamp or 0) > float(cursor or self._folder.ui_started)
        ]


def _covered(project: Project, rounds: Sequence[_Round]) -> set[str]:
    chains = {each.schedule.partition("_")[2] for each in rounds}
    return {p.key for p in project.partitions() if chain_of(p.source).name in chains}


def _start(context: Any, work: Callable[..., Any], *arguments: object) -> Future[Any]:
    """Starts the work in a thread, on an instance of its own, as the tick closes its one."""
    reference = context.instance_ref

    def run() -> Any:
        try:
            with dg.DagsterInstance.from_ref(reference) as instance:
                return work(instance, *arguments)
        except (TahqiqError, OSError) as error:
            raise dg.Failure(describe(error)) from None

    return ThreadPoolExecutor(1).submit(run)
