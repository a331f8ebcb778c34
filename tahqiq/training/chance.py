"""Draws seeded random numbers onto the device that trains."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


class Chance:
    def __init__(self, seed: int | Sequence[int], device: torch.device) -> None:
        self.random, self.device = np.random.default_rng(seed), device
        self._generator = torch.Generator(device).manual_seed(int(self.random.integers(1 << 62)))

    def placed(self, values: ArrayLike) -> Tensor:
        """Sends values to the device without waiting for it."""
        tensor = torch.from_numpy(np.asarray(values))
        tensor = tensor.float() if tensor.is_floating_point() else tensor
        return tensor.to(self.device, non_blocking=True)

    def uniform(self, low: ArrayLike, high: ArrayLike, *shape: int) -> Tensor:
        return self.placed(self.random.uniform(np.asarray(low), np.asarray(high), shape))

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def happens(self, share: ArrayLike, rows: int) -> Tensor:
        """Gives a column that is true for about that share of the rows."""
        return self.placed(self.random.random(rows) < np.asarray(share))[:, None]

    def change_some(
        self, batch: Tensor, share: ArrayLike, change: Callable[[Tensor, "Chance"], Tensor]
    ) -> None:
        """Changes rows in place. `share` is the chance of every row, or of each."""
        chosen = np.flatnonzero(self.random.random(len(batch)) < np.asarray(share))
        if len(chosen):
            rows = self.placed(chosen)
            batch[rows] = change(batch[rows], self)
