"""What the benchmarks share: the recordings, a timer, and one way to print a figure."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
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


def resident_megabytes(process: int) -> float:
    """Adds up the resident memory of a process and all its descendants."""
    total = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        total += pages * os.sysconf("SC_PAGE_SIZE") / 2**20
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            with suppress(FileNotFoundError, ProcessLookupError):  # That thread has ended.
                total += sum(map(resident_megabytes, map(int, children.read_text().split())))
    return total


def finished(process: subprocess.Popen) -> tuple[float, float]:
    """Waits for it, and gives its CPU seconds and the most megabytes that all its processes held.

    The system's own peak would count the memory of the program that started it.
    """
    peak = 0.0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, resident_megabytes(process.pid))
        time.sleep(0.1)
    _, process.returncode, usage = ended
    return usage.ru_utime + usage.ru_stime, peak
