"""Hearing a sound of any length in windows that overlap."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tahqiq.listen.frames import Floats, Frames
from tahqiq.listen.interface import SAMPLE_RATE, Wave

WINDOW_SECONDS = 18
CONTEXT_SECONDS = 1.2
"""Of each window's inner edges, this much is heard and then left to the next window."""
LEAD_FRAMES = 3
"""Tahqiq's own models hear so much silence before each window, and at least as much after it."""


class _Window(NamedTuple):
    wave: Wave
    kept: slice


def frames_in_windows(
    hear: Callable[[list[Wave]], list[Frames]], waves: Sequence[Wave], rate: int
) -> list[Frames]:
    """Calls `hear` once with all windows. It must give a frame for each one that has begun."""
    windows = [_windows(wave, rate) for wave in waves]
    heard = iter(hear([window.wave for own in windows for window in own]))
    return [
        Frames.joined([part[w.kept] for w, part in zip(own, islice(heard, len(own)), strict=True)])
        for own in windows
    ]


def loudness(wave: Wave, rate: int) -> Floats:
    """Gives the dBFS of each frame that has begun."""
    hop = SAMPLE_RATE // rate
    frames = np.pad(wave, (0, -len(wave) % hop if len(wave) else hop)).reshape(-1, hop)
    decibels: Floats = 10 * np.log10(np.einsum("ij,ij->i", frames, frames) / hop + 1e-12)
    return decibels


def _windows(wave: Wave, rate: int) -> list[_Window]:
    hop = SAMPLE_RATE // rate
    frames, context = max(-(-len(wave) // hop), 1), round(CONTEXT_SECONDS * rate)
    count = max(-(-(frames - 2 * context) // (WINDOW_SECONDS * rate - 2 * context)), 1)
    edges = [frames * index // count for index in range(count + 1)]
    starts = [max(edge - context, 0) for edge in edges]
    return [
        _Window(wave[start * hop : (stop + context) * hop], slice(edge - start, stop - start))
        for start, edge, stop in zip(starts, edges, edges[1:], strict=False)
    ]
