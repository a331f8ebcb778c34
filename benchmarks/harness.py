"""What the benchmarks share: the recordings, a timer, and one way to print a figure."""

import os
import time
from collections.abc import Callable
from pathlib import Path

SHARED = Path(os.environ.get("TAHQIQ_DATA") or Path(__file__).resolve().parents[2] / "shared/data")


def best_of(
    rounds: int, *contenders: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Each contender's least time. They take turns, so that a busy spell hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = clock()
            contender()
            best[index] = min(best[index], clock() - start)
    return best


def processor_time() -> float:
    """Adds up this process and its children, living or ended, on Linux."""
    lists = Path("/proc/self/task").glob("*/children")
    children = {child for listed in lists for child in listed.read_text().split()}
    stats = (Path(f"/proc/{child}/stat").read_text().rpartition(")")[2] for child in children)
    ticks = sum(int(field) for stat in stats for field in stat.split()[11:13])
    ended = os.times().children_user + os.times().children_system
    return time.process_time() + ended + ticks / os.sysconf("SC_CLK_TCK")


def silence_mpg123() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def show(
    name: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    verdict = ""
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"{name:<68} {value:>10,.2f} {unit:<14} {verdict}".rstrip(), flush=True)
