"""Hashes a partition's files once, and notices when their bytes change unasked."""

import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

from tahqiq.core.items import Reason, Rejection
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.context import SourceContext
from tahqiq.store import Entry, join, table_migrations
from tahqiq.store.backend import requests_at_once
from tahqiq.store.containers.parquet import ParquetAudio
from tahqiq.store.reading import is_unreadable, why_unreadable
from tahqiq.store.roots import Relocation, placeholders, roots_in
from tahqiq.store.tables import from_table, read_table, to_table, write_table

FORMAT_VERSION = 2
_SAVE_EVERY_SECONDS = 10
_CHUNK_BYTES = 1 << 20
_REPLACE_IT = "The storage may be failing. Replace it with a good copy."


@dataclass(frozen=True, slots=True)
class FileDigest:
    sha256: str | None
    """It is None for a file that cannot be read."""
    rejection: Rejection | None = None


@dataclass(frozen=True, slots=True)
class RowDigest:
    sha256: str | None
    """It is None for a row that holds no audio."""
    size: int


@dataclass(frozen=True, slots=True)
class _StoredDigest:
    path: str
    size: int
    stamp: str
    sha256: str
    md5: str | None
    first_sha256: str
    """The file held this when it was first seen with this stamp."""
    rows: tuple[RowDigest, ...] = ()
    """A Parquet shard has one for the audio in each of its rows."""

    @property
    def rot(self) -> Rejection | None:
        if self.sha256 == self.first_sha256:
            return None
        return Rejection(
            Reason.CHECKSUM,
            f"Its bytes changed though nothing wrote to it: its SHA-256 was {self.first_sha256}. "
            f"{_REPLACE_IT}",
        )


class Hasher:
    """Caches each file's digests for as long as its size and stamp stay the same.

    What it learns is saved every few seconds, and at the end of `hash_files` or a `with` block.
    """

    def __init__(self, context: SourceContext) -> None:
        self._context = context
        self._location = join(context.folder, f"hashes-v{FORMAT_VERSION}.parquet")
        self._is_saved = True
        self._saved_at = -math.inf
        self._roots = roots_in(context.partition.source.model_dump())
        self._memos = {memo.path: memo for memo in self._load()}

    def hash_files(self, files: Sequence[Entry], listed: Checksums) -> dict[str, FileDigest]:
        """Returns digests by location, and rejects a file unreadable, rotted or not as listed."""
        due = [entry for entry in files if self._is_due(entry, listed)]
        unreadable = self._hash(due, listed) if due else {}
        hashed = {}
        for entry in files:
            if entry.path in unreadable:
                hashed[entry.path] = FileDigest(None, unreadable[entry.path])
            else:
                memo = self._memos[entry.path]
                fault = memo.rot or listed.mismatch(entry.path, memo.sha256, memo.md5)
                hashed[entry.path] = FileDigest(memo.sha256, fault)
        return hashed

    def hash_rows(self, shard: str) -> Sequence[RowDigest]:
        """Returns the digests of the audio in a Parquet file that `hash_files` was given."""
        if known := self._memos[shard].rows:
            return known
        rows = []
        with (
            self,
            closing(ParquetAudio(self._context.store, shard, whole=True)) as parquet,
            self._context.progress.task("Reading rows", len(parquet)) as advance,
        ):
            for data in parquet.sounds():
                rows.append(
                    RowDigest(hashlib.sha256(data).hexdigest() if data else None, len(data))
                )
                advance(1)
            self._memos[shard] = replace(self._memos[shard], rows=tuple(rows))
            self._is_saved = False
        return rows

    def observe(self, entry: Entry, sha256: str, md5: str | None = None) -> Rejection | None:
        """Takes in the digests of a file that was just read. Returns a rejection for bit rot."""
        before = self._stored(entry)
        first = before.first_sha256 if before else sha256
        memo = _StoredDigest(entry.path, entry.size, entry.stamp, sha256, md5, first)
        if memo != before:
            self._memos[entry.path] = memo
            self._is_saved = False
            if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
                self._save()
        return memo.rot

    def observe_tar(self, tar: Entry, content_digest: str) -> str | None:
        """Does the same for a tar, which is known by its members, and returns why it fails."""
        if not self.observe(tar, content_digest):
            return None
        return f"{tar.path}: Its bytes changed though nothing wrote to it. {_REPLACE_IT}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._save()

    def _stored(self, entry: Entry) -> _StoredDigest | None:
        memo = self._memos.get(entry.path)
        return memo if memo and (memo.size, memo.stamp) == (entry.size, entry.stamp) else None

    def _is_due(self, entry: Entry, listed: Checksums) -> bool:
        memo = self._stored(entry)
        return self._context.rehash or not memo or (not memo.md5 and listed.needs_md5(entry.path))

    def _hash(self, files: Sequence[Entry], listed: Checksums) -> dict[str, Rejection]:
        """Returns the files that could not be read."""
        unreadable = {}
        threads = max(core_count(), requests_at_once(files[0].path))
        results = map_threads(lambda e: self._digests(e, listed.needs_md5(e.path)), files, threads)
        total = sum(entry.size for entry in files)
        with self, self._context.progress.task("Hashing", total) as advance:
            for entry, result in zip(files, results, strict=True):
                if isinstance(result, Rejection):
                    unreadable[entry.path] = result
                else:
                    self.observe(entry, *result)
                advance(entry.size)
        return unreadable

    def _digests(self, entry: Entry, with_md5: bool) -> list[str] | Rejection:
        store = self._context.store
        # The local copy of a remote file would hide what has become of the original.
        open_file = store.open if self._context.rehash else store.open_whole
        hashes = [hashlib.sha256(), *([hashlib.md5(usedforsecurity=False)] if with_md5 else [])]
        try:
            with closing(open_file(entry.path)) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    for state in hashes:
                        state.update(chunk)
        except OSError as error:
            if not is_unreadable(error):
                raise
            return Rejection(Reason.DAMAGED, why_unreadable(entry.path, error))
        return [state.hexdigest() for state in hashes]

    def _load(self) -> list[_StoredDigest]:
        """Follows a corpus that has moved, whose files keep their stamps if it was renamed."""
        store, source = self._context.store, self._context.partition.source.name
        table = read_table(store, self._location)
        if table is None:
            table = table_migrations.hashes(store, self._location, source, self._roots)
        relocation = Relocation(placeholders(self._roots), self._roots)
        return [] if table is None else from_table(_StoredDigest, table, relocation)

    def _save(self) -> None:
        if not self._is_saved:
            memos = (self._memos[path] for path in sorted(self._memos))
            relocation = Relocation(self._roots, placeholders(self._roots))
            write_table(
                self._context.store, self._location, to_table(_StoredDigest, memos, relocation)
            )
            self._is_saved, self._saved_at = True, time.monotonic()
