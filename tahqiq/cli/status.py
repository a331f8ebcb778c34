"""`tahqiq status` shows what is done, stale or failed."""

import json
from dataclasses import asdict
from typing import Any

from tahqiq.cli.notes import show_notes
from tahqiq.cli.terminal import out, show, table
from tahqiq.core.hours import Hours
from tahqiq.pipeline.losses import HOW_TO_GO_ON
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status

_STYLES = {Status.DONE: None, Status.STALE: "yellow", Status.FAILED: "red"}


def status(project: Project, *, as_json: bool) -> None:
    states = project.survey()
    partitions = [_of_partition(state) for state in states]
    datasets = [_of_dataset(dataset) for dataset in DatasetState.of(project, states)]
    notes = project.notes()
    if as_json:
        sources = [{"name": name, "notes": [*map(asdict, own)]} for name, own in notes.items()]
        told = {"partitions": partitions, "datasets": datasets, "sources": sources}
        print(json.dumps(told, indent=2))
        return
    listed = table("partition", "status", "kept", "rejected", "hours", "heard", "lost", words=2)
    for row, state in zip(partitions, states, strict=True):
        where = f" at {row['stage']}" if row["stage"] else ""
        hours = row["hours"], state.summary.hours.heard, state.summary.hours.all_lost
        figures = (f"{row['kept']:,}", f"{row['rejected']:,}", *map("{:,.3f}".format, hours))
        listed.add_row(row["key"], row["status"] + where, *figures, style=_STYLES[row["status"]])
    show(listed)
    out.print()
    show_notes(notes)
    for state in states:
        if state.failed:
            out.print(state.problem, style="red")
    for row in datasets:
        version = (
            f"version {row['version']} in {row['folder']}" if row["version"] else "unpublished"
        )
        out.print(f"{row['name']}: {row['status']}, {version}", style=_STYLES[row["status"]])
        for loss in (*row["losses"], HOW_TO_GO_ON) if row["losses"] else ():
            out.print(f"  {loss}", style="red")
        if older := [name for name in row["versions"][::-1] if name != row["version"]]:
            names = [f"{name} (pinned)" if name in row["pinned"] else name for name in older]
            out.print(f"  Older versions: {', '.join(names)}")
        if row["audio_hours"]:
            out.print(f"  {Hours(**row['audio_hours'])}")


def _of_partition(state: PartitionState) -> dict[str, Any]:
    summary = state.summary
    return {
        "key": state.partition.key,
        "status": state.status,
        "stage": state.next_stage,
        "failure": state.failed.failure if state.failed else None,
        "found": summary.found,
        "kept": summary.kept,
        "rejected": summary.found - summary.kept,
        "hours": round(summary.seconds / 3600, 6),
        "audio_hours": asdict(summary.hours),
        "notes": {
            note.title: " ".join(each.text for each in state.notes if each.title == note.title)
            for note in state.notes
        },
    }


def _of_dataset(dataset: DatasetState) -> dict[str, Any]:
    published = dataset.published()
    is_current = dataset.artifact.is_current()
    losses = [] if is_current else dataset.losses
    if is_current:
        state = Status.DONE
    else:
        is_blocked = not dataset.can_publish and any(state.failed for state in dataset.missing)
        state = Status.FAILED if is_blocked or losses else Status.STALE
    return {
        "name": dataset.name,
        "status": state,
        "folder": dataset.folder,
        "version": published.card.version if published else None,
        "audio_hours": published.card.model_dump()["audio_hours"] if published else None,
        "missing": [state.partition.key for state in dataset.missing],
        "losses": losses,
        "versions": dataset.versions.published(),
        "pinned": sorted(dataset.versions.pinned()),
    }
