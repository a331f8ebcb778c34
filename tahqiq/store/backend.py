"""What a place that holds files must offer."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tahqiq.store.locations import name_of

REQUESTS_AT_ONCE = 16
"""For small remote files, whose cost is the wait and not the bytes."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A file, as a listing shows it."""

    path: str
    size: int
    stamp: str
    """Changes when the file is rewritten. It is no checksum."""
    modified: float
    """When the file last changed here, in seconds since 1970."""

    @property
    def name(self) -> str:
        return name_of(self.path)


@dataclass(frozen=True, slots=True)
class Listing:
    """What lies directly in a folder, sorted by location."""

    files: tuple[Entry, ...] = ()
    folders: tuple[str, ...] = ()


class Backend(ABC):
    """Reading a missing file raises `FileNotFoundError`; a passing fault, `TransientError`."""

    @abstractmethod
    def list(self, folder: str) -> Listing:
        """Empty where there is no such folder."""

    @abstractmethod
    def stat(self, location: str) -> Entry | None:
        """None where there is no such file."""

    @abstractmethod
    def read(self, location: str, offset: int = 0, size: int | None = None) -> bytes:
        """The bytes as they are now, in one request."""

    @abstractmethod
    def open(self, location: str) -> BinaryIO:
        """A seekable stream that fetches only what is read."""

    @abstractmethod
    def open_whole(self, location: str) -> BinaryIO:
        """A seekable stream for a source file that several stages read in full.

        A remote file goes through the bounded local cache, and so crosses the network once.
        """

    @abstractmethod
    def local_copy(self, location: str) -> AbstractContextManager[Path]:
        """A path on this machine that holds the file, for memory maps and C libraries."""

    @abstractmethod
    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        """A stream to write to. The file appears whole when the block ends, or not at all."""

    @abstractmethod
    def delete(self, location: str) -> None:
        """Does nothing where there is no such file."""

    @abstractmethod
    def discard_partials(self, folder: str) -> None:
        """Frees the room that killed writers hold at any depth. No listing shows their files."""

    def write(self, location: str, data: bytes) -> None:
        with self.create(location) as stream:
            stream.write(data)

    def walk(self, folder: str) -> tuple[Entry, ...]:
        """Every file at any depth, sorted by location."""
        listing = self.list(folder)
        deeper = (entry for child in listing.folders for entry in self.walk(child))
        return tuple(sorted((*listing.files, *deeper), key=lambda entry: entry.path))
