"""A dataset on its way to being published."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from tahqiq.config import Config
from tahqiq.datasets.published import Dataset
from tahqiq.items import Item, Split
from tahqiq.partitions import Partition
from tahqiq.progress import Progress
from tahqiq.store import Store

Found = TypeVar("Found", bound=Item)
Fact = TypeVar("Fact")


@dataclass(frozen=True, kw_only=True)
class Gathered(Generic[Found]):
    """The finished partitions that join one dataset."""

    name: str
    config: Config
    store: Store
    partitions: Sequence[Partition]
    read: Callable[[Partition], Sequence[Found]]
    """Reads a partition's last table. Only one at a time need be in memory."""
    progress: Progress = field(default_factory=Progress)
    missing: Sequence[str] = ()
    """The keys of the partitions that failed, and that the dataset goes without."""
    _facts: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    def once(self, find: Callable[["Gathered[Found]"], Fact]) -> Fact:
        """`find(self)`, remembered, for slow work that a builder and its checks both need."""
        if find not in self._facts:
            self._facts[find] = find(self)
        return cast(Fact, self._facts[find])

    def items(self) -> Iterator[Found]:
        for partition in self.partitions:
            yield from self.read(partition)


@dataclass(frozen=True, slots=True)
class Line:
    """One row of a manifest."""

    split: Split | None
    """None for a rejected item."""
    fields: Mapping[str, Any]

    @classmethod
    def kept(cls, item: Item, split: Split, **fields: Any) -> "Line":
        return cls(split, {**_place(item), "sha256": item.sha256, **fields})

    @classmethod
    def rejected(cls, item: Item, **fields: Any) -> "Line":
        if item.rejection is None:
            raise ValueError(f"{item.id} has no rejection")
        why = {"reason": item.rejection.reason, "detail": item.rejection.detail}
        return cls(None, {**_place(item), "sha256": item.sha256, **why, **fields})


def _place(item: Item) -> dict[str, Any]:
    blob = item.blob
    place = {"id": item.id, "source": item.source, "path": blob.path, "member": blob.member}
    return place if blob.offset is None else {**place, "offset": blob.offset, "size": blob.size}


@dataclass(frozen=True, kw_only=True)
class Draft:
    lines: Iterable[Line]
    """One for each item found, in any order. Read once, before `files`."""
    files: Callable[[], Mapping[str, bytes]] = dict
    """Further files of the dataset, such as `tokens.txt`."""
    models: Sequence[str] = ()
    """The identities of the listeners whose evidence was used."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Check(Generic[Found]):
    """Reads the written files, and stops the dataset from being published if it finds a problem."""

    name: str
    description: str
    problems: Callable[[Dataset, Gathered[Found]], list[str]]
    """Sentences that name the items, and say what to do."""


@dataclass(frozen=True, kw_only=True)
class Builder(Generic[Found]):
    """Makes one kind of dataset."""

    kind: str
    build: Callable[[Gathered[Found]], Draft]
    checks: Sequence[Check[Found]] = ()
    outside_inputs: Callable[[Config, Store], object] = lambda config, store: None
    """Stamps of files that bear on the result and are in no partition, such as benchmark lists."""
    version: int = 1
    """Raised when the same input comes to give another result."""
