"""Holds the sound that one stage decoded, so that the stages after it need not decode it again."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import RawIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tahqiq.audio.renditions import Block, Rendition, Sliceable

MAX_BYTES = 16 * 10**9
"""This holds 69 hours that are only heard, or 39 that are also cut."""
_SHARE_OF_FREE_SPACE = 0.25


class Extent(NamedTuple):
    """Says where one block lies, in bytes."""

    file: RawIOBase
    offset: int
    size: int


@dataclass(frozen=True, slots=True)
class _KeptBlock:
    extent: Extent
    dtype: np.dtype[np.generic]
    lock: "threading.Lock"

    def __len__(self) -> int:
        return self.extent.size // self.dtype.itemsize

    def __getitem__(self, span: slice) -> Block:
        samples, file = range(len(self))[span], self.extent.file
        block = np.empty(len(samples), self.dtype)
        with self.lock:
            file.seek(self.extent.offset + samples.start * self.dtype.itemsize)
            if file.readinto(block.data) != block.nbytes:
                raise OSError("The scratch file of decoded sound could not be read back.")
        return block


class Scratch:
    """Keeps renditions in a file without a name, which the system frees however the process ends.

    It is never needed: whatever it lacks is decoded again, to the same samples. So when it has
    reached its limit or the disk is full, it simply takes no more.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: RawIOBase | None = None
        self._held: dict[tuple[str, Rendition], Sequence[Extent]] = {}
        self._size = self._limit = 0

    def open(self, folder: Path) -> None:
        """Frees what it holds, and starts a new file on the disk of that folder."""
        self.close()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            limit = min(MAX_BYTES, int(_SHARE_OF_FREE_SPACE * shutil.disk_usage(folder).free))
            self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
            self._limit = limit

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._held = None, {}
        self._size = self._limit = 0

    __del__ = close

    @property
    def has_room(self) -> bool:
        return self._size < self._limit

    def write(self, block: bytes) -> Extent | None:
        """Returns where the block now lies, or None if there was no room for it."""
        with self._lock:
            if self._file and self._size + len(block) <= self._limit:
                with suppress(OSError):
                    extent = Extent(self._file, self._file.seek(self._size), len(block))
                    if self._file.write(block) == len(block):
                        self._size += len(block)
                        return extent
            self._limit = 0
            return None

    def name(self, sha256: str, rendition: Rendition, extents: Sequence[Extent | None]) -> None:
        """Records which blocks make up a rendition of a file, unless one of them found no room."""
        own = [extent for extent in extents if extent and extent.file is self._file]
        if len(own) == len(extents):
            self._held[sha256, rendition] = own

    def blocks(self, sha256: str, rendition: Rendition) -> Iterator[Sliceable] | None:
        if (extents := self._held.get((sha256, rendition))) is None:
            return None
        return (_KeptBlock(extent, np.dtype(rendition.dtype), self._lock) for extent in extents)
