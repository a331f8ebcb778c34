"""Finds the published data that a new version would lose, as when a disk is not mounted.

A partition is lost if most of its published files cannot be read, or if its folder was emptied.
Deleting files, or a whole folder on a disk, is a plain removal. A bucket has no empty folders, so
there a folder that is gone may have been emptied, and counts as lost.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from tahqiq.core.items import Item, Reason
from tahqiq.core.names import is_litter
from tahqiq.core.rows import ReleaseRow, Row
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.chains import CHECKING_STAGES
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.sources.folders import Folders
from tahqiq.store import is_url, name_of, parent_of

HOW_TO_GO_ON = (
    "Bring the data back, and run again. If you meant to remove it, run once with --allow-missing."
)
_UNREAD = (Reason.DAMAGED, Reason.INCOMPLETE, Reason.CHECKSUM)

_Place = tuple[str, str | None]
"""These are a file's path, and a member of it."""


def find_losses(project: Project, states: Sequence[PartitionState], last: Dataset) -> Iterator[str]:
    """Yields a sentence for each partition of the last version that is lost.

    A file that the config no longer selects is not lost, nor is one that was only renamed.
    """
    published: defaultdict[str, dict[_Place, str | None]] = defaultdict(dict)
    for _, row in last.kept(Row):
        whole = getattr(row, "origin", None) or row
        published[_partition_of(row)][whole.path, whole.member] = whole.sha256
    states_of: defaultdict[str, list[PartitionState]] = defaultdict(list)
    for state in states:
        source = state.partition.source.name
        for name in {state.partition.key, f"{source}/{state.partition.name}", source}:
            states_of[name].append(state)
    remains = _Remains(project, published)

    @cache
    def hashes_in_new_partitions() -> set[str | None]:
        new = (state for state in states if state.partition.key not in published)
        return {_hash(item) for state in new for item in project.rows(state) if _is_read(item)}

    for name, files in sorted(published.items()):
        if not _may_have_shrunk(states_of[name], len(files)):
            continue
        items = [item for state in states_of[name] for item in project.rows(state)]
        read = {_place(item) for item in items if _is_read(item)}
        unread = {_place(item) for item in items} - read
        known = {_hash(item) for item in items if _is_read(item)} | hashes_in_new_partitions()
        missing = [at for at, sha256 in files.items() if at not in read and sha256 not in known]
        gone = [path for path, _ in missing if not remains.exists(path)]
        lost = [at[0] for at in missing if at in unread and remains.exists(at[0])]
        lost += filter(remains.is_behind_a_dead_link, gone)
        if len(gone) == len(files) and (states_of[name] or remains.was_emptied(name, gone[0])):
            lost = gone
        if len(lost) > len(files) - len(missing):
            yield (
                f"{name}: {len(lost):,} of its {len(files):,} published files are gone or "
                f"unreadable, such as {min(lost)}."
            )


class _Remains:
    """Looks at what is left where published files were."""

    def __init__(self, project: Project, published: Mapping[str, Collection[_Place]]) -> None:
        self._list = cache(Folders(project.store).list)
        self._files = cache(lambda folder: {entry.path for entry in self._list(folder).files})
        self._a_file_of = {name: min(path for path, _ in at) for name, at in published.items()}
        self._sources = {source.name for source in project.config.sources}

    def exists(self, path: str) -> bool:
        return path in self._files(parent_of(path))

    def is_behind_a_dead_link(self, path: str) -> bool:
        return any(Path(at).is_symlink() and not Path(at).exists() for at in _folders_above(path))

    def was_emptied(self, name: str, path: str) -> bool:
        """Tells whether a vanished partition's folder is left, or an empty one that it shared."""
        above = [*_folders_above(path)]
        own = next((at for at in above if name_of(at) == unquote(name_of(name))), None)
        if own and (is_url(own) or Path(own).is_dir()):
            return True
        empty = [at for at in takewhile(self._is_empty, above) if is_url(at) or Path(at).is_dir()]
        if empty and name.partition("/")[0] not in self._sources:
            return True  # With no config, a source that has become empty is simply not found.
        others = [file for other, file in self._a_file_of.items() if other != name]
        return any(file.startswith(f"{at}/") for at in empty for file in others)

    def _is_empty(self, folder: str) -> bool:
        listing = self._list(folder)
        return not listing.folders and all(is_litter(file.name) for file in listing.files)


def _folders_above(path: str) -> Iterator[str]:
    """Yields the folders that hold a file, from the nearest."""
    top = 2 if is_url(path) else 1
    return (path.rsplit("/", depth)[0] for depth in range(1, path.count("/") - top + 1))


def _partition_of(row: Row) -> str:
    """Names the row's partition, or its source if the row tells no more."""
    if isinstance(row, ReleaseRow):
        return row.id.removesuffix(f"/{row.episode_id}")
    return getattr(row, "partition", row.source)


def _may_have_shrunk(states: Sequence[PartitionState], kept: int) -> bool:
    """Tells from the receipts alone. A partition that is not done is `allow_incomplete`'s case."""
    checked = [s.receipts[:CHECKING_STAGES][-1].summary for s in states if s.status is Status.DONE]
    unread = sum(summary.rejections.get(reason, 0) for summary in checked for reason in _UNREAD)
    read = sum(summary.found for summary in checked) - unread
    return len(checked) == len(states) and (read < kept or 2 * unread > kept)


def _place(item: Item) -> _Place:
    whole = item.origin or item.blob
    return whole.path, whole.member


def _hash(item: Item) -> str | None:
    return (item.origin or item).sha256


def _is_read(item: Item) -> bool:
    reason = item.rejection and item.rejection.reason
    return reason != Reason.DAMAGED and (reason not in _UNREAD or item.sha256 is not None)
