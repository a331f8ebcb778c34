"""One item's trail from checksum to split."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from tahqiq.datasets.published import LISTS, Dataset, Row
from tahqiq.errors import ConfigError
from tahqiq.items import Item
from tahqiq.pipeline import receipts
from tahqiq.pipeline.manifests import Manifests
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState
from tahqiq.store import resolve
from tahqiq.store.tables import from_table

MAX_SUGGESTIONS = 10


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
    def item(self) -> Item:
        return [*self.stages.values()][-1]


def trail_of(project: Project, wanted: str) -> Trail:
    """`wanted` is an id, the end of one, or the path of the item's file."""
    states = project.survey()
    state, id_ = _find(project, states, wanted)
    dataset = next(d for d in Manifests.of(project, states) if state in d.states)
    work = project.work(state.partition)
    stages = {}
    for stage, receipt in [*zip(project.stages(state.partition), state.receipts, strict=False)][1:]:
        table = receipts.load_table(work, stage, receipt)
        position = table["id"].to_pylist().index(id_)
        (stages[stage.name],) = from_table(stage.record, table.slice(position, 1))
    listed_in, row = _listing(dataset.published(), id_)
    return Trail(
        state=state,
        stages=stages,
        dataset=dataset.name,
        is_current=dataset.product.is_current(),
        listed_in=listed_in,
        row=row,
    )


def _find(
    project: Project, states: list[PartitionState], wanted: str
) -> tuple[PartitionState, str]:
    path, stem = resolve(wanted), wanted.removesuffix(PurePosixPath(wanted).suffix)
    near: list[tuple[PartitionState, str]] = []
    verified = [state for state in states if len(state.receipts) > 1]
    for state in sorted(verified, key=lambda state: not wanted.startswith(state.partition.key)):
        stage = project.stages(state.partition)[1]
        table = receipts.load_table(project.work(state.partition), stage, state.receipts[1])
        for row in table.select(["id", "blob"]).to_pylist():
            id_, file = row["id"], row["blob"]["path"]
            if id_ == wanted:
                return state, id_
            if (
                file == path
                or file.endswith(f"/{wanted}")
                or id_.endswith((f"/{wanted}", f"/{stem}"))
            ):
                near.append((state, id_))
    if len(near) == 1:
        return near[0]
    if near:
        ids = "".join(f"\n  {id_}" for _, id_ in near[:MAX_SUGGESTIONS])
        raise ConfigError(f"{len(near):,} items fit {wanted!r}. Give one id, such as:{ids}")
    if repeat := re.fullmatch(r"(.+)~\d+", wanted):
        raise ConfigError(
            f"If listed, {wanted} is a duplicate from another shard. See {repeat[1]}."
        )
    unseen = len(states) - len(verified)
    advice = f" {unseen} partitions changed, failed or are not run: see `tahqiq status`."
    raise ConfigError(f"No item has the id {wanted!r}.{advice if unseen else ''}")


def _listing(dataset: Dataset | None, id_: str) -> tuple[str | None, Row | None]:
    if dataset is None:
        return None, None
    found = ((name, row) for name in LISTS for row in dataset.rows(name) if row["id"] == id_)
    return next(found, (None, None))
