"""A dataset on its way to being published."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from tahqiq.config import Config
from tahqiq.core.items import Item, Split
from tahqiq.core.progress import Progress
from tahqiq.core.rows import Row
from tahqiq.datasets.checks import DatasetCheck
from tahqiq.splits.recordings import Recordings
from tahqiq.stages.partitions import Partition
from tahqiq.store import Store

Found = TypeVar("Found", bound=Item)


@dataclass(frozen=True, kw_only=True)
class BuildInput(Generic[Found]):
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

    def items(self) -> Iterator[Found]:
        for partition in self.partitions:
            yield from self.read(partition)


@dataclass(frozen=True, slots=True)
class EncodedRow:
    """A row is held as its line of the manifest, which takes the least memory."""

    split: Split | None
    """A rejected item has None."""
    id: str
    encoded: bytes

    @classmethod
    def of(cls, row: Row, split: Split | None = None) -> Self:
        return cls(split, row.id, row.to_line())


@dataclass(frozen=True, kw_only=True)
class DatasetDraft:
    lines: Iterable[EncodedRow]
    """One for each item found, in any order. Read once."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files of the dataset, such as `tokens.txt`."""
    milliseconds: Mapping[str, Counter[str]] = field(default_factory=dict)
    """Of speech, by speaker and then by split. Whole numbers add up alike in any order."""
    models: Iterable[str] = ()
    """The identities of the listeners whose evidence was used."""
    recordings: Recordings = field(default_factory=Recordings)
    """For the checks."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Builder(Generic[Found]):
    """Makes one kind of dataset."""

    kind: str
    build: Callable[[BuildInput[Found]], DatasetDraft]
    checks: Sequence[DatasetCheck] = ()
    outside_inputs: Callable[[Config, Store], object] = lambda config, store: None
    """Stamps of files that bear on the result and are in no partition, such as benchmark lists."""
    version: int = 1
    """Raised when the same input comes to give another result."""
