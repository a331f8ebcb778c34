"""Resampling to 4 kHz for the fingerprint, in a few matrix products.

A short filter is enough here, and takes a fraction of the time of soxr's shortest.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tahqiq.audio.stream import Samples

RATE = 4000

_CUTOFF_HZ = 1900
_REACH_SECONDS = 0.00125
_GROUP = 16
"""Outputs for each product. With more, most of a matrix would be zeros."""
_LEAST_PERIOD = 5 * _GROUP


class _Filter(NamedTuple):
    period: int
    """After this many input samples, inputs and outputs line up again."""
    reach: int
    groups: list[tuple[int, Samples]]
    """For each group of outputs in a period: its first input, and the weights [input, output]."""


def low_band(blocks: Iterator[Samples], sample_rate: int) -> Iterator[Samples]:
    period, reach, groups = _filter(sample_rate)
    wave = np.zeros(reach, np.float32)
    read = written = 0
    flush = np.zeros(period + reach, np.float32)
    for block in itertools.chain(blocks, [flush]):
        read += 0 if block is flush else len(block)
        wave = np.concatenate([wave, block])
        count = max(len(wave) - 2 * reach, 0) // period
        rows = as_strided(
            wave, (count, period + 2 * reach), (period * wave.itemsize, wave.itemsize)
        )
        parts = [rows[:, first : first + len(weights)] @ weights for first, weights in groups]
        low = np.concatenate(parts, axis=1).ravel()[: read * RATE // sample_rate - written]
        written += len(low)
        wave = wave[count * period :]
        yield low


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
