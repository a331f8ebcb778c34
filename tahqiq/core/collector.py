"""Changes those defaults of Python that suit small programs, and cost a run time or memory."""

import atexit
import ctypes
import gc
import math
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tahqiq.core.parallel import core_count

_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_M_ARENA_MAX = -8
_FEWEST_ARENAS = 2
"""With fewer, threads wait for each other to allocate."""


def tune_interpreter() -> None:
    """Suits Python to a command that imports large libraries, and computes on several threads."""
    # By default a run spends seconds searching the libraries for cycles, and again as it exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # By default, while one thread runs Python, the model's threads wait 5 ms after each operator.
    sys.setswitchinterval(0.0002)
    # By default each thread keeps the memory that it has freed, which adds up to 100 MB.
    if _IS_GLIBC:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, max(math.ceil(core_count() / 4), _FEWEST_ARENAS))


def return_freed_memory() -> None:
    """glibc seldom reuses torch's aligned blocks, and would keep 8 times a model's size."""
    if _IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def cycle_collector_paused() -> Iterator[None]:
    """Pauses the search for cycles. Rows form none, and it can take a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
