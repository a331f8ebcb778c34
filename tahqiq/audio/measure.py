"""Measures a clip in one pass over its sound."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypedDict

import numpy as np

from tahqiq.audio.fingerprint import band_powers, fingerprint_of
from tahqiq.audio.formats import is_adts
from tahqiq.audio.libsndfile import plain_length
from tahqiq.audio.mono import read_mono
from tahqiq.audio.quality import QualityMeter
from tahqiq.audio.stream import (
    HEADER_MISMATCH,
    MISLEADING_FILE,
    SKIPPED_DATA,
    Gap,
    Samples,
    damaged,
)
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tahqiq.core.sound import Measured, Quality

MIN_SECONDS = 0.1

_FRAMES_IN_A_MOMENT = 8
"""In these 128 ms noise evens out, and a syllable does not."""
_FEWEST_MOMENTS = 14
_FAINTEST_SHARE = 1e-4


class Traits(TypedDict):
    """Holds these fields of an `AudioInfo`."""

    rise_db: float | None
    fingerprint: bytes
    quality: Quality | None


def measure(
    data: bytes,
    *,
    tap: Callable[[Iterator[Samples], int], Iterator[Samples]] = lambda blocks, rate: blocks,
) -> Measured:
    """Decodes a file's bytes to their end, in bounded memory. Raises `ItemError`.

    `tap` is given the mono blocks and their rate, and hands the blocks on.
    """
    mono = read_mono(data, lambda blocks, rate: traits_of(tap(blocks, rate), rate))
    sound, flags = mono.sound, mono.flags
    if sound.seconds < MIN_SECONDS:
        raise damaged(f"The sound lasts only {sound.seconds:.3f} s, under {MIN_SECONDS} s")
    if mono.is_silent:
        raise ItemError(
            Reason.SILENT,
            f"All {sound.seconds:.2f} s are digital silence. Replace the file, or remove it.",
        )
    is_misread = sound.is_as_played or not (is_adts(data) or plain_length(data) >= sound.samples)
    if is_misread or flags & {HEADER_MISMATCH, SKIPPED_DATA}:
        flags |= {MISLEADING_FILE}
    return Measured(replace(sound, **mono.value), tuple(sorted(flags)))


def traits_of(blocks: Iterator[Samples], sample_rate: int) -> Traits:
    """Consumes mono blocks, and returns what they show beyond their length and level.

    Gaps are left out, so that a video is still a copy of the sound that was extracted from it.
    """
    meter = QualityMeter(sample_rate)
    bands = band_powers((meter.add(b) for b in blocks if not isinstance(b, Gap)), sample_rate)
    rise = _rise_db(bands)
    return Traits(rise_db=rise, fingerprint=fingerprint_of(bands), quality=meter.quality())


def _rise_db(bands: Samples) -> float | None:
    """Compares the loudest moment with the median, in that quarter of the bands where it is most.

    Syllables stand out in some quarter even from noise as loud as they are. The first and last
    moments are left out, as a codec fades them.
    """
    moments = len(bands) // _FRAMES_IN_A_MOMENT
    if moments < _FEWEST_MOMENTS:
        return None
    grouped = bands[: moments * _FRAMES_IN_A_MOMENT].reshape(moments, _FRAMES_IN_A_MOMENT, 4, -1)
    powers = np.sort(np.einsum("mfqb->mq", grouped)[1:-1], axis=0)
    powers += _FAINTEST_SHARE * powers[-1].max() + 1e-20
    return round(10 * float(np.log10((powers[-1] / powers[len(powers) // 2]).max())), 1)
