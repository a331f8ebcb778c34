"""Finished partitions fan in to published datasets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tahqiq.core.digests import digest_of, sha256_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.datasets.draft import Builder, BuildInput
from tahqiq.datasets.locations import roots_of
from tahqiq.datasets.publish import CheckOutcome, nothing_vanishes, publish
from tahqiq.datasets.published import Card, Dataset, dataset_folder
from tahqiq.datasets.settings import dataset_settings
from tahqiq.datasets.versions import CARD, Versions
from tahqiq.pipeline.artifacts import Artifact
from tahqiq.pipeline.kinds import chain_of, kind_of
from tahqiq.pipeline.losses import HOW_TO_GO_ON, find_losses
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.store import join

IS_COMPLETE = "is_complete"


def checks_of(*builders: Builder[Any]) -> dict[str, str]:
    """Returns the name and description of each check that such datasets have to pass."""
    return {
        IS_COMPLETE: "Every partition is up to date, and none has failed or is out of reach.",
        nothing_vanishes.name: nothing_vanishes.description,
        **{check.name: check.description for builder in builders for check in builder.checks},
    }


@dataclass(frozen=True)
class DatasetState:
    """This is one dataset of the config, with the present state of its partitions."""

    project: Project
    name: str
    states: Sequence[PartitionState]

    @classmethod
    def of(cls, project: Project, states: Sequence[PartitionState]) -> list["DatasetState"]:
        return [
            cls(project, name, [state for state in states if state.partition.source in sources])
            for name, sources in project.config.datasets.items()
        ]

    @property
    def folder(self) -> str:
        return dataset_folder(self.project.config.output, self.name)

    @cached_property
    def done(self) -> list[PartitionState]:
        return [state for state in self.states if state.status is Status.DONE]

    @cached_property
    def missing(self) -> list[PartitionState]:
        return [state for state in self.states if state.status is not Status.DONE]

    @cached_property
    def can_publish(self) -> bool:
        """A partition that is only out of date is waited for, lest it drop out of the dataset."""
        if not (self.project.config.allow_incomplete and self.done):
            return not self.missing
        return all(s.failed or not self.project.is_being_redone(s) for s in self.missing)

    @cached_property
    def losses(self) -> list[str]:
        """Says what the last version has that is now out of reach, which holds back the next."""
        if self.can_publish and not self.project.config.allow_missing:
            with suppress(BadInputError, IndexError):  # No version is whole, so none is to be kept.
                last = self.published() or self.version(self.versions.published()[-1])
                return [*find_losses(self.project, self.states, last.at(self._roots))]
        return []

    @property
    def is_changing(self) -> bool:
        """Tells whether a partition has yet to be redone before the next version."""
        return any(not state.failed for state in self.missing) and not self.artifact.is_current()

    @cached_property
    def artifact(self) -> Artifact:
        config = self.project.config
        signature = digest_of(
            self.builder.version,
            dataset_settings(config, self.name),
            self.builder.outside_inputs(config, self.project.store),
            [(state.partition.key, state.receipts[-1].digest) for state in self.done],
            [state.partition.key for state in self.missing],
            self.can_publish,
        )
        return Artifact(self.project, f"manifests/{self.name}", signature)

    def published(self) -> Dataset | None:
        """Returns the last version that was published, which may be out of date."""
        try:
            return Dataset.open(self.folder, self.project.store)
        except BadInputError:
            return None

    @property
    def versions(self) -> Versions:
        return Versions(self.project.store, self.folder)

    def version(self, name: str | None = None) -> Dataset:
        """Opens the version whose name starts so, or else the last one."""
        if not (name or self.project.store.stat(join(self.folder, CARD))):
            raise ConfigError(f"Nothing is published in {self.folder} yet. Run `tahqiq run` first.")
        location = self.versions.location(self.versions.named(name)) if name else self.folder
        return replace(Dataset.open(location, self.project.store), hints=self._roots)

    def publish(self) -> list[CheckOutcome]:
        """Publishes a new version if one is due. If a verdict has problems, the old one stays."""
        if self.artifact.is_current():  # These very files have passed every check.
            return [CheckOutcome(name, ()) for name in checks_of(self.builder)]
        if not self.can_publish:
            return [CheckOutcome(IS_COMPLETE, tuple(str(state.problem) for state in self.missing))]
        if self.losses:
            return [CheckOutcome(IS_COMPLETE, (*self.losses, HOW_TO_GO_ON))]
        found = sum(state.summary.found for state in self.done)
        touched = {file: self._digest(file) for file in self.artifact.touched() or ()}
        publication = publish(self.builder, self._gathered(), found)
        if publication.is_published:
            dataset = publication.dataset
            names = [CARD, *dataset.card.files]
            copies = [join(self.folder, name) for name in names]
            self.artifact.record([*copies, *map(dataset.location, names)])
            if not (last := self.published()) or last.card.version != dataset.card.version:
                self.artifact.forget()  # Another machine has published since.
            mended = (file for file, digest in touched.items() if digest != self._digest(file))
            self.project.store.journal.damaged.update(mended)
        self.project.tell_damage()
        return [CheckOutcome(IS_COMPLETE, ()), *publication.verdicts]

    def look_for_rot(self) -> None:
        """Reads the published files, and has them written again if one has changed unseen."""
        if self.artifact.is_current() and (last := self.published()):
            copies = Card.model_validate_json(self.project.store.read(join(self.folder, CARD)))
            expected = {last.location(name): digest for name, digest in last.card.files.items()}
            expected |= {join(self.folder, name): digest for name, digest in copies.files.items()}
            if rotted := [file for file in expected if self._digest(file) != expected[file]]:
                self.project.store.journal.damaged.update(rotted)
                self.artifact.forget()

    def _digest(self, file: str) -> str | None:
        with suppress(FileNotFoundError):
            return sha256_of(self.project.store.open(file))
        return None

    @property
    def _roots(self) -> dict[str, str]:
        return roots_of(dataset_settings(self.project.config, self.name))

    @property
    def builder(self) -> Builder[Any]:
        return kind_of(self.project.config.datasets[self.name][0]).dataset

    def _gathered(self) -> BuildInput[Any]:
        states = {state.partition.key: state for state in self.done}
        return BuildInput(
            name=self.name,
            config=self.project.config,
            store=self.project.store,
            partitions=[state.partition for state in self.done],
            read=lambda partition: self.project.rows(states[partition.key]),
            progress=self.project.progress,
            missing=sorted(state.partition.key for state in self.missing),
            speakers_elsewhere=self._speakers_elsewhere,
        )

    def _speakers_elsewhere(self) -> Iterator[tuple[str, set[str] | None]]:
        own = self.project.config.datasets[self.name]
        for partition in self.project.partitions():
            if partition.source in own or not chain_of(partition.source).is_audio:
                continue
            if partition.source.has_reciter_partitions:
                yield partition.key, {partition.name}
            elif (state := self.project.state(partition)).status is Status.DONE:
                yield partition.key, {c.speaker for c in self.project.rows(state) if c.speaker}
            else:
                yield partition.key, None


def dataset_named(project: Project, name: str | None, version: str | None = None) -> DatasetState:
    """Finds a dataset by name or version. The default is the only one of speech, or recitation."""
    datasets = {dataset.name: dataset for dataset in DatasetState.of(project, states=())}
    if version and not name:
        holders = (d.name for d in datasets.values() if d.versions.fitting(version))
        name = next(holders, None)
    speech = [n for n, (first, *_) in project.config.datasets.items() if chain_of(first).is_audio]
    only, *others = speech or datasets
    name = name or (project.config.name if others else only)
    if name not in datasets:
        raise ConfigError(f"Choose a dataset with --dataset: {', '.join(datasets)}.")
    return datasets[name]
