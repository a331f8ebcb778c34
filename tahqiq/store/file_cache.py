"""Keeps local copies of remote files, within a bound that all processes on the machine share."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock
from platformdirs import user_cache_dir

from tahqiq.core.digests import digest_of
from tahqiq.store.backend import Entry
from tahqiq.store.pins import pin, remove_unless_pinned

FORMAT_VERSION = 1
# Making room means looking at every copy, so more is freed than is needed at once.
_REFILL_FROM = 0.9


def cache_root() -> Path:
    """Returns the folder on this machine for files that can be fetched or made again."""
    return Path(os.environ.get("TAHQIQ_CACHE") or user_cache_dir("tahqiq")).expanduser().absolute()


class FileCache:
    """Keeps each copy by its file's location and stamp. The least recently used go first."""

    def __init__(self, max_bytes: int) -> None:
        self._folder = cache_root() / f"copies-v{FORMAT_VERSION}"
        self._files = self._folder / "files"
        self._max_bytes = max_bytes

    def path_of(self, entry: Entry) -> Path:
        return self._files / digest_of(entry.path, entry.stamp, entry.size)

    def open(self, entry: Entry, download: Callable[[BinaryIO], None]) -> BinaryIO | None:
        """Opens a copy, which stays while it is open, or returns None if there is no room."""
        path = self.path_of(entry)
        if stream := _reopen(path, entry.size):
            return stream
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the bucket may be private
        self._files.mkdir(exist_ok=True)
        with self._lock(path.name[:2]):  # so that two processes do not both download it
            while not (stream := _reopen(path, entry.size)):
                if not self._add(path, entry.size, download):
                    return None
        return stream

    def _add(self, path: Path, size: int, download: Callable[[BinaryIO], None]) -> bool:
        partial = path.with_suffix(".partial")
        try:
            with self._lock("usage"):
                if not self._reserve(size):
                    return False
                sink = partial.open("wb")
                pin(sink)
                sink.truncate(size)  # so that others count its whole size
            with sink:
                download(sink)
            partial.replace(path)
        except OSError as error:
            error.filename = error.filename or str(self._folder)  # a full disk names no file
            raise
        finally:
            partial.unlink(missing_ok=True)
        return True

    def _reserve(self, size: int) -> bool:
        if size > self._max_bytes:
            return False
        # An upper bound: a failed download is still counted, until room is next made.
        usage_file = self._folder / "usage"
        try:
            usage = int(usage_file.read_text())
        except (FileNotFoundError, ValueError):
            usage = None
        if usage is None or usage + size > self._max_bytes:
            usage = self._shrink(self._max_bytes - size)
        if usage + size > self._max_bytes:
            return False
        usage_file.write_text(str(usage + size))
        return True

    def _shrink(self, room: int) -> int:
        """Removes copies that are not in use, until the rest fit `room`. Returns their size."""
        copies = []
        for path in self._files.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                copies.append((status.st_mtime_ns, status.st_size, path))
        usage = sum(size for _, size, _ in copies)
        for _, size, path in sorted(copies):
            if usage <= min(room, _REFILL_FROM * self._max_bytes):
                break
            if remove_unless_pinned(path):
                usage -= size
        return usage

    def _lock(self, name: str) -> AbstractContextManager[object]:
        return FileLock(self._folder / f"{name}.lock").acquire(poll_interval=0.005)


def _reopen(path: Path, size: int) -> BinaryIO | None:
    try:
        stream = path.open("rb")
    except FileNotFoundError:
        return None
    pin(stream)
    with suppress(FileNotFoundError):  # removed before it was pinned
        if path.stat().st_size == size:  # a power cut can leave a copy short
            os.utime(path, ns=(time.time_ns(),) * 2)
            return stream
    stream.close()
    return None
