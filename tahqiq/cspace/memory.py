"""Gives the kernel its output, where it can in the memory of one that is no longer in use.

The C library hands blocks of this size back to the system, and faulting in fresh pages takes
several times as long as encoding into them.
"""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64

_KEPT_BYTES = range(1 << 20, 1 << 27)
_spare: deque[NDArray[np.uint8]] = deque(maxlen=2)


def allocate(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Allocates whole cache lines. At NumPy's 16 bytes, every other store would straddle two."""
    size = 4 * math.prod(shape) + CACHE_LINE
    block = _recycled(size) if size in _KEPT_BYTES else np.empty(size, np.uint8)
    return np.ndarray(shape, np.float32, block, offset=-block.ctypes.data % CACHE_LINE)


def _recycled(size: int) -> NDArray[np.uint8]:
    memory = np.empty(0, np.uint8)
    with suppress(IndexError):
        memory = _spare.pop()
    if not size <= len(memory) <= 2 * size:
        memory = np.empty(size, np.uint8)
    # Every view of the output holds on to this array, so it is the last of them to go.
    block = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(block, _spare.append, memory)
    return block
