"""Tells voices apart, by the mean and the spread of the fast model's convolutions."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file
from torch import Tensor

from tahqiq.listen.acoustic.network import in_pairs
from tahqiq.listen.frames import Floats

WEIGHTS = Path(__file__).with_name("voices.safetensors")
REVISION = 3
"""Raise it with new weights, whose prints cannot be compared with the old ones."""
FRAMES_POOLED = 10
"""So many frames share one print, which saves time and lets the cache compress them."""

_FAINT_DECIBELS = 23
"""A frame that is so far under the loud ones is mostly the room."""


def inputs_of(features: Tensor, convolved: Tensor) -> Tensor:
    return torch.cat([in_pairs(features), convolved], -1).float()


def is_loud(level: Floats) -> NDArray[np.bool_]:
    loud: NDArray[np.bool_] = level > np.sort(level)[9 * len(level) // 10] - _FAINT_DECIBELS
    return loud


def moments(inputs: Floats, centre: Floats) -> Floats:
    offsets = inputs - centre
    return np.concatenate([offsets, abs(offsets)], -1)


def prints(
    inputs: Floats, heard_in: NDArray[np.intp], is_voice: NDArray[np.bool_]
) -> NDArray[np.int8]:
    """Gives each frame a vector. Their mean over someone's speech is that person's print.

    `heard_in` names each frame's row of the inputs.
    """
    centre, mean, whitening = _weights()
    counts = np.zeros((-(-len(heard_in) // FRAMES_POOLED), len(inputs)), np.float32)
    np.add.at(counts, (np.arange(len(heard_in)) // FRAMES_POOLED, heard_in), is_voice)
    sums = torch.from_numpy(counts) @ torch.from_numpy(moments(inputs, centre) - mean)
    projected = (sums / FRAMES_POOLED @ whitening).numpy()
    rows = np.rint(projected).clip(-127, 127).astype(np.int8)
    return np.repeat(rows, FRAMES_POOLED, 0)[: len(heard_in)]


@cache
def _weights() -> tuple[Floats, Floats, Tensor]:
    stored = load_file(WEIGHTS)
    return stored["centre"], stored["mean"], torch.from_numpy(stored["whitening"]).float()
