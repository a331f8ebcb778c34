"""Tells data that is out of reach, as on a disk that is not mounted, from data that was deleted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile

from tahqiq.config.partitions import Partition
from tahqiq.core.items import Item, Reason
from tahqiq.core.names import is_litter
from tahqiq.core.rows import Row
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.sources.folders import Folders
from tahqiq.store import name_of, parent_of

LOSSES_SHOWN = 20

_HOW_TO_GO_ON = (
    "Bring the data back, and run again. To publish without it, delete what is left of it, "
    "or run with --allow-missing (`allow_missing: true` in the config)."
)
_UNREAD = (Reason.DAMAGED, Reason.INCOMPLETE, Reason.CHECKSUM)

_Place = tuple[str, str | None]
"""These are a file's path, and a member of it."""


def find_losses(project: Project, states: Sequence[PartitionState], last: Dataset) -> list[str]:
    """Returns a sentence for each partition that is empty, or most of which cannot be read."""
    kept: defaultdict[str, set[_Place]] = defaultdict(set)
    for _, row in last.kept(Row):
        whole = getattr(row, "origin", None) or row
        kept[getattr(row, "partition", row.source)].add((whole.path, whole.member))
    by_key: defaultdict[str, list[PartitionState]] = defaultdict(list)
    for state in states:  # The rows of robot data name only their source.
        by_key[state.partition.key].append(state)
        by_key[state.partition.source.name].append(state)
    inspector = _Inspector(project, [*by_key], kept)
    # With no config, a source that has become empty is simply not found.
    dropped = sorted({key.partition("/")[0] for key in kept} - by_key.keys())
    return [
        *(
            f"{name}: {last.roots[name]} holds nothing now."
            for name in dropped
            if inspector.is_vacant(last.roots[name])
        ),
        *(
            f"{key}: {loss}"
            for key, places in sorted(kept.items())
            if key.partition("/")[0] in by_key
            and _may_have_shrunk(by_key.get(key, []), len(places))
            and (loss := inspector.loss(key, by_key.get(key, [])))
        ),
    ]


def with_advice(losses: Sequence[str]) -> tuple[str, ...]:
    """Returns the lines to show for some losses, the last of which says how to go on."""
    more = len(losses) - LOSSES_SHOWN
    return *losses[:LOSSES_SHOWN], f"So it is with {more:,} more. " * (more > 0) + _HOW_TO_GO_ON


def _may_have_shrunk(states: Sequence[PartitionState], kept: int) -> bool:
    """Tells from the receipts alone. A partition that is not done is `allow_incomplete`'s case."""
    checked = [state.receipts[:3][-1].summary for state in states if state.status is Status.DONE]
    unread = sum(summary.rejections.get(reason, 0) for summary in checked for reason in _UNREAD)
    read = sum(summary.found for summary in checked) - unread
    return len(checked) == len(states) and (read < kept or 2 * unread > kept)


class _Inspector:
    def __init__(
        self, project: Project, keys: Sequence[str], kept: Mapping[str, set[_Place]]
    ) -> None:
        self._project, self._keys, self._kept = project, keys, kept
        self._folders = folders = Folders(project.store)
        self._files = cache(lambda folder: {entry.path for entry in folders.list(folder).files})

    def loss(self, key: str, states: Sequence[PartitionState]) -> str | None:
        kept = self._kept[key]
        items = [item for state in states for item in self._project.rows(state)]
        unread = {_place(item) for item in items if _is_unread(item)}
        read = {_place(item) for item in items} - unread
        root = self._root(key)
        gone = sorted(path for path, _ in kept - read)
        links = [link for path in gone if (link := self._dead_link(path, root))]
        broken = sorted(path for path, _ in kept & unread if self._exists(path))
        if len(links) + len(broken) > len(read & kept):
            cause = f"{links[0]} is a link to nothing" if links else f"one is {broken[0]}"
            count = f"{len(links) + len(broken):,} of its {len(kept):,}"
            return f"{count} published files can no longer be read: {cause}."
        if read or any(map(self._exists, gone)):
            return None
        if folder := parent_of(gone[0]) if states else self._emptied(key, gone[0], root):
            return f"{folder} holds none of its {len(kept):,} published files."
        return None

    def is_vacant(self, folder: str) -> bool:
        """Tells whether it is a link to nothing, or an empty folder, as a mount point is."""
        listing = self._folders.list(folder)
        is_empty = not listing.folders and all(is_litter(file.name) for file in listing.files)
        return is_empty and (self._exists(folder) or self._is_folder(folder))

    def _is_folder(self, path: str) -> bool:
        return path in self._folders.list(parent_of(path)).folders

    def _root(self, key: str) -> str:
        name = key.partition("/")[0]
        return next(s.path for s in self._project.config.sources if s.name == name)

    def _exists(self, path: str) -> bool:
        return path in self._files(parent_of(path))

    def _dead_link(self, path: str, root: str) -> str | None:
        """Finds a link to nothing on the way to a file. A listing shows one as a file."""
        return next(filter(self._exists, _folders_above(path, root)), None)

    def _emptied(self, key: str, path: str, root: str) -> str | None:
        """Returns what is left of a partition's folder, or of one that it shared with others."""
        if any(other.startswith(f"{key}/") for other in self._keys):
            return None
        name = name_of(Partition.from_key(self._project.config, key).name)
        own = next((at for at in _folders_above(path, root) if name_of(at) == name), None)
        if own and self._is_folder(own):
            return own
        shared = next(filter(self.is_vacant, _folders_above(path, root)), None)
        others = (next(iter(places))[0] for other, places in self._kept.items() if other != key)
        return shared if shared and any(at.startswith(f"{shared}/") for at in others) else None


def _folders_above(path: str, root: str) -> Iterator[str]:
    """Yields the folders between a file and the root, from the nearest."""
    folders = (path.rsplit("/", depth)[0] for depth in range(1, path.count("/")))
    return takewhile(lambda folder: folder.startswith(f"{root}/"), folders)


def _place(item: Item) -> _Place:
    whole = item.origin or item.blob
    return whole.path, whole.member


def _is_unread(item: Item) -> bool:
    reason = item.rejection and item.rejection.reason
    return reason == Reason.DAMAGED or (reason in _UNREAD and not item.sha256)
