"""Whisper's log-mel spectrogram, of any length."""

import functools

import numpy as np
import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Wave

_FFT_SIZE = 400
_HOP = 160
_DECADES = 8

SAMPLES_PER_POSITION = 2 * _HOP
"""The encoder halves the frame rate."""


def log_mel(wave: Wave, positions: int, bins: int) -> Tensor:
    """[frames, bins] of `wave`, followed by silence to fill that many encoder positions."""
    padded = np.zeros(positions * SAMPLES_PER_POSITION, np.float32)
    padded[: len(wave)] = wave
    mel = mel_power(torch.from_numpy(padded), bins).clamp_(min=1e-10).log10_()
    return (torch.maximum(mel, mel.max() - _DECADES) + 4) / 4


def mel_power(wave: Tensor, bins: int) -> Tensor:
    """Gives the power in each band for each 10 ms, as [frames, bins]."""
    window = torch.hann_window(_FFT_SIZE)
    spectrum = torch.stft(wave, _FFT_SIZE, _HOP, window=window, return_complex=True).T[:-1]
    return (spectrum.real.square() + spectrum.imag.square()) @ _mel_filters(bins)


@functools.cache
def _mel_filters(bins: int) -> Tensor:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz, logarithmic above."""
    knee, step = 15, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(SAMPLE_RATE / 2 / 1000) / step, bins + 2)
    edges = 1000 * np.where(mels < knee, mels / knee, np.exp((mels - knee) * step))
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(hertz, (low, middle, high), (0, 2 / (high - low), 0))
        for low, middle, high in np.lib.stride_tricks.sliding_window_view(edges, 3)
    ]
    return torch.tensor(np.stack(triangles, axis=1), dtype=torch.float32)
