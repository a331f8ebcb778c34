"""The planner says which runs are due. `tahqiq run`, the sensor and the schedules all ask it."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.digests import digest_of
from tahqiq.export.tensors.plan import TensorPlan
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status

PUBLISH = "publish"
EXPORT = "export"
REPORT = "write_report"


def preparing_job(chain: Chain) -> str:
    return f"prepare_{chain.name}"


def encoding_job(chain: Chain) -> str:
    return f"encode_{chain.name}"


class Phase(StrEnum):
    """The tasks of one phase do not depend on each other."""

    PREPARE = "Partitions"
    PUBLISH = "Publishing"
    ENCODE = "C-Space"
    DERIVE = "Writing exports and the report"


@dataclass(frozen=True, slots=True)
class Task:
    """A task is one run of a job, on one partition or on some datasets."""

    phase: Phase
    job: str
    signature: str
    """It digests the input, so that a run which failed on just this is not started again."""
    key: str | None = None
    datasets: tuple[str, ...] = ()


class RunHistory:
    """This tells the planner of past and present runs. The base class knows of none."""

    def is_running(self, task: Task) -> bool:
        return False

    def is_exhausted(self, task: Task) -> bool:
        """Tells whether the task has had all its tries."""
        return False

    def is_recorded(self, task: Task) -> bool:
        """Tells whether the history shows as done what the store holds as done.

        If not, the task is due: its run finds little to do, and turns its assets green.
        """
        return True


class Planner:
    """A planner compares the sources with the output, and changes neither.

    Only the partitions in `keys` are prepared; by default all. With `is_unattended`, nobody asked
    for this work just now, so files that are still being copied are waited for, and a partition
    that failed on bad input is left until that input changes.
    """

    def __init__(
        self,
        project: Project,
        keys: Collection[str] | None = None,
        *,
        rehash: bool = False,
        is_unattended: bool = False,
    ) -> None:
        self.project = project
        self.rehash = rehash
        with cycle_collector_paused():  # A survey may list half a million files.
            self.states = {state.partition.key: state for state in project.survey()}
        self.awaited: list[str] = []
        """These partitions have yet to be prepared, as of the last call of `due`."""
        self.given_up: list[str] = []
        """These partitions and jobs are due but have had their tries, as of that call."""
        self._keys = self.states.keys() if keys is None else keys
        self._is_unattended = is_unattended

    def refresh(self, key: str) -> None:
        """Looks again at a partition that a run has worked on."""
        self.states[key] = self.project.state(self.states[key].partition)

    def datasets(self) -> list[DatasetState]:
        return DatasetState.of(self.project, list(self.states.values()))

    def is_ready(self, dataset: DatasetState) -> bool:
        """Tells whether it is time to publish the dataset, or to say why it cannot be."""
        missing = {state.partition.key for state in dataset.missing}
        if not missing.isdisjoint(self.awaited):
            return False
        return self._is_unattended or dataset.can_publish or not missing.isdisjoint(self._keys)

    def due(self, history: RunHistory) -> Iterator[Task]:
        """Yields the tasks that can start now, phase by phase."""
        self.awaited, self.given_up = [], []
        yield from self._to_prepare(history)
        datasets = self.datasets()
        stale = [d.name for d in datasets if not d.artifact.is_current()]
        ready = list(filter(self.is_ready, datasets))
        signatures = [self._input_of(dataset) for dataset in ready if dataset.name in stale]
        names = tuple(dataset.name for dataset in ready)
        publish = Task(Phase.PUBLISH, PUBLISH, digest_of(signatures), datasets=names)
        if self._is_busy(publish, history):
            return
        # Planning reads the last version, which publishing may have to mend first.
        if signatures and self._is_due(publish, history, is_stale=True):
            yield publish
            return
        plan = tensor_plan(self.project)
        unencoded = {*plan.stale_keys(), *(plan.partitions if self.rehash else ())}
        orphans = unencoded - self.states.keys() - plan.partitions.keys()  # Publishing prunes them.
        if ready and not signatures and self._is_due(publish, history, is_stale=bool(orphans)):
            yield publish
            return
        published = [dataset for dataset in datasets if dataset.name not in stale]
        for candidates in (self._to_encode(plan, unencoded, published), self._to_derive(datasets)):
            for task, is_stale in candidates:
                if self._is_due(task, history, is_stale) and not self._is_busy(task, history):
                    yield task

    def _input_of(self, dataset: DatasetState) -> object:
        """Counts losses too, so that the sensor tries again once they are dealt with."""
        return dataset.artifact.signature, self._is_unattended and dataset.losses

    def _to_prepare(self, history: RunHistory) -> Iterator[Task]:
        for key, state in self.states.items():
            is_chosen, is_done = key in self._keys, state.status is Status.DONE
            is_hopeless = self._is_unattended and state.failed and not state.is_worth_a_run
            if (is_hopeless and not self.rehash) or not (is_chosen or self._is_unattended):
                continue
            job = preparing_job(chain_of(state.partition.source))
            task = Task(Phase.PREPARE, job, state.signature, key)
            if self._is_due(task, history, is_stale=self.rehash or not is_done):
                if not is_done:
                    self.awaited.append(key)
                if is_chosen and not self._is_busy(task, history) and self._is_settled(state):
                    yield task

    def _to_encode(
        self, plan: TensorPlan, stale: set[str], published: list[DatasetState]
    ) -> Iterator[tuple[Task, bool]]:
        """Yields each task that may be due, and whether its output is stale."""
        signature = digest_of(plan.settings, plan.choice) if stale else ""
        joined = {state.partition.key for dataset in published for state in dataset.done}
        for key, state in self.states.items():
            chain = chain_of(state.partition.source)
            if chain.is_audio and (key in stale or (plan.max_gb != 0 and key in joined)):
                yield Task(Phase.ENCODE, encoding_job(chain), signature, key), key in stale

    def _to_derive(self, datasets: list[DatasetState]) -> Iterator[tuple[Task, bool]]:
        derived = DerivedOutputs(self.project, datasets)
        if not derived.datasets:
            return
        stale = [e.artifact.signature for e in derived.exports if not e.artifact.is_current()]
        yield Task(Phase.DERIVE, EXPORT, digest_of(stale)), bool(stale)
        if not any(dataset.is_changing for dataset in datasets):
            report = derived.report
            yield Task(Phase.DERIVE, REPORT, report.signature), not report.is_current()

    def _is_due(self, task: Task, history: RunHistory, is_stale: bool) -> bool:
        if not is_stale and history.is_recorded(task):
            return False
        if is_exhausted := history.is_exhausted(task):
            self.given_up.append(task.key or task.job)
        return not is_exhausted

    def _is_busy(self, task: Task, history: RunHistory) -> bool:
        return self._is_unattended and history.is_running(task)

    def _is_settled(self, state: PartitionState) -> bool:
        """Tells whether nobody seems to be copying the partition's files."""
        if not self._is_unattended:
            return True
        quiet = time.time() - self.project.last_change(state.partition)
        return abs(quiet) >= self.project.config.automation.settle_seconds
