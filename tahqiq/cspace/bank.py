"""The two back ends of the transform need only this much of a `CSpace`."""

from collections.abc import Hashable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Bank(Hashable, Protocol):
    @property
    def nodes(self) -> int: ...

    @property
    def poles(self) -> NDArray[np.complex128]: ...

    @property
    def gains(self) -> NDArray[np.float64]: ...
