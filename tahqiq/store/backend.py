"""Declares what a place that holds files must offer."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO

from tahqiq.store.locations import is_url, name_of

REQUESTS_AT_ONCE = 16
"""This many small remote files are read at once, since their cost is the wait."""


def requests_at_once(location: str) -> int:
    """Says on how many threads to read or write small files there. A disk gains nothing by more."""
    return REQUESTS_AT_ONCE if is_url(location) else 1


@dataclass(frozen=True, slots=True)
class Entry:
    """Describes a file, as a listing shows it."""

    path: str
    size: int
    stamp: str
    """It changes when the file is rewritten. It is no checksum."""
    modified: float
    """The file last changed here at this time, in seconds since 1970."""

    @property
    def name(self) -> str:
        return name_of(self.path)


@dataclass(frozen=True, slots=True)
class Listing:
    """Holds what lies directly in a folder, sorted by location."""

    files: tuple[Entry, ...] = ()
    folders: tuple[str, ...] = ()


class Backend(ABC):
    """Stores files. A missing one raises `FileNotFoundError`; a passing fault, `TransientError`."""

    @abstractmethod
    def list(self, folder: str) -> Listing:
        """Lists a folder. One that does not exist is empty."""

    @abstractmethod
    def stat(self, location: str) -> Entry | None:
        """Returns the file's entry, or None where there is no such file."""

    @abstractmethod
    def read(self, location: str, offset: int = 0, size: int | None = None) -> bytes:
        """Returns the bytes as they are now, in one request."""

    @abstractmethod
    def open(self, location: str) -> BinaryIO:
        """Opens a seekable stream that fetches only what is read."""

    @abstractmethod
    def open_whole(self, location: str) -> BinaryIO:
        """Opens a seekable stream for a source file that several stages read in full.

        A remote file goes through the bounded local cache, and so crosses the network once.
        """

    @abstractmethod
    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        """Opens a stream to write. The file appears whole when the block ends, or not at all."""

    @abstractmethod
    def delete(self, location: str) -> None:
        """Removes the file, if there is one."""

    @abstractmethod
    def discard_partials(self, folder: str) -> None:
        """Frees the room that killed writers hold at any depth. No listing shows their files."""

    @abstractmethod
    def remove_empty_folders(self, folder: str) -> None:
        """Removes the folder and those in it, as far as they hold no file."""

    def write(self, location: str, data: bytes) -> None:
        with self.create(location) as stream:
            stream.write(data)

    def walk(self, folder: str) -> tuple[Entry, ...]:
        """Returns every file at any depth, sorted by location."""
        listing = self.list(folder)
        deeper = (entry for child in listing.folders for entry in self.walk(child))
        return tuple(sorted((*listing.files, *deeper), key=lambda entry: entry.path))
