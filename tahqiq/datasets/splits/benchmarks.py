"""Knows the benchmark clips, which enter no split, by hash, by sound and by id."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Protocol, Self

from tahqiq.config import Config
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Blob, Origin
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.core.sound import MEASURE_VERSION
from tahqiq.datasets.splits.benchmark_lists import BenchmarkList, last_part, read_benchmark_list
from tahqiq.store import Store, name_of
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import BlobReader


class Identified(Protocol):
    """A clip fits this, and so does a row of a manifest."""

    @property
    def id(self) -> str: ...

    @property
    def sha256(self) -> str | None: ...


class Traced(Identified, Protocol):
    @property
    def origin(self) -> Origin | None: ...


@dataclass(frozen=True, kw_only=True)
class Benchmarks:
    hashes: dict[str, str] = field(default_factory=dict)
    """Maps each SHA-256 to the name of the list or folder that it comes from."""
    ids: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, bytes] = field(default_factory=dict)
    crowds: frozenset[str] = frozenset()
    """The clips of these sources may have tlog's names."""
    warnings: list[str] = field(default_factory=list)

    def origin(self, clip: Traced) -> str | None:
        """Returns the name of the list or folder that rules out a clip, or what it was cut from."""
        return self.listing(clip) or (self.listing(clip.origin) if clip.origin else None)

    def listing(self, clip: Identified) -> str | None:
        if clip.sha256 in self.hashes:
            return self.hashes[clip.sha256]
        if self.ids and clip.id.partition("/")[0] in self.crowds:
            return self.ids.get(last_part(_stem(clip.id)))
        return None

    def with_copies(self, pairs: Sequence[tuple[str, str]], marks: Mapping[str, bytes]) -> Self:
        """Adds each hash whose fingerprint, in `marks`, equals or matches a benchmark's.

        It goes by fingerprint, since just one of the files that share one is paired with others.
        """
        origins = {mark: self.hashes[sha256] for sha256, mark in self.fingerprints.items()}
        links = sorted((marks[a], marks[b]) for pair in pairs for a, b in (pair, pair[::-1]))
        near = {copy: origins[original] for original, copy in links if original in origins}
        copies = {h: near[marks[h]] for pair in pairs for h in pair if marks[h] in near}
        return replace(self, hashes=copies | self.hashes)


@dataclass(frozen=True, slots=True)
class _Recording:
    sha256: str | None
    fingerprint: bytes | None
    """It is None where the file could not be read or decoded."""


def load_benchmarks(config: Config, store: Store, progress: Progress) -> Benchmarks:
    found = Benchmarks(crowds=frozenset(s.name for s in config.sources if s.has_benchmark_names))
    for location in config.split.exclude:
        listed, name = read_benchmark_list(store, location), name_of(location)
        found.hashes.update(dict.fromkeys(listed.hashes, name))
        found.ids.update(dict.fromkeys(listed.ids, name))
        unheard = []
        for blob, recording in _measured(listed, config, store, progress).items():
            if recording.sha256:
                found.hashes[recording.sha256] = name
                found.fingerprints[recording.sha256] = recording.fingerprint or b""
            if recording.fingerprint is None:
                unheard.append(name_of(blob.path))
        if unheard:
            found.warnings.append(
                f"split.exclude: {len(unheard)} files of {name}, such as {unheard[0]}, do not "
                "decode, so only their exact copies can be found."
            )
    return found


def _measured(
    listed: BenchmarkList, config: Config, store: Store, progress: Progress
) -> dict[Blob, _Recording]:
    from tahqiq.audio.measure import measure

    cache = Cache(store, config.output, "benchmarks", _Recording)

    def recording_of(reader: BlobReader, blob: Blob, stamp: str) -> _Recording:
        key = digest_of(blob, stamp, MEASURE_VERSION)
        if (known := cache.get(key)) and known.fingerprint is not None:
            return known
        recording = _Recording(None, None)
        try:
            data = reader.read(blob)
            recording = _Recording(hashlib.sha256(data).hexdigest(), None)
            recording = _Recording(recording.sha256, measure(data).sound.fingerprint)
        except (ItemError, FileNotFoundError):
            pass  # The caller warns of it.
        cache.put(key, recording)
        return recording

    def read_file(run: Sequence[tuple[Blob, str]]) -> dict[Blob, _Recording]:
        with BlobReader(store) as reader:
            return {blob: recording_of(reader, blob, stamp) for blob, stamp in run}

    # One reader for each file, so that a compressed tar is unpacked once.
    ordered = sorted(listed.audio, key=lambda pair: pair[0].position)
    by_file = (list(run) for _, run in groupby(ordered, key=lambda pair: pair[0].path))
    recordings: dict[Blob, _Recording] = {}
    with progress.task(f"Measuring {name_of(listed.location)}", len(ordered)) as advance:
        for measured in map_threads(read_file, by_file, core_count()):
            recordings |= measured
            advance(len(measured))
    return recordings


def _stem(id_: str) -> str:
    """Returns the stem in a crowd clip's id, which is `SOURCE/STEM-HASH`."""
    return name_of(id_).rpartition("-")[0]
