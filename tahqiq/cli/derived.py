"""`tahqiq export` and `tahqiq report` work on what is published."""

from collections.abc import Mapping

from tahqiq.cli.terminal import err, out
from tahqiq.config.export import ExportOptions
from tahqiq.core.export_formats import ExportFormat
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.selection import select
from tahqiq.export.formats import export_dataset
from tahqiq.pipeline.derived import DerivedOutputs, require_published
from tahqiq.pipeline.project import Project
from tahqiq.review.report.page import refresh_report
from tahqiq.store import resolve


def report(project: Project) -> None:
    require_published(project)
    derived = DerivedOutputs.of(project)
    if not all(dataset.artifact.is_current() for dataset in derived.manifests):
        err.print(
            "This shows the last run. Sources or settings have changed since.", style="yellow"
        )
    refresh_report(derived)
    out.print(f"Report: {derived.report_page}")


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
