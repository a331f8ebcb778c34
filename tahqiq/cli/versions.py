"""`tahqiq diff`, `tahqiq pin` and `tahqiq gc` work on the versions of datasets."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from tahqiq.cli.terminal import err, out, show, table
from tahqiq.core.errors import ConfigError
from tahqiq.datasets.diff import ChangeKind, Diff, diff
from tahqiq.pipeline.garbage import Garbage, collect, find_garbage
from tahqiq.pipeline.manifests import DatasetState, dataset_named
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.store import Entry

CHANGES_SHOWN = 10


def show_diff(
    project: Project, name: str | None, old: str | None, new: str | None, *, as_json: bool
) -> None:
    dataset = dataset_named(project, name, new or old)
    newer = dataset.version(new)
    found = diff(dataset.version(old or _before(dataset, newer.card.version)), newer)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        _show_changes(found)


def _before(dataset: DatasetState, version: str) -> str:
    if others := [name for name in dataset.versions.published() if name != version]:
        return others[-1]
    raise ConfigError(f"{dataset.name} has only the version {version}, so nothing to compare.")


def _show_changes(found: Diff) -> None:
    out.print(str(found), style="bold")
    for key, values in found.settings.items():
        old, new = ("unset" if v is None else json.dumps(v, ensure_ascii=False) for v in values)
        out.print(f"  {key}: {old} → {new}")
    for kind in ChangeKind:
        if changes := found.of_kind(kind):
            out.print(f"\n{len(changes):,} {kind}", style="bold")
        for change in changes[:CHANGES_SHOWN]:
            lists = " → ".join(dict.fromkeys(filter(None, (change.before, change.after))))
            out.print(f"  {change.id} ({lists}) {change.why}")
        if len(changes) > CHANGES_SHOWN:
            out.print(f"  and {len(changes) - CHANGES_SHOWN:,} more, which --json lists")


def pin(project: Project, name: str | None, version: str | None, *, remove: bool) -> None:
    dataset = dataset_named(project, name, version)
    versions = dataset.versions
    chosen = versions.named(version) if version else dataset.version().card.version
    (versions.unpin if remove else versions.pin)(chosen)
    out.print(f"{'Unpinned' if remove else 'Pinned'} {versions.location(chosen)}")


def gc(project: Project, keep: int, *, deletes: bool) -> None:
    with StateFolder.of(project.config).turn_to_run(err.print):
        garbage = find_garbage(project, keep)
        _show_garbage(garbage)
        if deletes:
            collect(project, garbage)
    if not garbage.files:
        out.print("There is nothing to free.")
    elif deletes:
        out.print(f"Freed {_megabytes(garbage.files)} MB.")
    else:
        out.print(f"Nothing was deleted. Add --yes to free {_megabytes(garbage.files)} MB.")


def _show_garbage(garbage: Garbage) -> None:
    groups = {
        **{f"version {old.version} of {old.dataset}": old.files for old in garbage.versions},
        "cuts": garbage.cuts,
        "tables of partitions that are gone": garbage.tables,
        "cache entries": garbage.cache_entries,
    }
    listed = table("no longer needed", "files", "MB")
    for name, files in groups.items():
        if files:
            listed.add_row(name, f"{len(files):,}", _megabytes(files))
    if listed.rows:
        show(listed)
    for sentence in garbage.spared:
        out.print(sentence)


def _megabytes(files: Sequence[Entry]) -> str:
    return f"{sum(file.size for file in files) / 1e6:,.2f}"
