"""The planner says which runs are due. `tahqiq run`, the sensors and the schedules all ask it."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.export.tensors.plan import TensorPlan
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.models import ModelTarget
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.stages.review_files import read_decisions

PUBLISH = "publish"
EXPORT = "export"
REPORT = "write_report"
TRAIN = "train_model"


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
    TRAIN = "Training and scoring the model"


@dataclass(frozen=True, slots=True)
class Task:
    """A task is one run of a job, on one partition or on some datasets."""

    phase: Phase
    job: str
    signature: str
    """It changes with any file, setting or decision, and not with the progress of the work."""
    key: str | None = None
    stages_done: int = 0
    """The run leaves out this many of the partition's first stages, as they still hold."""
    datasets: tuple[str, ...] = ()
    is_rehash: bool = False


class RunHistory:
    """This tells the planner of past and present runs. The base class knows of none."""

    def is_running(self, task: Task) -> bool:
        return False

    def why_held(self, task: Task) -> str | None:
        """Says why the task is not to be started again, if it is not."""
        return None

    def has_rehashed(self, task: Task) -> bool:
        """Tells whether the rehash under way has been through this task."""
        return False


def awaits_partitions(dataset: DatasetState) -> bool:
    """Tells whether it is too early to publish the dataset, or to say that it cannot be."""
    return not dataset.can_publish and any(not state.failed for state in dataset.missing)


