"""Tells voices apart, with two small layers on the fast model's convolutions."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from tahqiq.listen.acoustic.network import in_pairs
from tahqiq.listen.compute import Compute
from tahqiq.listen.frames import Floats

WEIGHTS = Path(__file__).with_name("voices.safetensors")
REVISION = 1
"""Raise it with new weights, whose prints cannot be compared with the old ones."""

_FRAMES_POOLED = 10
"""So many frames share one print, which lets the cache compress them."""


class VoiceNetwork:
    def __init__(self, tensors: Mapping[str, Tensor], compute: Compute) -> None:
        self._hidden, self._output = (
            compute.linear(tensors[f"{name}.weight"], tensors[f"{name}.bias"])
            for name in ("hidden", "output")
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        """Gives each frame a vector. Their mean over someone's speech is that person's print."""
        return self._output(F.relu(self._hidden(inputs))).float()


def shipped(compute: Compute) -> VoiceNetwork:
    return VoiceNetwork(load_file(WEIGHTS), compute)


def inputs_of(features: Tensor, convolved: Tensor) -> Tensor:
    return torch.cat([in_pairs(features), convolved], -1)


def pooled(prints: Floats, voice: Floats) -> NDArray[np.int8]:
    """Averages over a few frames at a time, in which a pause counts for nothing."""
    sums = np.add.reduceat(prints * voice[:, None], np.arange(0, len(prints), _FRAMES_POOLED))
    means = np.rint(sums / _FRAMES_POOLED).clip(-127, 127).astype(np.int8)
    return np.repeat(means, _FRAMES_POOLED, 0)[: len(prints)]
