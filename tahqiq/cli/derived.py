"""`tahqiq export` and `tahqiq report` work on what is published."""

from collections.abc import Mapping

from tahqiq.cli.terminal import err, out
from tahqiq.config.export import ExportOptions
from tahqiq.core.errors import ConfigError
from tahqiq.core.export_formats import ExportFormat
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.selection import select
from tahqiq.export.formats import export_dataset
from tahqiq.pipeline.derived import DerivedOutputs, published_datasets
from tahqiq.pipeline.manifests import dataset_named
from tahqiq.pipeline.project import Project
from tahqiq.review.report.page import refresh_report
from tahqiq.store import resolve

_NOTHING_YET = "Nothing is published in {output} yet. Run `tahqiq run` first."


def report(project: Project) -> None:
    derived = DerivedOutputs.of(project)
    if not derived.datasets:
        raise ConfigError(_NOTHING_YET.format(output=project.config.output))
    if not all(dataset.artifact.is_current() for dataset in derived.manifests):
        err.print(
            "This shows the last run. Sources or settings have changed since.", style="yellow"
        )
    refresh_report(derived)
    out.print(f"Report: {derived.report_page}")


def speech_dataset(project: Project, name: str | None, version: str | None) -> Dataset:
    """Opens the dataset that a command means: by default the only one of speech, or recitation."""
    datasets = {dataset.card.name: dataset for dataset in published_datasets(project)}
    if not datasets:
        raise ConfigError(_NOTHING_YET.format(output=project.config.output))
    speech = [known for known, dataset in datasets.items() if dataset.is_speech] or [*datasets]
    if version:
        name = dataset_named(project, name, version).name
    name = name or (speech[0] if len(speech) == 1 else project.config.name)
    if name not in datasets:
        raise ConfigError(f"Choose a published dataset with --dataset: {', '.join(speech)}.")
    return dataset_named(project, name).version(version)


def export(
    project: Project,
    dataset: Dataset,
    rows: str | None,
    format_: ExportFormat,
    to: str,
    given: Mapping[str, object],
) -> None:
    configured = project.config.export.model_dump(exclude={"formats"})
    options = ExportOptions.model_validate(configured | {k: v for k, v in given.items() if v})
    chosen = select(rows or dataset, dataset=dataset)
    done = export_dataset(chosen, format_, resolve(to), options, progress=project.progress)
    counts = ", ".join(f"{count:,} {split}" for split, count in done.clips.items())
    out.print(f"Exported {dataset.card.name} as {format_} to {done.location}: {counts}.")
    if dataset.is_named and not rows:
        out.print(
            f"`tahqiq gc` spares its version until `tahqiq pin --remove {dataset.card.version}`."
        )
