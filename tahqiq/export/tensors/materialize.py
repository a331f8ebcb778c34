"""`materialize` writes one partition's share of the plan."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from tahqiq.core.digests import digest_of, sha256_of
from tahqiq.core.errors import TransientError
from tahqiq.core.parallel import core_count
from tahqiq.core.progress import Progress
from tahqiq.datasets.contents import map_contents
from tahqiq.export.tensors.picture import draw_window
from tahqiq.export.tensors.plan import TensorPlan
from tahqiq.export.tensors.recordings import WindowedClip, decode_opening, normalized
from tahqiq.export.tensors.stored import (
    INDEX,
    TensorIndex,
    TensorSettings,
    cspace_folder,
    read_window,
)
from tahqiq.store import Store, join
from tahqiq.store.cache import Cache

_MAX_WRITERS = 4
_PIECE_BYTES = 1 << 21
"""A piece stays in the processor's cache from being encoded to being hashed and written."""


@dataclass(frozen=True, kw_only=True)
class PartitionTensors:
    """A partition holds this much once it is up to date."""

    folder: str
    clips: int
    windows: int
    bytes_written: int
    bytes_held: int
    digest: str
    """It is of the index, and so of every tensor."""
    picture: bytes | None
    """It shows one window, as a PNG."""


def materialize(
    plan: TensorPlan, key: str, progress: Progress | None = None, *, rehash: bool = False
) -> PartitionTensors:
    """Makes a partition hold what the plan says. Tensors that are already there are kept.

    With `rehash`, each of those is read again, and written anew if it has rotted.
    """
    plan.prune(key)
    try:
        return _materialize(plan, key, progress or Progress(), rehash)
    except FileNotFoundError as error:
        raise TransientError(
            f"Another run removed tensors from {cspace_folder(plan.output, key)}. "
            "Run again when it has finished."
        ) from error


def _materialize(plan: TensorPlan, key: str, progress: Progress, rehash: bool) -> PartitionTensors:
    store, settings, folder = plan.store, plan.settings, cspace_folder(plan.output, key)
    sizes = plan.files(key)
    # A file's checksum is saved as soon as the file is, so that a kill loses only work in hand.
    cache = Cache(store, plan.output, "cspace-checksums", str)
    held = [entry.name for entry in store.list(folder).files if entry.name in sizes]
    saved = cache.get_many([digest_of(key, name) for name in held])
    checksums = {
        name: checksum
        for name, checksum in zip(held, saved, strict=True)
        if checksum and not (rehash and sha256_of(store.open(join(folder, name))) != checksum)
    }
    clips = {settings.file_name(clip.sound_key): clip for clip in plan.partitions.get(key, ())}
    missing = sizes.keys() - checksums.keys()

    def write(clip: WindowedClip, data: bytes) -> tuple[str, str]:
        name, checksum = settings.file_name(clip.sound_key), hashlib.sha256()
        with store.create(join(folder, name)) as stream:
            for piece in _pieces(data, clip.samples, settings):
                checksum.update(piece)
                stream.write(piece)
        cache.put(digest_of(key, name), checksum.hexdigest())
        return name, checksum.hexdigest()

    to_write = sum(sizes[name] for name in missing)
    if missing:
        due, threads = (clips[name] for name in missing), min(core_count(), _MAX_WRITERS)
        with progress.task("Encoding C-Space", to_write) as advance:
            for name, checksum in map_contents(write, due, store, threads):
                checksums[name] = checksum
                advance(sizes[name])

    index = plan.index(key, checksums)
    if index.clips:
        _write_index(store, folder, index)
    return PartitionTensors(
        folder=folder,
        clips=len(index.clips),
        windows=sum(len(clip.offsets) for clip in index.clips),
        bytes_written=to_write,
        bytes_held=sum(sizes.values()),
        digest=digest_of(index),
        picture=_picture(store, folder, index) if index.clips else None,
    )


def _write_index(store: Store, folder: str, index: TensorIndex) -> None:
    # A run with another plan may have pruned what this one wrote.
    held = {entry.name for entry in store.list(folder).files}
    if gone := {clip.file for clip in index.clips} - held:
        raise FileNotFoundError(join(folder, min(gone)))
    store.write(join(folder, INDEX), (index.model_dump_json(indent=1) + "\n").encode())


def _picture(store: Store, folder: str, index: TensorIndex) -> bytes:
    first, transform = index.clips[0], index.settings.transform
    count = len(first.offsets)
    states = read_window(store, join(folder, first.file), index.settings, count // 2, count)
    return draw_window(states[:, : transform.nodes], transform)


def _pieces(audio: bytes, samples: int, settings: TensorSettings) -> Iterator[bytes | memoryview]:
    """Yields the bytes of a clip's file."""
    wave = decode_opening(audio, samples, settings.windowing)
    length, offsets = settings.windowing.length, settings.windowing.offsets(samples)
    # The backward nodes need the whole window at once.
    step = length if settings.bidirectional else _PIECE_BYTES // (8 * settings.transform.nodes)
    yield settings.header(len(offsets))
    for offset in offsets:
        window, state = normalized(wave[offset : offset + length], length), None
        for start in range(0, length, step):
            states = settings.transform.encode(
                window[start : start + step], bidirectional=settings.bidirectional, state=state
            )
            state = states[-1]
            yield settings.pack(states)
