"""Verifies and indexes a tar, plain or compressed, in one pass."""

import hashlib
import io
import itertools
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol, cast

from tahqiq.core.digests import digest_of
from tahqiq.core.parallel import map_ahead
from tahqiq.core.progress import Advance
from tahqiq.store import Store
from tahqiq.store.containers.compression import CHUNK_BYTES, unpacked_chunks
from tahqiq.store.containers.tar_headers import BLOCK, TarHeader, read_headers


class TarMember(NamedTuple):
    name: str
    """It is as the tar has it, with any `./` or folders."""
    offset: int
    """Its bytes start here in the uncompressed tar."""
    size: int
    sha256: str


@dataclass(frozen=True, slots=True)
class TarIndex:
    digests: dict[str, str]
    """They are of the file as it lies, compressed or not, by algorithm."""
    members: tuple[TarMember, ...]
    """They are every file, in the tar's order, litter and repeated names included."""

    @property
    def content_digest(self) -> str:
        """Digests the members' names and hashes, so that no byte is hashed twice."""
        return digest_of([(member.name, member.sha256) for member in self.members])


class Inspector(Protocol):
    """Looks into some members while their tar is indexed, which saves a second pass."""

    def wants(self, header: TarHeader) -> bool: ...

    def inspect(self, header: TarHeader, data: bytes) -> None: ...


def index_tar(
    store: Store,
    path: str,
    on_bytes: Advance | None = None,
    *,
    inspector: Inspector | None = None,
    algorithms: Iterable[str] = (),
    rehash: bool = False,
) -> TarIndex:
    """Raises `BadInputError` on any damage. `on_bytes` is told each amount of the file read.

    Members always get a SHA-256, and the whole file a digest for each of `algorithms`.
    With `rehash` it reads past the local cache, which would hide what became of the original.
    """
    opener = store.open if rehash else store.open_whole
    with opener(path) as stream, ThreadPoolExecutor(1) as pool:
        first_block = stream.read(BLOCK)
        stream.seek(0)
        file = _HashedFile(stream, algorithms)
        chunks = unpacked_chunks(cast(BinaryIO, file), first_block, path)

        def arriving() -> Iterator[bytes]:
            told = 0
            for chunk in map_ahead(pool, lambda _: next(chunks, b""), itertools.count(), 2):
                if on_bytes:
                    on_bytes((position := file.tell()) - told)
                    told = position
                if not chunk:
                    return
                yield chunk

        # One thread reads, unpacks and hashes the file, and two parse it and hash its members.
        members = _hash_in_turns(_batches(_ForwardReader(arriving()), path, inspector))
        return TarIndex(file.digests(), members)


_Batch = list[tuple[TarHeader, Sequence[memoryview | bytes] | str]]
"""Each member comes with its bytes or, if it was too large to hold, its digest."""


def _batches(reader: "_ForwardReader", path: str, inspector: Inspector | None) -> Iterator[_Batch]:
    batch: _Batch = []
    start = 0
    for header in read_headers(reader.read_at, path):
        _, offset, size = header
        if inspector and inspector.wants(header):
            data = reader.read_at(offset, size)
            if len(data) == size:  # else the next header will tell of the cut
                inspector.inspect(header, data)
            batch.append((header, [data]))
        elif size > CHUNK_BYTES:
            batch.append((header, _sha256(reader.pieces(offset, size))))
        else:
            batch.append((header, reader.views(offset, size)))
        if offset + size - start > CHUNK_BYTES:
            yield batch
            batch, start = [], offset + size
    yield batch


def _hash_in_turns(batches: Iterator[_Batch]) -> tuple[TarMember, ...]:
    """Hashes the members on two threads, each of which parses a batch and then hashes it.

    A hashing thread needs the interpreter back after every member. So more threads than that, or
    one that only parses, add little but hand-overs.
    """
    numbered: Iterator[tuple[int, _Batch]] = enumerate(batches)
    parsing = threading.Lock()
    hashed: dict[int, list[TarMember]] = {}

    def take() -> tuple[int, _Batch] | None:
        with parsing:
            return next(numbered, None)

    def hash_batches() -> None:
        nonlocal numbered
        try:
            for number, batch in iter(take, None):
                hashed[number] = [
                    TarMember(*header, content if isinstance(content, str) else _sha256(content))
                    for header, content in batch
                ]
        finally:
            numbered = iter(())  # after an error or Ctrl-C, the other stops too

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(hash_batches)
        hash_batches()
        other.result()
    return tuple(member for number in sorted(hashed) for member in hashed[number])


def _sha256(pieces: Iterable[memoryview | bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


class _HashedFile(io.RawIOBase):
    """Hashes a file as it is read from start to end."""

    def __init__(self, stream: BinaryIO, algorithms: Iterable[str]) -> None:
        self._hashes = {name: hashlib.new(name, usedforsecurity=False) for name in algorithms}
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        data = self._stream.read(size)
        for state in self._hashes.values():
            state.update(data)
        self._position += len(data)
        return data

    def digests(self) -> dict[str, str]:
        while self.read(CHUNK_BYTES):  # bzip2 and xz stop at junk after their last stream
            pass
        return {name: state.hexdigest() for name, state in self._hashes.items()}


class _ForwardReader:
    """Reads by offset from chunks that come once, in order."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._chunk = memoryview(b"")
        self._start = 0

    def read_at(self, offset: int, size: int) -> bytes:
        return b"".join(self.views(offset, size))

    def views(self, offset: int, size: int) -> list[memoryview]:
        start = offset - self._start
        if start + size <= len(self._chunk):
            return [self._chunk[start : start + size]]
        return list(self.pieces(offset, size))

    def pieces(self, offset: int, size: int) -> Iterator[memoryview]:
        end = offset + size
        while True:
            yield self._chunk[max(offset - self._start, 0) : end - self._start]
            if end <= self._start + len(self._chunk):
                return
            self._start += len(self._chunk)
            self._chunk = memoryview(next(self._chunks, b""))
            if not self._chunk:
                return
