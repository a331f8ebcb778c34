"""Decodes audio for stages, loaders and exports, so that they all hear the same."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tahqiq.audio.mono import read_mono
from tahqiq.audio.renditions import converted, resampler
from tahqiq.audio.stream import Samples


@dataclass(frozen=True, slots=True)
class Audio:
    wave: Samples
    """It has one channel."""
    sample_rate: int


def decode(data: bytes, sample_rate: int | None = None, seconds: float | None = None) -> Audio:
    """Decodes a file's bytes, at their own rate unless one is given, or raises `ItemError`.

    With `seconds`, only that much is returned, and little more is decoded or checked.
    """

    def join(blocks: Iterator[Samples], rate: int) -> Audio:
        wanted_rate = sample_rate or rate
        wanted = None if seconds is None else round(seconds * wanted_rate)
        parts, held = [], 0
        for part in resampled(blocks, rate, wanted_rate):
            parts.append(part)
            held += len(part)
            if wanted is not None and held >= wanted:
                break
        return Audio(np.concatenate(parts)[:wanted], wanted_rate)

    return read_mono(data, join).value


def resampled(blocks: Iterator[Samples], rate: int, wanted: int) -> Iterator[Samples]:
    return converted(blocks, resampler(rate, wanted))
