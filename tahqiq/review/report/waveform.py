"""A waveform is drawn in tiles, one for each word, which wrap as the words of a line do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tahqiq.review.report.stretches import ClipStretch, StretchKind

_PEAKS_A_SECOND = 100
_BARS_A_SECOND = 40
_FEWEST_BARS, _MOST_BARS = 240, 2400
"""A sound that would get fewer or more is drawn at another scale."""
_BARS_IN_A_TILE = 40
"""A stretch with no word is parted into tiles of this many, so that lines fill evenly."""
_FULL_HEIGHT = 49


@dataclass(frozen=True, slots=True)
class Tile:
    stretch: ClipStretch
    bars: int
    path: str
    """It is SVG, with a unit for each bar and a height of 100."""


@dataclass(frozen=True)
class Waveform:
    peaks: NDArray[np.floating[Any]]
    """They are scaled so that the highest is 1."""
    seconds: float

    @classmethod
    def of(cls, wave: NDArray[np.float32], rate: int) -> Self:
        starts = np.arange(0, len(wave), rate // _PEAKS_A_SECOND)
        peaks = np.maximum(np.maximum.reduceat(wave, starts), -np.minimum.reduceat(wave, starts))
        return cls(peaks / (peaks.max() or 1), len(wave) / rate)

    def tiles(self, stretches: Sequence[ClipStretch]) -> list[Tile]:
        """Covers the whole sound, and leaves out what lies past its end."""
        in_all = min(max(_BARS_A_SECOND * self.seconds, _FEWEST_BARS), _MOST_BARS)
        scale = min(in_all / self.seconds, _PEAKS_A_SECOND)
        tiles = []
        for stretch in self._filled([s for s in stretches if s.start < self.seconds]):
            bars = round((stretch.end - stretch.start) * scale)
            count = 1 if stretch.text else math.ceil(bars / _BARS_IN_A_TILE)
            for start, end in pairwise(np.linspace(stretch.start, stretch.end, count + 1).tolist()):
                part = replace(stretch, start=round(start, 3), end=round(end, 3))
                tiles.append(self.tile(part, bars // count))
        return tiles

    def tile(self, stretch: ClipStretch, bars: int) -> Tile:
        first, stop = (round(at * _PEAKS_A_SECOND) for at in (stretch.start, stretch.end))
        if not (bars and len(peaks := self.peaks[first:stop])):
            return Tile(stretch, 0, "")
        starts = np.linspace(0, len(peaks), bars, endpoint=False).astype(int)
        # The root shows quiet consonants and breaths, by which an edge is judged.
        heights = np.ceil(np.maximum.reduceat(peaks, starts) ** 0.6 * _FULL_HEIGHT).clip(1)
        lines = (f"M{at}.5 {50 - h}v{2 * h}" for at, h in enumerate(heights.astype(int).tolist()))
        return Tile(stretch, bars, "".join(lines))

    def _filled(self, stretches: Sequence[ClipStretch]) -> Iterator[ClipStretch]:
        reached = 0.0
        for stretch in stretches:
            if stretch.start > reached:
                yield ClipStretch(StretchKind.UNTIMED, reached, stretch.start)
            yield replace(stretch, end=min(stretch.end, self.seconds))
            reached = max(reached, stretch.end)
        if reached < self.seconds:
            yield ClipStretch(StretchKind.UNTIMED, reached, self.seconds)
