"""Shortens what is steady in a sound, such as a held vowel or a pause, before a network hears it.

A network costs as much for each frame, and most frames of a recitation say nothing new.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

STEPS = 4
"""A frame of the network has so many steps, each of which is the spectrum of 10 ms."""

_BINS_IN_A_BAND = 4
_ROOT = 0.2
"""Like loudness, this root of the power counts a change of faint noise for little."""
_REACH = 2
"""The change at a moment is that between the spectra so many steps before and after it."""
_LEAST_SHARE, _MOST_SHARE = 1 / 3, 0.85
"""The steadiest sound is heard for the first share of its time, and any other up to the second."""


def change_in(power: Tensor) -> Tensor:
    """Says how fast mel power changes at each 10 ms, the same at any loudness."""
    bands = torch.unflatten(power, -1, (-1, _BINS_IN_A_BAND)).sum(-1)
    roots = (bands / bands.mean((-2, -1), keepdim=True).clamp(min=1e-12)) ** _ROOT
    changes = roots[..., 2 * _REACH :, :] - roots[..., : -2 * _REACH, :]
    return F.pad(changes.abs().mean(-1), (_REACH, _REACH))


def clock_of(power: Tensor, pace: float | Tensor) -> Tensor:
    """Gives for each step how many have been heard by its end, at one for each `pace` of change."""
    return (change_in(power) / pace).clamp(_LEAST_SHARE, _MOST_SHARE).cumsum(-1)


def paced(power: Tensor, pace: float) -> tuple[Tensor, NDArray[np.intp]]:
    """Gives the spectra to hear, and for each frame of the sound the frame that it is heard in.

    With a `pace` of 0, all are heard.
    """
    clock = clock_of(power, pace) if pace else torch.arange(1.0, len(power) + 1)
    moments = torch.arange(math.ceil(clock[-1])) + 0.5
    steps = torch.searchsorted(clock, moments).clamp(max=len(clock) - 1)
    return power[steps], (clock[1::STEPS] // STEPS).long().numpy()
