"""Writing one partition's share of the plan."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from tahqiq.containers.blobs import BlobReader
from tahqiq.cspace.picture import draw_window
from tahqiq.cspace.plan import Plan
from tahqiq.cspace.recordings import Recording, Wave, normalized, read_opening
from tahqiq.cspace.stored import INDEX, Settings, cspace_folder, read_window
from tahqiq.digests import digest_of
from tahqiq.parallel import core_count, map_threads
from tahqiq.progress import Progress
from tahqiq.store import join
from tahqiq.store.cache import Cache

_MAX_WRITERS = 4
_PIECE_BYTES = 1 << 21
"""A piece stays in the processor's cache from being encoded to being hashed and written."""


@dataclass(frozen=True, kw_only=True)
class Stored:
    """What a partition holds."""

    folder: str
    clips: int
    windows: int
    bytes_written: int
    bytes_held: int
    digest: str
    """Of the index, and so of every tensor."""
    picture: bytes | None
    """One window as a PNG."""


def materialize(
    plan: Plan, key: str, progress: Progress | None = None, *, rehash: bool = False
) -> Stored:
    """Makes a partition hold what the plan says. Tensors that are already there are kept.

    With `rehash`, each of those is read again, and written anew if it has rotted.
    """
    store, settings, folder = plan.store, plan.settings, cspace_folder(plan.output, key)
    plan.prune(key)
    sizes = plan.files(key)
    recordings = {settings.file_name(r.sha256): r for r in plan.partitions.get(key, ())}
    # A file's checksum is saved as soon as the file is, so that a kill loses only work in hand.
    cache = Cache(store, plan.output, "cspace-checksums", str)
    held = [entry.name for entry in store.list(folder).files if entry.name in sizes]
    saved = cache.get_many([digest_of(key, name) for name in held])
    checksums = {
        name: checksum
        for name, checksum in zip(held, saved, strict=True)
        if checksum and not (rehash and _has_rotted(plan, join(folder, name), checksum))
    }
    missing = sorted(sizes.keys() - checksums.keys())

    def write(name: str) -> str:
        recording = recordings[name]
        with BlobReader(store) as reader:
            wave = read_opening(reader, recording.row, recording.samples, settings.windowing)
        checksum = hashlib.sha256()
        with store.create(join(folder, name)) as stream:
            for piece in _pieces(recording, wave, settings):
                checksum.update(piece)
                stream.write(piece)
        cache.put(digest_of(key, name), checksum.hexdigest())
        return checksum.hexdigest()

    to_write = sum(sizes[name] for name in missing)
    if missing:
        with (progress or Progress()).task("Encoding C-Space", to_write) as advance:
            written = map_threads(write, missing, min(core_count(), _MAX_WRITERS))
            for name, checksum in zip(missing, written, strict=True):
                checksums[name] = checksum
                advance(sizes[name])

    index, picture = plan.index(key, checksums), None
    if index.clips:
        store.write(join(folder, INDEX), (index.model_dump_json(indent=1) + "\n").encode())
        location, count = join(folder, index.clips[0].file), len(index.clips[0].offsets)
        states = read_window(store, location, settings, count // 2, count)
        picture = draw_window(states[:, : settings.transform.nodes], settings.transform)
    return Stored(
        folder=folder,
        clips=len(index.clips),
        windows=sum(len(clip.offsets) for clip in index.clips),
        bytes_written=to_write,
        bytes_held=sum(sizes.values()),
        digest=digest_of(index),
        picture=picture,
    )


def _pieces(recording: Recording, wave: Wave, settings: Settings) -> Iterator[bytes | memoryview]:
    """The bytes of a clip's file."""
    length, offsets = settings.windowing.length, settings.windowing.offsets(recording.samples)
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


def _has_rotted(plan: Plan, location: str, checksum: str) -> bool:
    found = hashlib.sha256()
    with plan.store.open(location) as stream:
        while piece := stream.read(8 * _PIECE_BYTES):
            found.update(piece)
    return found.hexdigest() != checksum
