"""Estimates clipping, noise and bandwidth while a clip's blocks pass by."""

import functools
import math

import numpy as np

from tahqiq.audio.low_band import windows
from tahqiq.audio.stream import Samples
from tahqiq.core.sound import Quality

_CEILING = 0.99
"""A sample is clipped from this share of full scale, or of the peak if it was made softer since."""

_WINDOW_SECONDS = 0.045
"""This is long enough to part a low voice's harmonics."""
_MOST_WINDOWS = 48
_LOWEST_BIN = 2
"""The bins below hold any constant offset."""
_SILENT_POWER = 2.0**-30
_BINS_IN_A_BAND = 16
_NOISE_QUANTILE = 0.1
_WINDOWS_FOR_HUM = 20
"""In fewer, a long vowel would pass for hum."""
_LEAST_SNR, _MOST_SNR = 10 ** (-20 / 10), 10 ** (60 / 10)
_BAND_EDGE = 10 ** (-60 / 10)


class QualityMeter:
    """Keeps a few evenly spaced windows, so a long recording costs no more than a short one."""

    def __init__(self, sample_rate: int) -> None:
        self._rate = sample_rate
        self._size = 2 ** round(math.log2(_WINDOW_SECONDS * sample_rate))
        self._windows: Samples = np.zeros((0, self._size), np.float32)
        self._rest: Samples = np.zeros(0, np.float32)
        self._samples, self._stride = 0, 1
        self._peaks: list[tuple[float, int]] = []

    def add(self, block: Samples) -> Samples:
        """Takes in the next mono block, and hands it on."""
        if not len(block):
            return block
        sizes = np.abs(block)
        peak = min(float(sizes.max()), 1.0)
        self._peaks.append((peak, int(np.count_nonzero(sizes >= _CEILING * peak))))

        wave = np.concatenate([self._rest, block]) if len(self._rest) else block
        new, first = windows(wave, self._size, self._size), self._samples // self._size
        while first + len(new) > _MOST_WINDOWS * self._stride:
            self._windows, self._stride = self._windows[::2], 2 * self._stride
        self._windows = np.concatenate([self._windows, new[-first % self._stride :: self._stride]])
        self._rest = wave[new.size :]
        self._samples += len(block)
        return block

    def quality(self) -> Quality | None:
        """Returns nothing if no window holds sound."""
        # Digital silence, as padding leaves, says nothing of the noise under the speech.
        is_heard = np.vecdot(self._windows, self._windows) > _SILENT_POWER * self._size
        if not is_heard.any():
            return None
        # With the default scaling, NumPy would work in double precision, at half the speed.
        bins = np.fft.rfft(self._windows[is_heard] * _taper(self._size), norm="forward")
        powers = np.square(np.abs(bins[:, _LOWEST_BIN:].T), order="C")
        spectrum = powers.sum(axis=1) / powers.shape[1]
        highest = _LOWEST_BIN + np.flatnonzero(spectrum >= _BAND_EDGE * spectrum.max())[-1]
        noise = _noise_power(powers)
        snr = float(spectrum.sum()) / noise - 1 if noise else _MOST_SNR
        ceiling = _CEILING * max(self._peaks)[0]
        clipped = sum(count for peak, count in self._peaks if peak >= ceiling)
        return Quality(
            clipped_share=round(clipped / self._samples, 3),
            snr_db=round(10 * math.log10(min(max(snr, _LEAST_SNR), _MOST_SNR)), 1),
            bandwidth_hz=round(int(highest) * self._rate // self._size, -1),
        )


def _noise_power(powers: Samples) -> float:
    """Reads the noise off the weakest of each band's powers [bin, window].

    They lie between syllables and between harmonics, so no pause is needed. The power of noise in
    a bin is exponentially distributed, which gives its mean from any quantile. Hum is not, but it
    never lets its bins fall.
    """
    banded = powers[: len(powers) // _BINS_IN_A_BAND * _BINS_IN_A_BAND]
    bands = banded.reshape(-1, _BINS_IN_A_BAND * powers.shape[1])
    rank = int(_NOISE_QUANTILE * bands.shape[1])
    floors = np.partition(bands, rank)[:, rank] / -math.log1p(-(rank + 1) / bands.shape[1])
    floors = floors.repeat(_BINS_IN_A_BAND)
    if powers.shape[1] >= _WINDOWS_FOR_HUM:
        floors = np.maximum(floors, banded.min(axis=1))
    return float(floors.sum())


@functools.cache
def _taper(size: int) -> Samples:
    return np.hanning(size).astype(np.float32)
