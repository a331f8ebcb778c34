"""Resamples to 4 kHz for the fingerprint, in a few matrix products.

A short filter is enough here, and takes 0.7 of the time of soxr's shortest. Stored fingerprints
were made with it.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tahqiq.audio.stream import Samples

RATE = 4000

_CUTOFF_HZ = 1900
_REACH_SECONDS = 0.00125
_GROUP = 16
"""Each product gives this many outputs. With more, most of a matrix would be zeros."""
_LEAST_PERIOD = 5 * _GROUP
_LEAST_AT_ONCE = 2**18
"""With fewer samples than this, most of the time would go into calling NumPy."""


class _Filter(NamedTuple):
    period: int
    """After this many input samples, inputs and outputs line up again."""
    reach: int
    groups: list[tuple[int, Samples]]
    """Each group of outputs in a period has its first input, and weights [input, output]."""


def low_band(blocks: Iterator[Samples], sample_rate: int) -> Iterator[Samples]:
    period, reach, groups = _filter(sample_rate)
    held = [np.zeros(reach, np.float32)]
    read = written = 0
    flush = np.zeros(period + reach, np.float32)
    for block in itertools.chain(blocks, [flush]):
        held.append(block)
        if block is not flush:
            read += len(block)
            if sum(map(len, held)) < _LEAST_AT_ONCE:
                continue
        wave = np.concatenate(held)
        rows = windows(wave, period + 2 * reach, period)
        parts = [rows[:, first : first + len(weights)] @ weights for first, weights in groups]
        low = np.concatenate(parts, axis=1).ravel()[: read * RATE // sample_rate - written]
        written += len(low)
        held = [wave[len(rows) * period :]]
        yield low


def windows(wave: Samples, size: int, hop: int) -> Samples:
    """Returns a view of every whole window. NumPy's helpers take longer than a clip's work."""
    count = max((len(wave) - size) // hop + 1, 0)
    return np.ndarray((count, size), wave.dtype, wave, strides=(hop * wave.itemsize, wave.itemsize))


@functools.lru_cache(maxsize=8)
def _filter(sample_rate: int) -> _Filter:
    outputs = math.lcm(RATE // math.gcd(RATE, sample_rate), _LEAST_PERIOD)
    reach = math.ceil(_REACH_SECONDS * sample_rate)
    groups = []
    for times in (np.arange(outputs) * sample_rate / RATE).reshape(-1, _GROUP):
        first, last = int(times[0]), int(times[-1]) + 2 * reach
        seconds = (np.arange(first, last + 1)[:, None] - reach - times) / sample_rate
        window = np.cos(np.pi / 2 * np.clip(seconds / _REACH_SECONDS, -1, 1))
        weights = np.sinc(2 * min(_CUTOFF_HZ, sample_rate / 2) * seconds) * window**2
        groups.append((first, (weights / weights.sum(axis=0)).astype(np.float32)))
    return _Filter(outputs * sample_rate // RATE, reach, groups)
