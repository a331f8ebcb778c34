"""Computes the log-mel spectrogram that NeMo's models take."""

import numpy as np
import torch

from tahqiq.listen.frames import Floats
from tahqiq.listen.interface import Wave
from tahqiq.listen.whisper.features import mel_filters

FFT_SIZE = 512
PRE_EMPHASIS = 0.97

_WINDOW, _HOP = 400, 160
_GUARD = 2.0**-24


def nemo_features(wave: Wave, bins: int, *, is_normalized: bool) -> Floats:
    """Gives [bins, frames], a frame for each 10 ms. NeMo calls this normalization `per_feature`."""
    emphasized = torch.from_numpy(wave - PRE_EMPHASIS * np.pad(wave[:-1], (1, 0)))
    window = torch.hann_window(_WINDOW, periodic=False)
    spectrum = torch.stft(
        emphasized, FFT_SIZE, _HOP, _WINDOW, window, pad_mode="constant", return_complex=True
    )
    power = mel_filters(bins, window.device, FFT_SIZE).T @ spectrum[:, :-1].abs().square()
    features = (power + _GUARD).log()
    if is_normalized:
        features = (features - features.mean(1, True)) / (features.std(1, keepdim=True) + 1e-5)
    return features.numpy()
