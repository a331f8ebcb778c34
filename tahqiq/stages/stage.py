"""A stage is a function from one table of a partition to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tahqiq.audio.scratch import Scratch
from tahqiq.core.results import Result
from tahqiq.listen.interface import Listener
from tahqiq.sources.context import SourceContext
from tahqiq.store.tables import Columns

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True, kw_only=True)
class StageContext(SourceContext):
    """Holds all that a stage may use."""

    listener: Callable[[], Listener]
    """Call it only when there is something to listen to."""
    scratch: Scratch = field(default_factory=Scratch)
    """It holds the sound that `durations` decoded, for the later stages of the same run."""
    earlier_columns: Callable[..., Columns] = lambda stage, *names: {name: [] for name in names}
    """Given an earlier stage's name and some fields' names, it reads those fields of its rows."""


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[In, Out]):
    name: str
    description: str
    record: type[Out]
    """This dataclass of a row is also the table's schema."""
    run: Callable[[StageContext, Sequence[In]], Result[Out]]
    """It returns each item that it is given, or in its place pieces that name it as their origin.

    It raises `BadInputError` to fail the partition.
    """
    settings: Callable[[StageContext], object] = lambda context: None
    """Returns all but the rows that bears on the result. It must be cheap, and load no model."""
    version: int = 1
    """It is raised when the same input comes to give another result."""
    listens: bool = False
    files: Callable[[StageContext], object] | None = None
    """Lists the files that it has written, as any change in them makes it stale."""
