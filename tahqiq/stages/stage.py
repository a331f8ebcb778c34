"""A stage is a function from one table of a partition to the next."""

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tahqiq.config import Config, SourceConfig
from tahqiq.core.progress import Progress
from tahqiq.listen.interface import Listener
from tahqiq.stages.partitions import Partition
from tahqiq.store import Store, join

In = TypeVar("In")
Out = TypeVar("Out")
Own = TypeVar("Own", bound=SourceConfig)


@dataclass(frozen=True, kw_only=True)
class Work:
    """Holds all that a stage may use."""

    config: Config
    store: Store
    partition: Partition
    listener: Callable[[], Listener]
    """Call it only when there is something to listen to."""
    progress: Progress = field(default_factory=Progress)
    input_hashes: Callable[[], Set[str]] = frozenset
    """It reads the SHA-256 of each item that the stage is given, for the stage's `settings`."""
    rehash: bool = False
    """Has every byte read again, even of files that seem unchanged."""

    @property
    def folder(self) -> str:
        """Returns where this partition's tables lie."""
        return stage_folder(self.config, self.partition)

    def section(self, expected: type[Own]) -> Own:
        """Returns the source's section of the config, to a stage that needs its own keys."""
        if not isinstance(section := self.partition.source, expected):
            raise TypeError(f"This stage needs a {expected.__name__}, not a {section.kind} source")
        return section


def stage_folder(config: Config, partition: Partition) -> str:
    return join(config.output, "stages", partition.key)


@dataclass(frozen=True, slots=True)
class Note:
    """Tells people a finding about a whole partition. No code depends on one."""

    title: str
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Result(Generic[Out]):
    rows: Sequence[Out]
    notes: Sequence[Note] = ()


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[In, Out]):
    name: str
    description: str
    record: type[Out]
    """This dataclass of a row is also the table's schema."""
    run: Callable[[Work, Sequence[In]], Result[Out]]
    """It returns each item that it is given, or in its place pieces that name it as their origin.

    It raises `BadInputError` to fail the partition.
    """
    settings: Callable[[Work], object] = lambda work: None
    """Returns all but the rows that bears on the result. It must be cheap, and load no model."""
    version: int = 1
    """It is raised when the same input comes to give another result."""
    is_revised: Callable[[Work, Collection[str]], bool] = lambda work, reasons: True
    """Says whether a table of the version before is out of date, given its reasons to reject."""
    listens: bool = False
    files: Callable[[Work], object] | None = None
    """Lists the files that it has written, as any change in them makes it stale."""
