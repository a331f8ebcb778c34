"""Computes Whisper's log-mel spectrogram, of any length."""

import functools

import numpy as np
import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE

_FFT_SIZE = 400
HOP = 160
_DECADES = 8

SAMPLES_PER_POSITION = 2 * HOP
"""The encoder halves the frame rate."""


def log_mel(waves: Tensor, bins: int) -> Tensor:
    """Turns [..., samples] into [..., frames, bins], on the device that they are on."""
    mel = mel_power(waves, bins).clamp_(min=1e-10).log10_()
    return (torch.maximum(mel, mel.amax((-2, -1), keepdim=True) - _DECADES) + 4) / 4


def mel_power(waves: Tensor, bins: int) -> Tensor:
    """Gives the power in each band for each 10 ms, as [..., frames, bins]."""
    window = torch.hann_window(_FFT_SIZE, device=waves.device)
    spectrum = torch.stft(waves, _FFT_SIZE, HOP, window=window, return_complex=True)
    squares = torch.view_as_real(spectrum.mT[..., :-1, :]).square_()
    return (squares[..., 0] + squares[..., 1]) @ mel_filters(bins, waves.device)


@functools.cache
def mel_filters(bins: int, device: torch.device, fft_size: int = _FFT_SIZE) -> Tensor:
    """Makes triangles of equal area on Slaney's scale: linear up to 1 kHz, logarithmic above."""
    knee, step = 15, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(SAMPLE_RATE / 2 / 1000) / step, bins + 2)
    edges = 1000 * np.where(mels < knee, mels / knee, np.exp((mels - knee) * step))
    hertz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(hertz, (low, middle, high), (0, 2 / (high - low), 0))
        for low, middle, high in np.lib.stride_tricks.sliding_window_view(edges, 3)
    ]
    return torch.tensor(np.stack(triangles, axis=1), dtype=torch.float32).to(device)
