"""Gives the stages the sound of clips, and makes it ready while a model hears the ones before."""

import hashlib
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import accumulate, groupby
from typing import cast

import numpy as np

from tahqiq.audio.mono import mono_blocks
from tahqiq.audio.renditions import Block, Rendition, converted, stretches_of
from tahqiq.audio.scratch import Scratch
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


class SoundReader(AbstractContextManager["SoundReader"]):
    """Reads the sound of measured clips from the scratch file, or else decodes it again."""

    def __init__(self, store: Store, scratch: Scratch) -> None:
        self._files, self._scratch = BlobReader(store, whole=True), scratch

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def stretches(
        self, clip: Clip, rendition: Rendition, stretches: Iterable[range]
    ) -> Iterator[list[Block]]:
        """Reads the clip's file now, if it is needed. The thread that iterates decodes it."""
        if kept := self._scratch.blocks(cast(str, clip.sha256), rendition):
            return stretches_of(kept, stretches)
        try:
            return stretches_of(_decoded(clip, self._files.read(clip.blob), rendition), stretches)
        except FileNotFoundError as error:
            raise _changed(clip) from error


def decoder_count() -> int:
    return min(core_count(), MAX_DECODERS)


def feed(
    reader: SoundReader, clips: Sequence[Clip]
) -> Generator[list[tuple[Clip, Wave]], None, None]:
    """Yields batches of clips with their sound, as they lie. One batch is made ahead, no more."""
    threads = decoder_count()

    def prepare(some: list[Clip]) -> list[tuple[Clip, Wave]]:
        sounds = (feed_stretches(reader, clip, [range(sys.maxsize)]) for clip in some)
        return list(zip(some, map_threads(next, sounds, threads), strict=True))

    ordered, seconds = sorted(clips, key=reading_order), SECONDS_PER_CORE * threads
    with ThreadPoolExecutor(1) as pool:
        files = _batches([clip for clip in ordered if not clip.origin], seconds)
        yield from map_ahead(pool, prepare, files, ahead=1)
    stretches = ((clip, clip.origin.steps(SAMPLE_RATE)) for clip in ordered if clip.origin)
    for _, own in groupby(stretches, lambda pair: pair[0].blob):
        pieces, samples = zip(*sorted(own, key=lambda pair: pair[1].start), strict=True)
        waves = feed_stretches(reader, pieces[0].whole, samples)
        yield from ([(clip, next(waves)) for clip in some] for some in _batches(pieces, seconds))


def feed_stretches(reader: SoundReader, clip: Clip, stretches: Iterable[range]) -> Iterator[Wave]:
    """Yields stretches of one long clip, given in samples, and holds little more than one."""
    return map(np.concatenate, reader.stretches(clip, Rendition.FOR_HEARING, stretches))


def _batches(clips: Sequence[Clip], seconds: float) -> Iterator[list[Clip]]:
    """Groups about that much sound, with no scrap at the end that would leave cores idle.

    They are cut before anything is decoded, so that hour-long talks come one at a time.
    """
    *starts, total = accumulate((clip.seconds for clip in clips), initial=0.0)
    size = total / max(round(total / seconds), 1) or seconds
    for _, batch in groupby(zip(starts, clips, strict=True), lambda pair: pair[0] // size):
        yield [clip for _, clip in batch]


def _decoded(clip: Clip, data: bytes, rendition: Rendition) -> Iterator[Block]:
    # No other sound's answer may be cached under this one's digest.
    if hashlib.sha256(data).hexdigest() != clip.sha256:
        raise _changed(clip)
    sound = cast(AudioInfo, clip.sound)
    yield from converted(mono_blocks(data, sound), rendition.converter(sound.sample_rate))


def _changed(clip: Clip) -> BadInputError:
    return BadInputError(
        f"{clip.blob.path} has changed or gone since it was verified. "
        "Run again when it is no longer being written."
    )
