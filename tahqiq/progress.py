"""How long work tells people that it is moving."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class Progress:
    """Says nothing. The command line and Dagster each bring a subclass that does."""

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        """Yields a function to call with each amount done, in the unit of `total`."""
        yield lambda amount: None

    def say(self, message: str) -> None:
        """Tells something that people should know before it happens, such as a download."""
