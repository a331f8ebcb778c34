"""Reading and decoding clips while the model is busy with the ones before."""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from tahqiq.clips import Clip
from tahqiq.containers.blobs import BlobReader
from tahqiq.errors import BadInputError
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.parallel import core_count, map_threads
from tahqiq.store import Store

SECONDS_PER_CORE = 90
"""Of sound in one helping: enough to fill batches, and little to lose to an interruption."""
MAX_DECODERS = 16

Helping = list[tuple[Clip, Wave]]


def feed(store: Store, clips: Sequence[Clip]) -> Generator[Helping, None, None]:
    """The clips' sound, in the order that they lie in. One helping is made ahead, and no more."""
    with closing(_helpings(store, clips)) as helpings, ThreadPoolExecutor(1) as pool:
        coming: Future[Helping] = pool.submit(next, helpings, [])
        while helping := coming.result():
            coming = pool.submit(next, helpings, [])
            yield helping


def _helpings(store: Store, clips: Sequence[Clip]) -> Generator[Helping, None, None]:
    threads = min(core_count(), MAX_DECODERS)
    helping: Helping = []
    samples = 0
    for clip, wave in map_threads(_decode, _read(store, clips), threads):
        helping.append((clip, wave))
        samples += len(wave)
        if samples >= SECONDS_PER_CORE * threads * SAMPLE_RATE:
            yield helping
            helping, samples = [], 0
    yield helping


def _read(store: Store, clips: Sequence[Clip]) -> Iterator[tuple[Clip, bytes]]:
    with BlobReader(store, whole=True) as reader:
        for clip in sorted(clips, key=_place):
            try:
                yield clip, reader.read(clip.blob)
            except FileNotFoundError as error:
                raise _changed(clip) from error


def _place(clip: Clip) -> tuple[str, int, int, str]:
    member = clip.blob.member or ""
    return clip.blob.path, clip.blob.offset or 0, len(member), member  # row/9 before row/10


def _decode(read: tuple[Clip, bytes]) -> tuple[Clip, Wave]:
    from tahqiq.audio.decode import decode

    clip, data = read
    # Otherwise another sound's answer would be cached under this one's digest, for good.
    if hashlib.sha256(data).hexdigest() != clip.sha256:
        raise _changed(clip)
    return clip, decode(data, SAMPLE_RATE).wave


def _changed(clip: Clip) -> BadInputError:
    return BadInputError(
        f"{clip.blob.path} has changed or gone since it was verified. "
        "Run again when it is no longer being written."
    )
