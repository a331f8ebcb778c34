"""Follows one item's trail from checksum to split.

The stage tables tell the whole trail. While a partition's tables are stale or gone, as after an
upgrade, the published version tells what it can.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from tahqiq.core.clips import Clip, Label
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob, Item, Origin, Reason
from tahqiq.core.rows import RejectedRow, Row, SpeechRow
from tahqiq.datasets.placing import id_in_partition
from tahqiq.datasets.published import LISTS, Dataset
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState
from tahqiq.store import resolve

MAX_SUGGESTIONS = 10


@dataclass(frozen=True, kw_only=True)
class Trail:
    item: Item
    state: PartitionState | None
    """A published item has none if its partition has since left the corpus."""
    stages: dict[str, Item]
    """It holds the item as each finished stage left it, or before a cut, what it was cut from."""
    pieces: list[Item]
    """These took the item's place, if a stage cut it. One of them may have its id."""
    dataset: str
    is_current: bool
    """Says whether the published dataset is up to date."""
    listed_in: str | None
    row: Row | None
    stale_version: str | None = None
    """It names the published version that told the trail, if the stage tables could not."""

    @property
    def id(self) -> str:
        return self.row.id if self.row else self.item.id


class _Match(NamedTuple):
    id: str
    blob: Blob
    dataset: DatasetState
    state: PartitionState | None
    published: Dataset | None = None
    """It is set if the item was found there, and not in a stage table."""


