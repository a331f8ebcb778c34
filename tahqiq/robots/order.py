"""Orders an epoch: every window comes once, beside others that can share decoded frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class EpochPosition:
    pool: int
    sample: int
    stretch: range
    """These windows of the sample are in this pool."""
    window: int


class EpochOrder:
    """Each sample's windows are cut into stretches, and the stretches shuffled. Then each `mix`
    of them form a pool, whose windows are shuffled. Memory grows with stretches, not windows.
    """

    def __init__(
        self, windows: Sequence[int], stretch: int, mix: int, seed: tuple[int, ...] | None
    ) -> None:
        """Takes each sample's count of windows. With no seed, nothing is shuffled."""
        counts = np.array(windows, dtype=np.int64)
        pieces = -(-counts // stretch)
        samples = np.repeat(np.arange(len(counts)), pieces)
        firsts = (np.arange(len(samples)) - (np.cumsum(pieces) - pieces)[samples]) * stretch
        lengths = np.minimum(stretch, counts[samples] - firsts)
        self._seed = seed
        self._mix = mix
        order = self._shuffled(len(samples), 0)
        self._samples, self._firsts = samples[order], firsts[order]
        self._edges = np.concatenate([[0], np.cumsum(lengths[order])])
        self._last_pool = -1, order[:0]

    def __getitem__(self, position: int) -> EpochPosition:
        pool = self._stretch_at(position) // self._mix
        start = int(self._edges[pool * self._mix])
        last_pool, within = self._last_pool
        if pool != last_pool:
            end = int(self._edges[min((pool + 1) * self._mix, len(self._samples))])
            within = self._shuffled(end - start, pool + 1)
            self._last_pool = pool, within
        drawn = start + int(within[position - start])
        at = self._stretch_at(drawn)
        first, low, high = int(self._firsts[at]), int(self._edges[at]), int(self._edges[at + 1])
        stretch = range(first, first + high - low)
        return EpochPosition(pool, int(self._samples[at]), stretch, stretch[drawn - low])

    def _stretch_at(self, position: int) -> int:
        return int(np.searchsorted(self._edges, position, side="right")) - 1

    def _shuffled(self, count: int, purpose: int) -> NDArray[np.int64]:
        if self._seed is None:
            return np.arange(count)
        return np.random.default_rng([*self._seed, purpose]).permutation(count)
