"""C-Space tensors, exports and the report are derived from the published datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.export_formats import ExportFormat
from tahqiq.datasets.published import Dataset
from tahqiq.export.formats import export_dataset, is_exportable
from tahqiq.export.tensors.plan import TensorPlan, make_plan
from tahqiq.pipeline.artifacts import Artifact
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import join

REPORT_VERSION = 3
EXPORT_VERSION = 3


@dataclass(frozen=True)
class ExportTarget:
    """This is one dataset in one of the formats that the config names."""

    project: Project
    dataset: Dataset
    format: ExportFormat

    @classmethod
    def of(cls, project: Project, datasets: Sequence[Dataset]) -> list["ExportTarget"]:
        formats = project.config.export.formats
        return [
            cls(project, dataset, format_)
            for dataset in datasets
            for format_ in formats
            if dataset.is_speech and is_exportable(dataset.card.kind, format_)
        ]

    @property
    def folder(self) -> str:
        return join(self.project.config.output, self.artifact.name)

    @property
    def artifact(self) -> Artifact:
        card = self.dataset.card
        signature = digest_of(
            EXPORT_VERSION, card.version, self.dataset.roots, self.project.config.export
        )
        return Artifact(self.project, f"exports/{card.name}/{self.format}", signature)

    def write(self) -> None:
        options, progress = self.project.config.export, self.project.progress
        done = export_dataset(self.dataset, self.format, self.folder, options, progress=progress)
        self.artifact.record(done.indexes)


@dataclass(frozen=True)
class DerivedOutputs:
    project: Project
    manifests: Sequence[DatasetState]

    @classmethod
    def of(cls, project: Project) -> "DerivedOutputs":
        return cls(project, DatasetState.of(project, project.survey()))

    @cached_property
    def datasets(self) -> list[Dataset]:
        return published_datasets(self.project)

    @cached_property
    def exports(self) -> list[ExportTarget]:
        return ExportTarget.of(self.project, self.datasets)

    @cached_property
    def report(self) -> Artifact:
        versions = [dataset.card.version for dataset in self.datasets]
        evidence = [joined.artifact.signature for joined in self.manifests]
        review = read_decisions(self.project.config, self.project.store)
        signature = digest_of(REPORT_VERSION, versions, evidence, review)
        return Artifact(self.project, "report", signature)

    @property
    def report_page(self) -> str:
        return join(self.project.config.output, "report", "index.html")


def published_datasets(project: Project) -> list[Dataset]:
    """Returns the last good version of each dataset, and looks at no source."""
    return [
        found for joined in DatasetState.of(project, states=()) if (found := joined.published())
    ]


def require_published(project: Project) -> list[Dataset]:
    if datasets := published_datasets(project):
        return datasets
    output = project.config.output
    raise ConfigError(f"Nothing is published in {output} yet. Run `tahqiq run` first.")


def tensor_plan(project: Project) -> TensorPlan:
    speech = [dataset for dataset in published_datasets(project) if dataset.is_speech]
    return make_plan(project.config, project.store, speech)
