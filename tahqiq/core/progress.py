"""Lets long work tell people that it is moving."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

SECONDS_BETWEEN_LINES = 20

Advance = Callable[[float], None]


class Progress:
    """Says nothing."""

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        """Yields a function to call with each amount done, in the unit of `total`."""
        yield lambda amount: None

    def say(self, message: str) -> None:
        """Tells something that people should know before it happens, such as a download."""


class LineProgress(Progress):
    """Writes a line to a log now and then, with the time left."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        started = said = time.monotonic()
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done, said
            done += amount
            now = time.monotonic()
            if now - said >= SECONDS_BETWEEN_LINES and 0 < done < total:
                left = timedelta(seconds=round((now - started) * (total - done) / done))
                self.say(f"{description}: {done / total:.0%}, {left} left")
                said = now

        yield advance

    def say(self, message: str) -> None:
        self._write(message)
