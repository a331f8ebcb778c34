"""Reads and decodes clips while the model is busy with the ones before."""

import hashlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby
from typing import cast

import numpy as np

from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError
from tahqiq.core.parallel import core_count, map_ahead, map_threads
from tahqiq.core.sound import AudioInfo
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader, reading_order

SECONDS_PER_CORE = 150
"""A batch has this much sound: enough to keep the cores busy, and little to lose to a kill."""
MAX_DECODERS = 16


def feed(store: Store, clips: Sequence[Clip]) -> Generator[list[tuple[Clip, Wave]], None, None]:
    """Yields batches of clips with their sound, as they lie. One batch is made ahead, no more."""
    threads = min(core_count(), MAX_DECODERS)
    with BlobReader(store, whole=True) as reader, ThreadPoolExecutor(1) as pool:

        def prepare(some: list[Clip]) -> list[tuple[Clip, Wave]]:
            return list(map_threads(_decode, (_read(reader, clip) for clip in some), threads))

        batches = _batches(sorted(clips, key=reading_order), SECONDS_PER_CORE * threads)
        yield from map_ahead(pool, prepare, batches, ahead=1)


def feed_stretches(
    reader: BlobReader, clip: Clip, stretches: Iterable[range]
) -> Generator[Wave, None, None]:
    """Yields stretches of one long clip, given in samples, and holds no more than two of them.

    They must come in order, and may overlap.
    """
    from tahqiq.audio.decode import resampled
    from tahqiq.audio.mono import mono_blocks

    sound = cast(AudioInfo, clip.sound)
    data = read_verified(reader, clip)
    blocks = resampled(mono_blocks(data, sound), sound.sample_rate, SAMPLE_RATE)
    held: list[Wave] = []
    start = stop = 0

    def take(stretch: range) -> Wave:
        nonlocal start, stop
        while True:
            while held and start + len(held[0]) <= stretch.start:
                start += len(held.pop(0))
            if stop >= stretch.stop or (block := next(blocks, None)) is None:
                break
            held.append(block)
            stop += len(block)
        return np.concatenate(held)[stretch.start - start : stretch.stop - start]

    with ThreadPoolExecutor(1) as pool:
        yield from map_ahead(pool, take, stretches, ahead=1)


def _batches(clips: Sequence[Clip], seconds: float) -> Iterator[list[Clip]]:
    """Groups about that much sound, with no scrap at the end that would leave cores idle.

    They are cut before anything is decoded, so that hour-long talks come one at a time.
    """
    *starts, total = accumulate((clip.seconds for clip in clips), initial=0.0)
    size = total / max(round(total / seconds), 1) or seconds
    for _, batch in groupby(zip(starts, clips, strict=True), lambda pair: pair[0] // size):
        yield [clip for _, clip in batch]


def read_verified(reader: BlobReader, clip: Clip) -> bytes:
    return _verified(*_read(reader, clip))


def _read(reader: BlobReader, clip: Clip) -> tuple[Clip, bytes]:
    try:
        return clip, reader.read(clip.blob)
    except FileNotFoundError as error:
        raise _changed(clip) from error


def _verified(clip: Clip, data: bytes) -> bytes:
    """Lets no other sound's answer be cached under this one's digest."""
    if hashlib.sha256(data).hexdigest() != clip.sha256:
        raise _changed(clip)
    return data


def _decode(read: tuple[Clip, bytes]) -> tuple[Clip, Wave]:
    from tahqiq.audio.decode import decode

    return read[0], decode(_verified(*read), SAMPLE_RATE).wave


def _changed(clip: Clip) -> BadInputError:
    return BadInputError(
        f"{clip.blob.path} has changed or gone since it was verified. "
        "Run again when it is no longer being written."
    )
