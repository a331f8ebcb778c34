"""The sensor and schedules. Each asks the store what is stale, so none can miss an event."""

import time
from collections.abc import Iterator, Sequence

import dagster as dg

from tahqiq.config.operating import AutomationConfig
from tahqiq.core.errors import TahqiqError, describe
from tahqiq.pipeline import orders
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.orders import Order
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import PartitionState

from . import history
from .jobs import all_jobs
from .stages import REHASH_TAG

NIGHTLY = "0 2 * * *"
MONTHLY = "0 3 1 * *"


def sensor(settings: AutomationConfig, *, is_on: bool) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=all_jobs(),
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
        description="Notices new, changed and removed partitions, and has all that follows redone.",
    )
    def keep_up_to_date(
        context: dg.SensorEvaluationContext, project: dg.ResourceParam[Project]
    ) -> dg.SensorResult | dg.SkipReason:
        home = StateFolder.of(project.config)
        if home.is_running("run"):
            return dg.SkipReason("`tahqiq run` is at work.")
        history.close_abandoned(context.instance, home)
        try:
            tick = _Tick(context.instance, project)
            due = tick.due()
        except (TahqiqError, OSError) as error:
            raise dg.Failure(describe(error)) from None
        if due:
            return dg.SensorResult([_request(order) for order in due])
        if tick.awaited:
            return dg.SkipReason(f"Waiting for {', '.join(sorted(tick.awaited)[:10])}.")
        if tick.given_up:
            return dg.SkipReason(f"See the failed runs of {', '.join(tick.given_up[:10])}.")
        return dg.SkipReason("Nothing is new.")

    return keep_up_to_date


def schedules(chain: Chain, settings: AutomationConfig) -> list[dg.ScheduleDefinition]:
    def refresh(
        context: dg.ScheduleEvaluationContext, project: dg.ResourceParam[Project]
    ) -> Iterator[dg.RunRequest | dg.SkipReason]:
        states = _Tick(context.instance, project).at_rest(chain)
        due = [state for state in states if state.is_worth_a_run]
        if not due:
            yield dg.SkipReason("Nothing is new.")
        for state in due:
            yield _request(orders.to_prepare(state))

    def rehash(
        context: dg.ScheduleEvaluationContext, project: dg.ResourceParam[Project]
    ) -> Iterator[dg.RunRequest]:
        for state in _Tick(context.instance, project).at_rest(chain):
            yield dg.RunRequest(partition_key=state.partition.key, tags={REHASH_TAG: "true"})

    kinds = [
        (refresh, settings.cron, NIGHTLY, "Brings every stale partition up to date."),
        (rehash, settings.rehash_cron, MONTHLY, "Hashes every file again, to find bit rot."),
    ]
    return [
        dg.schedule(
            cron or usual_cron,
            name=f"{function.__name__}_{chain.name}",
            job_name=orders.preparing_job(chain),
            description=description,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus["RUNNING" if cron else "STOPPED"],
        )(function)
        for function, cron, usual_cron, description in kinds
    ]


def _request(order: Order) -> dg.RunRequest:
    return dg.RunRequest(job_name=order.job, partition_key=order.key, tags=history.tags_of(order))


class _Tick:
    """One look at the runs, the sources and the store."""

    def __init__(self, instance: dg.DagsterInstance, project: Project) -> None:
        self._instance = instance
        self._project = project
        # Runs first: one that ends during the survey is then awaited for a tick, not repeated.
        self._runs = history.unfinished_runs(instance)
        self._busy_keys = {run.tags.get(history.PARTITION_TAG) for run in self._runs}
        self._states = project.survey()
        self.awaited: set[str] = set()
        self.given_up: list[str] = []
        history.register(instance, self._states)

    def at_rest(self, chain: Chain) -> list[PartitionState]:
        in_chain = (state for state in self._states if chain_of(state.partition.source) is chain)
        return [state for state in in_chain if self._is_at_rest(state)]

    def due(self) -> list[Order]:
        preparing = self._preparing()
        datasets = DatasetState.of(self._project, self._states)
        ready = [d for d in datasets if self.awaited.isdisjoint(s.partition.key for s in d.missing)]
        if any(run.job_name == orders.PUBLISH for run in self._runs):
            return preparing
        if publishing := self._startable(orders.to_publish(ready)):
            return [*preparing, *publishing]
        plan = tensor_plan(self._project)
        plan.prune()
        encoding = orders.to_encode(plan, self._states)
        if not self._runs and not preparing:
            history.record_unseen(self._instance, self._states, with_cspace=not encoding)
        handing_over = orders.to_hand_over(DerivedOutputs(self._project, datasets))
        return [*preparing, *self._startable([*encoding, *handing_over])]

    def _preparing(self) -> list[Order]:
        due = []
        for state in self._states:
            if state.is_worth_a_run:
                order = orders.to_prepare(state)
                if self._is_worth_trying(order):
                    self.awaited.add(state.partition.key)
                    if self._project.config.automation.watch and self._is_at_rest(state):
                        due.append(order)
        return due

    def _is_worth_trying(self, order: Order) -> bool:
        if is_given_up := history.was_given_up(self._instance, order):
            self.given_up.append(order.key or order.job)
        return not is_given_up

    def _is_at_rest(self, state: PartitionState) -> bool:
        """Whether no run is at it, and nobody seems to be copying its files."""
        quiet = time.time() - self._project.last_change(state.partition)
        is_settled = abs(quiet) >= self._project.config.automation.settle_seconds
        return is_settled and state.partition.key not in self._busy_keys

    def _startable(self, wanted: Sequence[Order]) -> list[Order]:
        running = {(run.job_name, run.tags.get(history.PARTITION_TAG)) for run in self._runs}
        return [
            order
            for order in wanted
            if (order.job, order.key) not in running and self._is_worth_trying(order)
        ]
