"""Encodes stretches of a recording as FLAC, in one pass over it."""

import io
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import soundfile

from tahqiq.audio.decode import resampled
from tahqiq.audio.measure import traits_of
from tahqiq.audio.mono import level_db, mono_blocks
from tahqiq.audio.stream import Samples
from tahqiq.core.sound import AudioInfo

HIGHEST_RATE = 24_000
_FULL_SCALE = 2**15


def cut(
    data: bytes, sound: AudioInfo, stretches: Iterable[tuple[float, float]]
) -> Iterator[tuple[bytes, AudioInfo]]:
    """Yields a file and its sound for each start and end, which must be in order and not overlap.

    A stretch gives the same bytes whichever others are asked for.
    """
    rate = min(sound.sample_rate, HIGHEST_RATE)
    held, position = np.zeros(0, np.float32), 0

    def between(first: int, stop: int) -> Iterator[Samples]:
        nonlocal held, position
        while True:
            yield held[max(first - position, 0) : stop - position]
            if position + len(held) >= stop or (block := next(blocks, None)) is None:
                return
            held, position = block, position + len(held)

    with closing(mono_blocks(data, sound)) as decoded:
        blocks = resampled(decoded, sound.sample_rate, rate)
        for start, end in stretches:
            yield _encoded(filter(len, between(round(start * rate), round(end * rate))), rate)


def _encoded(blocks: Iterator[Samples], rate: int) -> tuple[bytes, AudioInfo]:
    """Measures the samples as they are written, so that the file need not be decoded."""
    stream, energy = io.BytesIO(), 0.0

    def write(block: Samples) -> Samples:
        nonlocal energy
        rounded: Samples = np.rint(block * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        file.write(rounded.astype(np.int16))
        rounded /= _FULL_SCALE
        energy += float(np.vdot(rounded, rounded))
        return rounded

    with soundfile.SoundFile(stream, "w", rate, 1, "PCM_16", format="FLAC") as file:
        traits = traits_of(map(write, blocks), rate)
        samples = file.frames
    level = level_db(energy / max(samples, 1))
    return stream.getvalue(), AudioInfo(
        samples=samples, sample_rate=rate, channels=1, level_db=level, **traits
    )