class Planner:
    """A planner compares the sources with the output.

    Only the partitions in `keys` are prepared; by default all. Those in `rehash` are read again
    even if they are up to date. With `is_unattended`, nobody asked for this work just now, so files
    that are still being copied are waited for, and a partition that failed on bad input is left
    until that input changes.
    """

    def __init__(
        self,
        project: Project,
        keys: Collection[str] | None = None,
        *,
        rehash: Collection[str] = (),
        is_unattended: bool = False,
    ) -> None:
        self.project = project
        self.survey()
        self._keys = set(self.states) if keys is None else keys
        self._rehash = rehash
        self._is_unattended = is_unattended
        self.awaited: list[str] = []
        """These partitions have yet to be prepared, as of the last call of `due`."""
        self.is_settling = False
        """The files of one of them seemed to be still on their way."""
        self.held: list[str] = []
        """These are the reasons why tasks that are due were not given, as of that call."""
        self.current: list[Task] = []
        """These tasks were found to have nothing to do, as of that call."""

    def survey(self) -> None:
        """Reads the decisions and the state of each partition, which any run may have changed."""
        config = self.project.config
        decisions = read_decisions(config, self.project.store)
        with cycle_collector_paused():  # A survey may list half a million files.
            states = self.project.survey()
        self.states = {state.partition.key: state for state in states}
        self.datasets = DatasetState.of(self.project, states)
        listings = [(state.receipts or [state])[0].signature for state in states]
        self._inputs = digest_of(config, decisions, listings)

    def is_ready(self, dataset: DatasetState) -> bool:
        """Tells whether it is time to publish the dataset, or to say why it cannot be."""
        keys = {state.partition.key for state in dataset.states}
        if awaits_partitions(dataset) or not keys.isdisjoint(self.awaited):
            return False
        is_chosen = any(state.partition.key in self._keys for state in dataset.missing)
        return self._is_unattended or dataset.can_publish or is_chosen

    def due(self, history: RunHistory) -> Iterator[Task]:
        """Yields the tasks that can start now, phase by phase."""
        self.awaited, self.held, self.current, self.is_settling = [], [], [], False
        yield from self._to_prepare(history)
        ready = list(filter(self.is_ready, self.datasets))
        current = [dataset for dataset in self.datasets if dataset.artifact.is_current()]
        names = tuple(dataset.name for dataset in current)
        self.current.append(Task(Phase.PUBLISH, PUBLISH, self._inputs, datasets=names))
        stale = [dataset for dataset in ready if dataset.name not in names]
        is_rehash = bool(self._rehash and ready) and not history.has_rehashed(self.current[-1])
        publish = self._publishing(ready if is_rehash else stale, is_rehash=is_rehash)
        if history.is_running(publish):
            return
        # Planning the rest reads the last version, which publishing may have to mend first.
        if publish.datasets and not self._is_held(publish, history):
            yield publish
            return
        plan = tensor_plan(self.project)
        unencoded = set(plan.stale_keys())
        has_orphans = bool(unencoded - self.states.keys() - plan.partitions.keys())
        if has_orphans and ready and not stale:  # Publishing deletes a lost partition's tensors.
            publish = self._publishing(ready, is_rehash=False)
            if not self._is_held(publish, history):
                yield publish
                return
        published = [dataset for dataset in ready if dataset.name in names]
        encoding = self._to_encode(plan, unencoded, published, history)
        for candidates in (encoding, self._to_derive(), self._to_train(published)):
            for task, is_due in candidates:
                if not is_due:
                    self.current.append(task)
                elif not history.is_running(task) and not self._is_held(task, history):
                    yield task

    def _to_prepare(self, history: RunHistory) -> Iterator[Task]:
        for key, state in self.states.items():
            job = preparing_job(chain_of(state.partition.source))
            task = Task(Phase.PREPARE, job, self._inputs, key, len(state.receipts))
            if key in self._rehash and not history.has_rehashed(task):
                task = Task(Phase.PREPARE, job, self._inputs, key, is_rehash=True)
            elif state.status is Status.DONE or (self._is_unattended and not state.is_worth_a_run):
                continue
            is_chosen = key in self._keys
            if history.is_running(task) or (self._is_unattended and not is_chosen):
                self.awaited.append(key)
            elif is_chosen and not self._is_held(task, history):
                self.awaited.append(key)
                if self._is_settled(state):
                    yield task
                else:
                    self.is_settling = True

    def _publishing(self, datasets: list[DatasetState], *, is_rehash: bool) -> Task:
        names = tuple(dataset.name for dataset in datasets)
        # Losses count too, so that the sensor tries again once an emptied folder is deleted.
        inputs = [(d.artifact.signature, self._is_unattended and d.losses) for d in datasets]
        signature = digest_of(self._inputs, inputs)
        return Task(Phase.PUBLISH, PUBLISH, signature, datasets=names, is_rehash=is_rehash)

    def _to_encode(
        self, plan: TensorPlan, stale: set[str], published: list[DatasetState], history: RunHistory
    ) -> Iterator[tuple[Task, bool]]:
        """Yields a task for each partition that has a share of the tensors, and if it is due."""
        joined = {state.partition.key for dataset in published for state in dataset.done}
        for key, state in self.states.items():
            chain = chain_of(state.partition.source)
            if chain.is_audio and (key in stale or (plan.max_gb != 0 and key in joined)):
                is_rehash = key in self._rehash and key in plan.partitions and key in joined
                job = encoding_job(chain)
                task = Task(Phase.ENCODE, job, self._inputs, key, is_rehash=is_rehash)
                yield task, key in stale or (is_rehash and not history.has_rehashed(task))

    def _to_derive(self) -> Iterator[tuple[Task, bool]]:
        derived = DerivedOutputs(self.project, self.datasets)
        if not derived.datasets:
            return
        are_current = all(export.artifact.is_current() for export in derived.exports)
        yield Task(Phase.DERIVE, EXPORT, self._inputs), not are_current
        if not any(dataset.is_changing for dataset in self.datasets):
            yield Task(Phase.DERIVE, REPORT, self._inputs), not derived.report.is_current()

    def _to_train(self, published: list[DatasetState]) -> Iterator[tuple[Task, bool]]:
        """Waits for the dataset to be up to date, so that no hour goes into a passing version."""
        config, task = self.project.config, Task(Phase.TRAIN, TRAIN, self._inputs)
        if not any(dataset.name == config.name for dataset in published):
            return
        try:
            target = ModelTarget.of(self.project)
        except ConfigError:  # The run will say what is wrong, and hold back nothing else.
            yield task, True
            return
        if target and not target.model.is_current():
            yield task, True
        elif target:
            is_scored = target.evaluation.is_current()
            yield replace(task, stages_done=0 if is_scored else 1), not is_scored

    def _is_held(self, task: Task, history: RunHistory) -> bool:
        if reason := history.why_held(task):
            self.held.append(reason)
        return reason is not None

    def _is_settled(self, state: PartitionState) -> bool:
        """Tells whether nobody seems to be copying the partition's files."""
        if not self._is_unattended:
            return True
        quiet = time.time() - self.project.last_change(state.partition)
        return abs(quiet) >= self.project.config.automation.settle_seconds
