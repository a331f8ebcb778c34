"""Finds the published data that a new version would lose, as when a disk is not mounted.

Nothing tells a folder that was deleted on purpose from one that was lost: in a bucket an emptied
folder is simply gone. So every kind of source and store has one rule. A partition is lost when
most of its published files are gone or unreadable.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from tahqiq.core.items import Item, Reason
from tahqiq.core.rows import ReleaseRow, Row
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.sources.folders import Folders
from tahqiq.store import parent_of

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
    folders = Folders(project.store)

    @cache
    def files_in(folder: str) -> set[str]:
        return {entry.path for entry in folders.list(folder).files}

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
        lost = [
            path
            for (path, member), sha256 in files.items()
            if (path, member) not in read and sha256 not in known
            if (path, member) in unread or path not in files_in(parent_of(path))
        ]
        if 2 * len(lost) > len(files):
            yield (
                f"{name}: {len(lost):,} of its {len(files):,} published files are gone or "
                f"unreadable, such as {min(lost)}."
            )


def _partition_of(row: Row) -> str:
    """Names the row's partition, or its source if the row tells no more."""
    if isinstance(row, ReleaseRow):
        return row.id.removesuffix(f"/{row.episode_id}")
    return getattr(row, "partition", row.source)


def _may_have_shrunk(states: Sequence[PartitionState], kept: int) -> bool:
    """Tells from the receipts alone. A partition that is not done is `allow_incomplete`'s case."""
    checked = [state.receipts[:3][-1].summary for state in states if state.status is Status.DONE]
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
