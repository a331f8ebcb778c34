"""Follows one item's trail from checksum to split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob, Item
from tahqiq.core.rows import Row
from tahqiq.datasets.published import LISTS, Dataset
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState
from tahqiq.store import resolve

MAX_SUGGESTIONS = 10

_Found = tuple[PartitionState, str]
"""Pairs a partition with the id by which its stages know the item."""


@dataclass(frozen=True, kw_only=True)
class Trail:
    state: PartitionState
    stages: dict[str, Item]
    """It holds the item as each finished stage left it, or before a cut, what it was cut from."""
    pieces: list[Item]
    """These took the item's place, if a stage cut it. One of them may have its id."""
    dataset: str
    is_current: bool
    """Says whether the published dataset is up to date."""
    listed_in: str | None
    row: Row | None

    @property
    def id(self) -> str:
        return self.row.id if self.row else self.item.id

    @property
    def item(self) -> Item:
        return [*self.stages.values()][-1]


def trail_of(project: Project, wanted: str) -> Trail:
    """Returns the trail of the item with this id, this end of an id, or this path."""
    states = project.survey()
    datasets = DatasetState.of(project, states)
    repeat = _repeat_from_another_shard(project, datasets, wanted)
    state, id_ = repeat or _find(project, states, wanted)
    dataset = next(dataset for dataset in datasets if state in dataset.states)
    stages, pieces = _history(project, state, id_)
    listed_in, row = _listing(dataset.published(), wanted if repeat else id_)
    return Trail(
        state=state,
        stages=stages,
        pieces=pieces,
        dataset=dataset.name,
        is_current=dataset.artifact.is_current(),
        listed_in=listed_in,
        row=row,
    )


def _history(
    project: Project, state: PartitionState, id_: str
) -> tuple[dict[str, Item], list[Item]]:
    """Walks back from the last finished stage, and goes from a piece on to its origin."""
    stages: dict[str, Item] = {}
    pieces: list[Item] = []
    item: Item | None = None
    tables = {done.stage: project.rows(state, done.stage) for done in state.receipts[1:]}
    for stage, rows in reversed(tables.items()):
        by_id = {row.id: row for row in rows}
        if not (stages or pieces):
            pieces = [row for row in rows if row.origin and row.origin.id == id_]
        if id_ not in by_id and item and item.origin:
            id_ = item.origin.id
        if id_ in by_id:
            item = by_id[id_]
            stages = {stage: by_id[id_], **stages}
    return stages, pieces


def _find(project: Project, states: Sequence[PartitionState], wanted: str) -> _Found:
    path, stem = resolve(wanted), wanted.removesuffix(PurePosixPath(wanted).suffix)
    likeliest_first = sorted(states, key=lambda state: not wanted.startswith(state.partition.key))
    near: dict[tuple[str, str], _Found] = {}
    for state, id_, blob in _items(project, likeliest_first):
        if id_ == wanted:
            return state, id_
        if (
            blob.path == path
            or blob.path.endswith(f"/{wanted}")
            or id_.endswith((f"/{wanted}", f"/{stem}"))
        ):
            near[state.partition.key, id_] = state, id_
    if len(near) == 1:
        return near.popitem()[1]
    if near:
        ids = "".join(f"\n  {id_}" for _, id_ in [*near][:MAX_SUGGESTIONS])
        raise ConfigError(f"{len(near):,} items fit {wanted!r}. Give one id, such as:{ids}")
    unseen = sum(len(state.receipts) < 2 for state in states)
    advice = f" {unseen} partitions changed, moved, failed or are not run: `tahqiq run` first."
    raise ConfigError(f"No item has the id {wanted!r}.{advice if unseen else ''}")


def _repeat_from_another_shard(
    project: Project, datasets: Sequence[DatasetState], wanted: str
) -> _Found | None:
    """Finds an item that is listed as `ID~2`, while its own shard knows it as `ID`."""
    if not (repeat := re.fullmatch(r"(.+)~\d+", wanted)):
        return None
    for dataset in datasets:
        if row := _listing(dataset.published(), wanted)[1]:
            for state, id_, blob in _items(project, dataset.states):
                if (id_, blob.path, blob.member) == (repeat[1], row.path, row.member):
                    return state, id_
    return None


def _items(
    project: Project, states: Sequence[PartitionState]
) -> Iterator[tuple[PartitionState, str, Blob]]:
    """Yields the items that were found, and the pieces that stages have made of them."""
    for state in states:
        tables, stages = project.tables(state.partition), project.stages(state.partition)
        places = range(1, len(state.receipts))  # The first table lists files, and not items.
        for place in sorted({*places[:1], *places[-1:]}):
            found = tables.columns(
                stages[place].record, state.receipts[: place + 1], ["id", "blob"]
            )
            for id_, blob in zip(found["id"], found["blob"], strict=True):
                yield state, id_, blob


def _listing(dataset: Dataset | None, id_: str) -> tuple[str | None, Row | None]:
    if dataset is None:
        return None, None
    found = ((name, row) for name in LISTS for row in dataset.records(name) if row.id == id_)
    return next(found, (None, None))
