"""The terminal gets plain messages, and progress with the time left."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table

from tahqiq.core.progress import Advance, LineProgress, Progress

# With markup off, a folder named `[red]` stays text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def table(*headers: str, words: int = 1) -> Table:
    """Makes a table whose first `words` columns hold text, and the rest numbers."""
    columns = (
        Column(header, justify="left" if index < words else "right", overflow="fold")
        for index, header in enumerate(headers)
    )
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def show(table: Table) -> None:
    out.print(table, soft_wrap=False)


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        task = self._display.add_task(description, total=total)
        self._display.start()
        try:
            yield lambda amount: self._display.advance(task, amount)
        finally:
            self._display.remove_task(task)
            if not self._display.tasks:
                self._display.stop()

    def say(self, message: str) -> None:
        err.print(message)


def terminal_progress() -> Progress:
    """Shows bars on a terminal, and in a log file a line now and then."""
    if not err.is_terminal:
        return LineProgress(err.print)
    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=err,
        transient=True,
        speed_estimate_period=600,
    )
    return _Bars(display)
