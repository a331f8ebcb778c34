"""Reads the members of a tar, plain or compressed, by their offsets."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob
from tahqiq.store import Store, is_url, name_of
from tahqiq.store.containers.compression import is_compressed, unpacked_chunks
from tahqiq.store.containers.tar_headers import (
    BLOCK,
    ReadAt,
    TarHeader,
    declared_name,
    declared_size,
    read_headers,
)

# Fetching this much in vain takes about as long as one more request.
_GAP_BYTES = 2**22


class TarReader:
    """Reads members by their offsets, in any order. One reader serves one thread.

    With `whole`, a remote tar goes through the local cache. Without it, each read of a plain tar
    is one ranged request. A compressed tar is unpacked to a temporary file, as far as it is read.
    """

    def __init__(self, store: Store, path: str, *, whole: bool = False) -> None:
        self._store = store
        self._path = path
        self._whole = whole
        self._is_ranged = is_url(path) and path.lower().endswith(".tar") and not whole
        self._opened = ExitStack()
        self._stream_read_at: ReadAt | None = None
        self._known: set[TarHeader] = set()

    def headers(self) -> list[TarHeader]:
        """Returns the members, with the tar's structure verified but nothing hashed."""
        headers = list(read_headers(self._open(), self._path))
        self._known = set(headers)
        return headers

    def read(self, blob: Blob) -> bytes:
        return self.read_many([blob])[0]

    def read_many(self, blobs: Sequence[Blob]) -> list[bytes]:
        """Reads several members, and fetches those that lie near each other together."""
        headers = [TarHeader(b.member or "", b.offset or 0, b.size or 0) for b in blobs]
        if self._is_ranged and not self._stream_read_at:
            fetched = dict(self._fetch(headers))
            # Else the tar has changed, or is compressed in spite of its name.
            if all(header in fetched for header in headers):
                return [fetched[header] for header in headers]
        read_at, contents = self._open(), []
        for header in headers:
            if header in self._known:
                data: bytes | None = read_at(header.offset, header.size)
            else:
                data = _checked_read(read_at, header)
            if data is None or len(data) < header.size:
                raise BadInputError(
                    f"{self._path} has changed since it was indexed: {header.name!r} is not "
                    "where it was. Run Tahqiq again."
                )
            contents.append(data)
        return contents

    def close(self) -> None:
        self._opened.close()
        self._stream_read_at, self._known = None, set()

    def _fetch(self, headers: Sequence[TarHeader]) -> Iterator[tuple[TarHeader, bytes]]:
        for run in _runs(headers):
            start = run[0].offset - BLOCK
            span = self._store.read(self._path, start, run[-1].offset + run[-1].size - start)
            read_at = _reader(io.BytesIO(span), start)
            for header in run:
                if (data := _checked_read(read_at, header)) is not None:
                    yield header, data

    def _open(self) -> ReadAt:
        if self._stream_read_at is None:
            opener = self._store.open_whole if self._whole else self._store.open
            stream = self._opened.enter_context(opener(self._path))
            first_block = stream.read(BLOCK)
            stream.seek(0)
            if is_compressed(first_block):
                chunks = unpacked_chunks(stream, first_block, self._path)
                spool = self._opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                self._stream_read_at = _spooling_reader(chunks, spool)
            else:
                self._stream_read_at = _reader(stream)
        return self._stream_read_at


def _runs(headers: Sequence[TarHeader]) -> list[list[TarHeader]]:
    runs: list[list[TarHeader]] = []
    for header in sorted(headers, key=lambda header: header.offset):
        if not runs or header.offset - runs[-1][-1].offset - runs[-1][-1].size > _GAP_BYTES:
            runs.append([])
        runs[-1].append(header)
    return runs


def _checked_read(read_at: ReadAt, header: TarHeader) -> bytes | None:
    """Reads the member, or returns None if a replaced tar has another's bytes in its place."""
    block = read_at(header.offset - BLOCK, BLOCK)
    if declared_size(block) != header.size:
        return None
    if (name := declared_name(block)) != header.name:
        # A long or foreign name is in an extended header, and this one holds some stand-in.
        is_plain = len(header.name) < 100 and header.name.isascii()
        if is_plain and name_of(name) != name_of(header.name):
            return None
    data = read_at(header.offset, header.size)
    return data if len(data) == header.size else None


def _reader(stream: BinaryIO, start: int = 0) -> ReadAt:
    def read_at(offset: int, size: int) -> bytes:
        stream.seek(offset - start)
        return stream.read(size)

    return read_at


def _spooling_reader(chunks: Iterator[bytes], spool: BinaryIO) -> ReadAt:
    read_spool, length = _reader(spool), 0

    def read_at(offset: int, size: int) -> bytes:
        nonlocal length
        while length < offset + size and (chunk := next(chunks, b"")):
            spool.seek(length)
            length += spool.write(chunk)
        return read_spool(offset, size)

    return read_at