def trail_of(project: Project, wanted: str) -> Trail:
    """Returns the trail of the item with this id, this end of an id, or this path."""
    datasets = DatasetState.of(project, project.survey())
    repeat = _repeat_from_another_shard(datasets, wanted)
    match = repeat or _find(datasets, wanted)
    if match.published:
        return _published_trail(match, match.published)
    assert match.state
    stages, pieces = _history(project, match.state, match.id)
    listed_in, row = _listing(match.dataset.published(), wanted if repeat else match.id)
    return Trail(
        item=[*stages.values()][-1],
        state=match.state,
        stages=stages,
        pieces=pieces,
        dataset=match.dataset.name,
        is_current=match.dataset.artifact.is_current(),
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


def _published_trail(match: _Match, published: Dataset) -> Trail:
    listed_in, row = _listing(published, match.id)
    cuts = {origin: cut for _, cut in _rows(published) if (origin := _origin(cut))}
    origins = sorted((one for one in cuts if one.id == match.id), key=lambda one: one.start)
    pieces = [_item_of(cuts[origin], published) for origin in origins]
    if row:
        item = _item_of(row, published)
    else:  # A recording that was cut has no row of its own.
        source, sha256 = pieces[0].source, origins[0].sha256
        item = type(pieces[0])(id=match.id, source=source, blob=match.blob, sha256=sha256)
    if isinstance(item, Clip) and item.label:
        words = next((words for id_, words in published.words() if id_ == item.id), ())
        item = replace(item, label=replace(item.label, words=words))
    return Trail(
        item=item,
        state=match.state,
        stages={},
        pieces=pieces,
        dataset=match.dataset.name,
        is_current=False,
        listed_in=listed_in,
        row=row,
        stale_version=published.card.version,
    )


def _item_of(row: Row, published: Dataset) -> Item:
    """Returns as much of the item as its published row tells."""
    record = Clip if published.is_speech else Item
    item = record(
        id=row.id,
        source=row.source,
        blob=row.blob,
        sha256=row.sha256,
        origin=_origin(row),
        flags=getattr(row, "flags", ()),
    )
    if isinstance(row, RejectedRow):
        return item.rejected(Reason(row.reason), row.detail)
    if isinstance(row, SpeechRow) and isinstance(item, Clip):
        shared = {field.name for field in fields(Label)} & set(row.__struct_fields__)
        return replace(item, label=Label(**{name: getattr(row, name) for name in shared}))
    return item


def _origin(row: Row) -> Origin | None:
    return getattr(row, "origin", None) or None


def _find(datasets: Sequence[DatasetState], wanted: str) -> _Match:
    path, stem = resolve(wanted), wanted.removesuffix(PurePosixPath(wanted).suffix)
    near: dict[str, _Match] = {}
    for match in _candidates(datasets, wanted):
        if match.id == wanted:
            return match
        has_path = match.blob.path == path or match.blob.path.endswith(f"/{wanted}")
        if has_path or match.id.endswith((f"/{wanted}", f"/{stem}")):
            near.setdefault(match.id, match)
    if len(near) == 1:
        return near.popitem()[1]
    if near:
        ids = "".join(f"\n  {id_}" for id_ in [*near][:MAX_SUGGESTIONS])
        raise ConfigError(f"{len(near):,} items fit {wanted!r}. Give one id, such as:{ids}")
    problem = f"No item has the id {wanted!r}."
    if any(dataset.missing for dataset in datasets):
        problem += " If its file is new, run `tahqiq run` first."
    raise ConfigError(problem)


def _candidates(datasets: Sequence[DatasetState], wanted: str) -> Iterator[_Match]:
    """Yields every known item, from where the most is known of it first."""
    done = [(dataset, state) for dataset in datasets for state in dataset.done]
    done.sort(key=lambda pair: not wanted.startswith(pair[1].partition.key))
    for dataset, state in done:
        yield from _in_tables(dataset, state)
    for dataset in datasets:
        if not dataset.artifact.is_current() and (published := dataset.published()):
            yield from _in_version(dataset, published)
        for state in dataset.missing:
            yield from _in_tables(dataset, state)


def _in_tables(dataset: DatasetState, state: PartitionState) -> Iterator[_Match]:
    """Yields the items that were found, and the pieces that stages have made of them."""
    project = dataset.project
    tables, stages = project.tables(state.partition), project.stages(state.partition)
    places = range(1, len(state.receipts))  # The first table lists files, and not items.
    for place in sorted({*places[:1], *places[-1:]}):
        found = tables.columns(stages[place].record, state.receipts[: place + 1], ["id", "blob"])
        for id_, blob in zip(found["id"], found["blob"], strict=True):
            yield _Match(id_, blob, dataset, state)


def _in_version(dataset: DatasetState, published: Dataset) -> Iterator[_Match]:
    """Yields the published rows, and the recordings that some of them were cut from."""
    by_key = {state.partition.key: state for state in dataset.states}
    for _, row in _rows(published):
        # Only the rows of speech name their partition. Another's id starts with it, if need be.
        key = getattr(row, "partition", None) or row.id.rpartition("/")[0]
        state = by_key.get(key)
        if state is None and len(by_key) == 1 and not published.is_speech:
            (state,) = dataset.states
        yield _Match(row.id, row.blob, dataset, state, published)
        if whole := _origin(row):
            yield _Match(whole.id, Blob(whole.path, whole.member), dataset, state, published)


def _repeat_from_another_shard(datasets: Sequence[DatasetState], wanted: str) -> _Match | None:
    """Finds an item that is listed as `ID~2`, while its own shard knows it as `ID`."""
    if (own := id_in_partition(wanted)) == wanted:
        return None
    for dataset in datasets:
        if row := _listing(dataset.published(), wanted)[1]:
            place = own, row.path, row.member
            for match in (m for state in dataset.done for m in _in_tables(dataset, state)):
                if (match.id, match.blob.path, match.blob.member) == place:
                    return match
    return None


def _rows(dataset: Dataset) -> Iterator[tuple[str, Row]]:
    return ((name, row) for name in LISTS for row in dataset.records(name))


def _listing(dataset: Dataset | None, id_: str) -> tuple[str | None, Row | None]:
    found = ((name, row) for name, row in _rows(dataset) if row.id == id_) if dataset else iter(())
    return next(found, (None, None))
