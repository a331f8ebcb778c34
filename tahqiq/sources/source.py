"""Defines what each kind of source must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from typing import Generic, TypeVar

from tahqiq.config.source import SourceConfig
from tahqiq.core.items import Item
from tahqiq.core.names import counted
from tahqiq.core.results import Note, Result
from tahqiq.sources.checksums import ChecksumReader
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import Folders
from tahqiq.store import Entry, Store

Settings = TypeVar("Settings", bound=SourceConfig)
Found = TypeVar("Found", bound=Item)


class Source(ABC, Generic[Settings, Found]):
    """Finds a source's partitions and their items.

    An instance serves one run, and may remember what it has listed or parsed. `names` and
    `files` are called for every partition even when nothing changed, so they must be cheap.
    """

    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.folders = Folders(store)
        self.checksums = ChecksumReader(store, self.folders)

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        """Says whether `path`, a folder or a file, looks like a source of this kind."""
        return False

    def describe(self, name: str) -> str:
        """Says in a few words what it takes a partition to hold, without reading its items."""
        return counted(len(self.files(name)), "file")

    def notes(self, read: Set[str]) -> list[Note]:
        """Tells what lies in the source and is not used, given the files that any source reads.

        No partition holds these notes, so they are found anew on each run and are never stale.
        """
        return []

    @abstractmethod
    def names(self) -> list[str]:
        """Returns the partitions, in natural order.

        A damaged index file is no reason to raise: give it a partition, and fail that in `verify`.
        """

    @abstractmethod
    def files(self, name: str) -> list[Entry]:
        """Returns every file whose change makes the partition stale, in a stable order."""

    @abstractmethod
    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[Found]:
        """Returns the partition's items, hashed and checked, with ids unique in the source."""
