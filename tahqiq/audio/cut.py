"""Encodes a stretch of a recording as FLAC."""

import io
from collections.abc import Iterable

import numpy as np
import soundfile

from tahqiq.audio.measure import traits_of
from tahqiq.audio.mono import level_db
from tahqiq.audio.renditions import FULL_SCALE, Block
from tahqiq.audio.stream import Samples
from tahqiq.core.sound import AudioInfo


def encode_cut(blocks: Iterable[Block], rate: int) -> tuple[bytes, AudioInfo]:
    """Measures the 16-bit samples as they are written, so that the file need not be decoded."""
    stream, energy = io.BytesIO(), 0.0

    def write(block: Block) -> Samples:
        nonlocal energy
        file.write(block)
        samples: Samples = np.divide(block, FULL_SCALE, dtype=np.float32)
        energy += float(np.vdot(samples, samples))
        return samples

    with soundfile.SoundFile(stream, "w", rate, 1, "PCM_16", format="FLAC") as file:
        traits = traits_of(map(write, blocks), rate)
        samples = file.frames
    level = level_db(energy / max(samples, 1))
    return stream.getvalue(), AudioInfo(
        samples=samples, sample_rate=rate, channels=1, level_db=level, **traits
    )
