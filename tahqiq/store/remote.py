"""Gives buckets and repositories what they share: ranged reads, and the local cache."""

import io
from abc import abstractmethod
from collections.abc import Iterator
from errno import ENOENT
from typing import BinaryIO

from tahqiq.store.backend import Backend, Entry, Listing
from tahqiq.store.download import BUFFER_BYTES, ChangedError, Download, Response
from tahqiq.store.file_cache import FileCache


class RemoteBackend(Backend):
    def __init__(self, file_cache: FileCache) -> None:
        self._file_cache = file_cache
        # A whole read gives the file as it was last listed, and so needs no request to check it.
        self._listed: dict[str, Entry] = {}

    @abstractmethod
    def _children(self, folder: str, *, recursive: bool) -> Iterator[Entry | str]:
        """Yields files as entries and folders as locations, in any order."""

    @abstractmethod
    def _stat(self, location: str) -> Entry | None: ...

    @abstractmethod
    def _get(self, location: str, span: str | None) -> Response | None:
        """Requests the Range header `span`, and returns None if it starts past the file's end."""

    def list(self, folder: str) -> Listing:
        return self._listing(folder, recursive=False)

    def walk(self, folder: str) -> tuple[Entry, ...]:
        return self._listing(folder, recursive=True).files

    def _listing(self, folder: str, *, recursive: bool) -> Listing:
        children = tuple(self._children(folder.rstrip("/"), recursive=recursive))
        files = {child.path: child for child in children if isinstance(child, Entry)}
        self._listed.update(files)
        folders = sorted(child for child in children if isinstance(child, str))
        return Listing(tuple(files[path] for path in sorted(files)), tuple(folders))

    def stat(self, location: str) -> Entry | None:
        self._listed.pop(location, None)
        if entry := self._stat(location):
            self._listed[location] = entry
        return entry

    def read(self, location: str, offset: int = 0, size: int | None = None) -> bytes:
        end = None if size is None else offset + max(size, 1)  # a range cannot be empty
        with Download(self._get, location, offset, end) as download:
            return download.readall()[:size]

    def open(self, location: str) -> BinaryIO:
        return io.BufferedReader(Download(self._get, location, read_ahead=True), BUFFER_BYTES)

    def open_whole(self, location: str) -> BinaryIO:
        listed = self._listed.get(location)
        entry = listed or self._stat(location)
        if entry is None:
            raise missing(location)

        def download(sink: BinaryIO) -> None:
            with Download(self._get, location, stamp=entry.stamp) as source:
                sink.writelines(source.pieces())

        try:
            return self._file_cache.open(entry, download) or self.open(location)
        except ChangedError:
            if not listed:
                raise
        self._listed.pop(location, None)
        return self.open_whole(location)

    def discard_partials(self, folder: str) -> None:
        """Leaves killed uploads to the bucket's own rule, since they look like live ones."""

    def remove_empty_folders(self, folder: str) -> None:
        """Does nothing, since a folder here is only the start of some names."""


def missing(location: str) -> FileNotFoundError:
    return FileNotFoundError(ENOENT, "No such file", location)
