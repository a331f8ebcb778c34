"""Keeps Python from searching millions of objects for cycles again and again."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tune_interpreter() -> None:
    """Suits Python to a command that imports large libraries, and computes on several threads.

    With its defaults, a run spends about three seconds searching the libraries for cycles, half
    of that as it exits. And whenever one thread runs Python, the others wait 5 ms after each step.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0002)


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
