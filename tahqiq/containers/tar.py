"""Tars, plain or compressed: verified and indexed in one pass, then read by offset."""

import hashlib
import io
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol, cast

from tahqiq.containers.compression import CHUNK_BYTES, is_compressed, unpacked_chunks
from tahqiq.containers.tar_headers import (
    BLOCK,
    Header,
    ReadAt,
    declared_name,
    declared_size,
    read_headers,
)
from tahqiq.errors import BadInputError
from tahqiq.items import Blob
from tahqiq.parallel import map_ahead, map_threads
from tahqiq.progress import Advance
from tahqiq.store import Store, is_url, name_of

# Fetching this much in vain takes about as long as one more request.
_GAP_BYTES = 2**22
# Each waits for the interpreter between members, so it takes three to keep two cores busy.
_HASHERS = 3


class Member(NamedTuple):
    name: str
    """As the tar has it, with any `./` or folders."""
    offset: int
    """Where its bytes start in the uncompressed tar."""
    size: int
    sha256: str


@dataclass(frozen=True, slots=True)
class TarIndex:
    digests: dict[str, str]
    """By algorithm, of the file as it lies, compressed or not."""
    members: tuple[Member, ...]
    """Every file, in the tar's order, litter and repeated names included."""

    @property
    def sha256(self) -> str:
        return self.digests["sha256"]


class Inspector(Protocol):
    """Looks into some members while their tar is indexed, which saves a second pass."""

    def wants(self, header: Header) -> bool: ...

    def inspect(self, header: Header, data: bytes) -> None: ...


def index_tar(
    store: Store,
    path: str,
    on_bytes: Advance | None = None,
    *,
    inspector: Inspector | None = None,
    algorithms: Iterable[str] = ("sha256",),
    rehash: bool = False,
) -> TarIndex:
    """Raises `BadInputError` on any damage. `on_bytes` is told each amount of the file read.

    Members always get a SHA-256, and the whole file a digest for each of `algorithms`.
    With `rehash` it reads past the local cache, which would hide what became of the original.
    """
    opener = store.open if rehash else store.open_whole
    with opener(path) as stream, ThreadPoolExecutor(1) as pool:
        file = _HashedFile(stream, algorithms)
        chunks = unpacked_chunks(cast(BinaryIO, file), file.first_block, path)

        def arriving() -> Iterator[bytes]:
            told = 0
            for chunk in map_ahead(pool, lambda _: next(chunks, b""), itertools.count(), 2):
                if on_bytes:
                    on_bytes((position := file.tell()) - told)
                    told = position
                if not chunk:
                    return
                yield chunk

        # One thread reads, unpacks and hashes the file, this one parses it, and others hash its
        # members.
        batches = _batches(_Tape(arriving()), path, inspector)
        hashed = map_threads(_hashed, batches, _HASHERS)
        members = tuple(itertools.chain.from_iterable(hashed))
        return TarIndex(file.digests(), members)


_Batch = list[tuple[Header, Sequence[memoryview | bytes] | str]]
"""Members, each with its bytes or, if it was too large to hold, its digest."""


def _batches(tape: "_Tape", path: str, inspector: Inspector | None) -> Iterator[_Batch]:
    batch: _Batch = []
    start = 0
    for header in read_headers(tape.read_at, path):
        _, offset, size = header
        if inspector and inspector.wants(header):
            data = tape.read_at(offset, size)
            if len(data) == size:  # else the next header will tell of the cut
                inspector.inspect(header, data)
            batch.append((header, [data]))
        else:
            pieces = tape.pieces(offset, size)
            batch.append((header, _sha256(pieces) if size > CHUNK_BYTES else list(pieces)))
        if offset + size - start > CHUNK_BYTES:
            yield batch
            batch, start = [], offset + size
    yield batch


def _hashed(batch: _Batch) -> list[Member]:
    return [
        Member(*header, content if isinstance(content, str) else _sha256(content))
        for header, content in batch
    ]


def _sha256(pieces: Iterable[memoryview | bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


class _HashedFile(io.RawIOBase):
    """Hashes a file as it is read from start to end."""

    def __init__(self, stream: BinaryIO, algorithms: Iterable[str]) -> None:
        self.first_block = self._unread = stream.read(BLOCK)
        self._hashes = {name: hashlib.new(name, usedforsecurity=False) for name in algorithms}
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
        else:
            data = self._stream.read(size)
        for state in self._hashes.values():
            state.update(data)
        self._position += len(data)
        return data

    def digests(self) -> dict[str, str]:
        while self.read(CHUNK_BYTES):  # bzip2 and xz stop at junk after their last stream
            pass
        return {name: state.hexdigest() for name, state in self._hashes.items()}


class _Tape:
    """Reads by offset from chunks that come once, in order."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = b""
        self._start = 0

    def read_at(self, offset: int, size: int) -> bytes:
        start = offset - self._start
        if start + size <= len(self._chunk):
            return self._chunk[start : start + size]
        return b"".join(self.pieces(offset, size))

    def pieces(self, offset: int, size: int) -> Iterator[memoryview]:
        end = offset + size
        while True:
            yield memoryview(self._chunk)[max(offset - self._start, 0) : end - self._start]
            if end <= self._start + len(self._chunk):
                return
            self._start += len(self._chunk)
            self._chunk = next(self._chunks, b"")
            if not self._chunk:
                return


class TarMembers:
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
        self._known: set[Header] = set()

    def headers(self) -> list[Header]:
        """The members, with the tar's structure verified but nothing hashed."""
        headers = list(read_headers(self._open(), self._path))
        self._known = set(headers)
        return headers

    def read(self, blob: Blob) -> bytes:
        return self.read_many([blob])[0]

    def read_many(self, blobs: Sequence[Blob]) -> list[bytes]:
        """Members that lie near each other are fetched together."""
        headers = [Header(b.member or "", b.offset or 0, b.size or 0) for b in blobs]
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

    def _fetch(self, headers: Sequence[Header]) -> Iterator[tuple[Header, bytes]]:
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


def _runs(headers: Sequence[Header]) -> list[list[Header]]:
    runs: list[list[Header]] = []
    for header in sorted(headers, key=lambda header: header.offset):
        if not runs or header.offset - runs[-1][-1].offset - runs[-1][-1].size > _GAP_BYTES:
            runs.append([])
        runs[-1].append(header)
    return runs


def _checked_read(read_at: ReadAt, header: Header) -> bytes | None:
    """None unless the member still lies there, so that a replaced tar gives no stranger's bytes."""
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
