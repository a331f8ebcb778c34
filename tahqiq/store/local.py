"""Reads and writes files on this machine."""

import os
import secrets
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tahqiq.store.backend import Backend, Entry, Listing
from tahqiq.store.pins import pin, remove_unless_pinned

PARTIAL_SUFFIX = ".tahqiq-partial"
_PARTIALS = f"*{PARTIAL_SUFFIX}"
# A partial file is not pinned in the moment after it is made, nor in the one before it is renamed.
_GRACE_SECONDS = 2


class LocalBackend(Backend):
    def __init__(self) -> None:
        self._swept: set[Path] = set()

    def list(self, folder: str) -> Listing:
        try:
            children = sorted(os.scandir(folder), key=lambda child: child.name)
        except (FileNotFoundError, NotADirectoryError):
            return Listing()
        files, folders = [], []
        for child in children:
            path = child.path.replace(os.sep, "/")
            if _is_folder(child):
                if not _loops_back(child, folder):
                    folders.append(path)
            elif not child.name.endswith(PARTIAL_SUFFIX) and (entry := self.stat(path)):
                files.append(entry)
        return Listing(tuple(files), tuple(folders))

    def stat(self, location: str) -> Entry | None:
        try:
            status = os.stat(location)  # noqa: PTH116 - a Path for each file doubles a listing's time
        except PermissionError:
            raise
        except OSError:
            try:  # A link to nothing is listed, so that reading it can say what is wrong.
                status = os.lstat(location)
            except OSError:
                return None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None
        # The change time shows a replacement that kept its size and date, as `cp -p` does.
        stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}"
        return Entry(location, status.st_size, stamp, status.st_ctime)

    def read(self, location: str, offset: int = 0, size: int | None = None) -> bytes:
        with self.open(location) as stream:
            stream.seek(offset)
            return stream.read(-1 if size is None else size)

    def open(self, location: str) -> BinaryIO:
        return Path(location).open("rb")

    open_whole = open

    @contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        target = Path(location)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.parent not in self._swept:
            self._swept.add(target.parent)
            _discard(target.parent.glob(_PARTIALS))
        partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
        try:
            with partial.open("wb") as stream:
                pin(stream)
                yield stream
            partial.replace(target)
        except OSError as error:
            error.filename = error.filename or location  # a full disk names no file by itself
            raise
        finally:
            partial.unlink(missing_ok=True)

    def delete(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)

    def discard_partials(self, folder: str) -> None:
        _discard(Path(folder).rglob(_PARTIALS))

    def remove_empty_folders(self, folder: str) -> None:
        self.discard_partials(folder)
        for path, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):  # it holds something
                Path(path).rmdir()


def _discard(partials: Iterable[Path]) -> None:
    """Removes those whose writers were killed."""
    for partial in partials:
        with suppress(OSError):  # its writer has just finished
            if partial.stat().st_mtime < time.time() - _GRACE_SECONDS:
                remove_unless_pinned(partial)


def _is_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir()
    except OSError:  # a link to itself
        return False


def _loops_back(child: os.DirEntry[str], folder: str) -> bool:
    if not child.is_symlink():
        return False
    target = Path(child).resolve()
    return any(
        way.resolve().is_relative_to(target) for way in (Path(folder), *Path(folder).parents)
    )
