"""One item's trail from checksum to split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob, Item
from tahqiq.datasets.published import LISTS, Dataset, Row
from tahqiq.pipeline import receipts
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState
from tahqiq.store import resolve
from tahqiq.store.tables import from_table

MAX_SUGGESTIONS = 10

_Found = tuple[PartitionState, str]
"""A partition, and the id by which its stages know the item."""


@dataclass(frozen=True, kw_only=True)
class Trail:
    state: PartitionState
    stages: dict[str, Item]
    """The item as each finished stage left it."""
    dataset: str
    is_current: bool
    """Whether the published dataset is up to date."""
    listed_in: str | None
    row: Row | None

    @property
    def id(self) -> str:
        return str(self.row["id"]) if self.row else self.item.id

    @property
    def item(self) -> Item:
        return [*self.stages.values()][-1]


def trail_of(project: Project, wanted: str) -> Trail:
    """`wanted` is an id, the end of one, or the path of the item's file."""
    states = project.survey()
    datasets = DatasetState.of(project, states)
    repeat = _repeat_from_another_shard(project, datasets, wanted)
    state, id_ = repeat or _find(project, states, wanted)
    dataset = next(dataset for dataset in datasets if state in dataset.states)
    work = project.work(state.partition)
    stages = {}
    for stage, receipt in [*zip(project.stages(state.partition), state.receipts, strict=False)][1:]:
        table = receipts.load_table(work, stage, receipt)
        position = table["id"].to_pylist().index(id_)
        (stages[stage.name],) = from_table(stage.record, table.slice(position, 1))
    listed_in, row = _listing(dataset.published(), wanted if repeat else id_)
    return Trail(
        state=state,
        stages=stages,
        dataset=dataset.name,
        is_current=dataset.artifact.is_current(),
        listed_in=listed_in,
        row=row,
    )


def _find(project: Project, states: Sequence[PartitionState], wanted: str) -> _Found:
    path, stem = resolve(wanted), wanted.removesuffix(PurePosixPath(wanted).suffix)
    likeliest_first = sorted(states, key=lambda state: not wanted.startswith(state.partition.key))
    near: list[_Found] = []
    for state, id_, blob in _verified_items(project, likeliest_first):
        if id_ == wanted:
            return state, id_
        if (
            blob.path == path
            or blob.path.endswith(f"/{wanted}")
            or id_.endswith((f"/{wanted}", f"/{stem}"))
        ):
            near.append((state, id_))
    if len(near) == 1:
        return near[0]
    if near:
        ids = "".join(f"\n  {id_}" for _, id_ in near[:MAX_SUGGESTIONS])
        raise ConfigError(f"{len(near):,} items fit {wanted!r}. Give one id, such as:{ids}")
    unseen = sum(len(state.receipts) < 2 for state in states)
    advice = f" {unseen} partitions changed, failed or are not run: see `tahqiq status`."
    raise ConfigError(f"No item has the id {wanted!r}.{advice if unseen else ''}")


def _repeat_from_another_shard(
    project: Project, datasets: Sequence[DatasetState], wanted: str
) -> _Found | None:
    """Such an item is listed as `ID~2`, while its own shard knows it as `ID`."""
    if not (repeat := re.fullmatch(r"(.+)~\d+", wanted)):
        return None
    for dataset in datasets:
        if row := _listing(dataset.published(), wanted)[1]:
            for state, id_, blob in _verified_items(project, dataset.states):
                if (id_, blob.path, blob.member) == (repeat[1], row["path"], row["member"]):
                    return state, id_
    return None


def _verified_items(
    project: Project, states: Sequence[PartitionState]
) -> Iterator[tuple[PartitionState, str, Blob]]:
    for state in states:
        if len(state.receipts) > 1:
            stage = project.stages(state.partition)[1]
            table = receipts.load_table(project.work(state.partition), stage, state.receipts[1])
            for row in table.select(["id", "blob"]).to_pylist():
                yield state, row["id"], Blob(**row["blob"])


def _listing(dataset: Dataset | None, id_: str) -> tuple[str | None, Row | None]:
    if dataset is None:
        return None, None
    found = ((name, row) for name in LISTS for row in dataset.rows(name) if row["id"] == id_)
    return next(found, (None, None))
