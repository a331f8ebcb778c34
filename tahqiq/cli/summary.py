"""A run tells its user of each partition, and then of each dataset."""

from collections.abc import Sequence

from tahqiq.cli.notes import show_notes
from tahqiq.cli.terminal import err, out, show, table
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.names import counted, shortened
from tahqiq.datasets.diff import diff
from tahqiq.datasets.published import Card, Dataset
from tahqiq.labels.decisions import not_taken_back
from tahqiq.pipeline.applied import applied_decisions
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.models import ModelTarget
from tahqiq.pipeline.states import PartitionState
from tahqiq.stages.review import REVIEW_NOTE
from tahqiq.stages.review_files import read_decisions
from tahqiq.training.evaluation import scores_of


def show_partition(state: PartitionState, failure: str | None) -> None:
    key, summary = state.partition.key, state.summary
    if failure:
        err.print(f"✗ {key}: {failure}", style="red")
        return
    if summary.kept:
        err.print(f"✓ {key}: {summary.kept:,} of {summary.found:,} kept")
    else:
        reasons = "".join(f", {count:,} {reason}" for reason, count in summary.rejections.items())
        err.print(f"! {key}: 0 of {summary.found:,} kept{reasons}", style="yellow")
    for note in state.notes:
        err.print(f"  {note.title}: {note.brief}", style="yellow" if note.is_warning else "dim")


def show_outcome(derived: DerivedOutputs) -> None:
    show_notes(derived.project.notes())
    for dataset in derived.manifests:
        out.print()
        _show_dataset(dataset)
    out.print()
    _show_review(derived)
    for export in derived.exports:
        if export.artifact.is_current():
            out.print(f"Export: {export.folder}")
    if derived.report.is_current():
        out.print(f"Report: {derived.report_page}")
    _show_model(derived)


def _show_model(derived: DerivedOutputs) -> None:
    config = derived.project.config
    is_published = any(dataset.card.name == config.name for dataset in derived.datasets)
    target = ModelTarget.of(derived.project) if config.model and is_published else None
    if not (target and target.evaluation.is_current()):
        return
    out.print(f"Model: {target.folder}")
    if scores := scores_of(target):
        rates = f"WER {scores['wer']:.2%}, CER {scores['cer']:.2%}"
        out.print(f"Evaluation: {rates}, on {counted(scores['clips'], 'test clip')}")


def _show_review(derived: DerivedOutputs) -> None:
    """Tells at every run of the decisions that could not be carried over."""
    config, store = derived.project.config, derived.project.store
    states = [state for dataset in derived.manifests for state in dataset.states]
    for note in (note for state in states for note in state.notes if note.title == REVIEW_NOTE):
        out.print(f"{note.title}: {note.brief}", style="yellow")
    decisions = {d.key: d for d in not_taken_back(read_decisions(config, store))}.values()
    if not decisions or any(dataset.missing for dataset in derived.manifests):
        return
    applied = applied_decisions(config, store, (state.partition.key for state in states))
    if lost := [d.id or d.sha256 for d in decisions if d.digest not in applied]:
        out.print(
            f"Review: {len(lost):,} of {len(decisions):,} decisions match no clip: "
            f"{', '.join(lost)}. Their sound is gone. They are kept, and apply if it comes back.",
            style="yellow",
        )


def show_changes(before: Sequence[Dataset], after: Sequence[Dataset]) -> None:
    """Gives one line for each dataset that has a new version."""
    old = {dataset.card.name: dataset for dataset in before}
    for new in after:
        name, version = new.card.name, new.card.version
        if name not in old:
            out.print(f"{name}: version {version}.")
        elif old[name].card.version != version:
            try:
                out.print(str(diff(old[name], new)))
            except BadInputError:
                out.print(f"{name}: version {version}. The one before is too damaged to compare.")


def _show_dataset(dataset: DatasetState) -> None:
    published = dataset.published()
    if published is None or not dataset.artifact.is_current():
        kept = " The last good version stays in place." if published else ""
        out.print(f"{dataset.name}: not published.{kept}", style="bold red")
        if not dataset.can_publish:
            out.print(
                f"{len(dataset.missing)} of {len(dataset.states)} partitions are not done: "
                "see `tahqiq status`. To publish without them, set `allow_incomplete: true`."
            )
        return
    card = published.card
    counts = ", ".join(f"{card.counts[name]:,} {name}" for name in (*Split, "rejected"))
    out.print(f"{card.name}: {counts}", style="bold")
    if card.speaker_hours:
        _show_hours(card)
    if card.audio_hours:
        out.print(f"Audio: {card.audio_hours}")
    if card.pieces:
        recordings = counted(card.cut_recordings, "recording")
        out.print(f"Cut: {recordings} into {card.pieces:,} of these clips")
    if card.rejections:
        reasons = sorted(card.rejections.items(), key=lambda pair: -pair[1])
        out.print("Rejected: " + ", ".join(f"{count:,} {reason}" for reason, count in reasons))
    if card.kind == "recitation" and not card.counts[Split.TEST]:
        out.print("Test is empty. To hold out reciters, name them in `split.test_reciters`.")
    if card.missing_partitions:
        out.print(f"Published without: {', '.join(card.missing_partitions)}", style="yellow")
    for warning in (*card.shortfalls, *card.warnings):
        out.print(shortened(warning, "dataset.json"), style="yellow")
    out.print(f"Manifests: {dataset.folder}")


def _show_hours(card: Card) -> None:
    hours = table("hours", *Split)
    for speaker, spent in card.speaker_hours.items():
        hours.add_row(speaker, *(_hours(spent[split]) for split in Split))
    hours.add_row("all", *(_hours(card.hours[split]) for split in Split), style="bold")
    show(hours)


def _hours(hours: float) -> str:
    return f"{hours:,.3f}" if hours else "-"
