"""A bank's poles and gains are all that the two back ends of the transform need."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.resonators import Resonators


class Bank(Resonators):
    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        """Gives each node's frequency, in hertz."""
        return np.geomspace(self.f_min, self.f_max or self.f_min, self.nodes, dtype=np.float64)

    @cached_property
    def radii(self) -> NDArray[np.float64]:
        return np.linspace(self.r_first, self.r_last, self.nodes, dtype=np.float64)

    @cached_property
    def poles(self) -> NDArray[np.complex128]:
        turns = np.exp(2j * math.pi * self.frequencies / self.sample_rate)
        # sin(pi) is 1e-16 in floating point, and products with that would be denormal.
        turns.imag[np.abs(turns.imag) < 1e-15] = 0
        return np.asarray(self.radii * turns, np.complex128)

    @cached_property
    def gains(self) -> NDArray[np.float64]:
        return (1 - self.radii) / (1 - self.radii**self.sample_rate)
