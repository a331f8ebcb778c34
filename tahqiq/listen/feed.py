"""Reading and decoding clips while the model is busy with the ones before."""

import hashlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby

from tahqiq.containers.blobs import BlobReader, reading_order
from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError
from tahqiq.core.parallel import core_count, map_ahead, map_threads
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.store import Store

SECONDS_PER_CORE = 90
"""Of sound in one helping: enough to fill batches, and little to lose to an interruption."""
MAX_DECODERS = 16

Helping = list[tuple[Clip, Wave]]


def feed(store: Store, clips: Sequence[Clip]) -> Generator[Helping, None, None]:
    """The clips' sound, in the order that they lie in. One helping is made ahead, and no more."""
    threads = min(core_count(), MAX_DECODERS)
    with BlobReader(store, whole=True) as reader, ThreadPoolExecutor(1) as pool:

        def prepare(some: list[Clip]) -> Helping:
            return list(map_threads(_decode, (_read(reader, clip) for clip in some), threads))

        portions = _portions(sorted(clips, key=reading_order), SECONDS_PER_CORE * threads)
        yield from map_ahead(pool, prepare, portions, ahead=1)


def _portions(clips: Sequence[Clip], seconds: float) -> Iterator[list[Clip]]:
    """Of about that much sound each, with no scrap at the end that would leave cores idle.

    They are cut before anything is decoded, so that hour-long talks come one at a time.
    """
    *starts, total = accumulate((clip.seconds for clip in clips), initial=0.0)
    size = total / max(round(total / seconds), 1) or seconds
    for _, portion in groupby(zip(starts, clips, strict=True), lambda pair: pair[0] // size):
        yield [clip for _, clip in portion]


def _read(reader: BlobReader, clip: Clip) -> tuple[Clip, bytes]:
    try:
        return clip, reader.read(clip.blob)
    except FileNotFoundError as error:
        raise _changed(clip) from error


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
