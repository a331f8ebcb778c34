"""A builder turns finished partitions into the draft of a dataset."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.hours import Hours
from tahqiq.core.items import Item, Split
from tahqiq.core.progress import Progress
from tahqiq.core.rows import Row
from tahqiq.datasets.checks import DatasetCheck
from tahqiq.datasets.splits.recordings import Recordings
from tahqiq.store import Store

Found = TypeVar("Found", bound=Item)


@dataclass(frozen=True, kw_only=True)
class BuildInput(Generic[Found]):
    """These finished partitions join one dataset."""

    name: str
    config: Config
    store: Store
    partitions: Sequence[Partition]
    read: Callable[[Partition], Sequence[Found]]
    """It reads a partition's last table. Only one at a time need be in memory."""
    progress: Progress = field(default_factory=Progress)
    missing: Sequence[str] = ()
    """These are the keys of the partitions that failed, and that the dataset goes without."""
    speakers_elsewhere: Callable[[], Iterable[tuple[str, Collection[str] | None]]] = tuple
    """It gives the key and the speakers of each partition of other datasets, or None if unread."""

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
    """There is one for each item found, in any order. They are read once."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The dataset also holds these files, such as `tokens.txt`."""
    milliseconds: Mapping[str, Counter[str]] = field(default_factory=dict)
    """Speech is counted by speaker, then by split. Whole numbers add up alike in any order."""
    audio_hours: Hours | None = None
    cuts: Mapping[str, int] = field(default_factory=dict)
    """It counts the pieces of each recording that was cut up."""
    models: Iterable[str] = ()
    """These are the identities of the listeners whose evidence was used."""
    recordings: Recordings = field(default_factory=Recordings)
    """The checks learn from it which files are one recording."""
    held_out: Collection[str] = ()
    """These are the ids of the clips that may be in the voice of a test speaker."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Builder(Generic[Found]):
    """A builder makes one kind of dataset."""

    kind: str
    build: Callable[[BuildInput[Found]], DatasetDraft]
    checks: Sequence[DatasetCheck] = ()
    outside_inputs: Callable[[Config, Store], object] = lambda config, store: None
    """It identifies what bears on the result and is in no partition, such as benchmark lists."""
    version: int = 1
    """Raise it when the same input comes to give another result."""
