"""Clips of like length are batched together, so that little of a batch is padding."""

import heapq
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from tahqiq.core.errors import ConfigError

# Clips within this ratio of length trade places from one epoch to the next.
_BAND_RATIO = 1.05


class DurationBatchSampler(torch.utils.data.Sampler[list[int]]):
    """Makes batches of at most `max_seconds`, padding included. A longer clip goes alone.

    In an epoch each clip comes once over all ranks. Each rank gets as many batches, in every
    epoch; only where clips are too few for that are some repeated. `rank` and `world_size` are
    those of `torch.distributed` by default.
    """

    def __init__(
        self,
        durations: ArrayLike,
        max_seconds: float = 120,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        if rank is None:
            rank = torch.distributed.get_rank() if is_distributed else 0
        if world_size is None:
            world_size = torch.distributed.get_world_size() if is_distributed else 1
        if not 0 <= rank < world_size:
            raise ConfigError(f"rank must be from 0 to world_size - 1, not {rank} of {world_size}.")
        if not max_seconds > 0:
            raise ConfigError(f"max_seconds must be above 0, not {max_seconds}.")
        seconds = np.asarray(durations, dtype=np.float64)
        if seconds.ndim != 1 or not np.all(np.isfinite(seconds) & (seconds > 0)):
            raise ConfigError("durations must be seconds above 0, such as `dataset.durations`.")
        self._rank, self._world_size = rank, world_size
        self._shuffle, self._seed, self._epoch = shuffle, seed, 0
        self._bands = _longest_in_band(seconds)
        self._spans = _halved(_spans(-np.sort(-self._bands), max_seconds), world_size)

    def set_epoch(self, epoch: int) -> None:
        """Chooses a new order. Call it before each epoch, on every rank."""
        self._epoch = epoch

    def __len__(self) -> int:
        return -(-len(self._spans) // self._world_size)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self._seed % 2**64, self._epoch])
        order = random.permutation if self._shuffle else np.arange
        clips = np.lexsort((order(len(self._bands)), -self._bands))
        turns = np.resize(order(len(self._spans)), len(self) * self._world_size)
        for turn in turns[self._rank :: self._world_size]:
            yield clips[slice(*self._spans[turn])].tolist()


def _longest_in_band(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    levels, bands = np.unique(np.log(seconds) // np.log(_BAND_RATIO), return_inverse=True)
    longest = np.zeros(len(levels))
    np.maximum.at(longest, bands, seconds)
    return longest[bands]


def _spans(longest_first: NDArray[np.float64], max_seconds: float) -> list[tuple[int, int]]:
    spans, start, total = [], 0, len(longest_first)
    while start < total:
        fitting = int(min(max_seconds / longest_first[start], total - start))
        spans.append((start, start := start + max(fitting, 1)))
    return spans


def _halved(spans: list[tuple[int, int]], world_size: int) -> list[tuple[int, int]]:
    """Halves the fullest batches until the ranks can share them evenly."""
    fullest = sorted((start - stop, start, stop) for start, stop in spans)
    while len(fullest) % world_size and -fullest[0][0] > 1:
        _, start, stop = heapq.heappop(fullest)
        middle = (start + stop) // 2
        heapq.heappush(fullest, (start - middle, start, middle))
        heapq.heappush(fullest, (middle - stop, middle, stop))
    return sorted((start, stop) for _, start, stop in fullest)
