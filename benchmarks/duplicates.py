"""How many copies of the shared recordings are found, how many false pairs, and at what cost."""

import resource
import time
from pathlib import Path

from benchmarks.fingerprints import copy_indices, synthetic_fingerprints
from benchmarks.harness import SHARED, show
from tahqiq.audio.decode import decode
from tahqiq.audio.workers import shared_pool
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.datasets.splits.duplicates import find_copies
from tests.audio.builders import COPIES

LARGE = 600_000


def fingerprints_of(path: Path) -> list[bytes]:
    """Of the recording, and then of each kind of copy."""
    data = path.read_bytes()
    audio = decode(data)
    files = [data, *(copy(audio.wave, audio.sample_rate) for copy in COPIES.values())]
    outcomes = map(shared_pool().measure, files)
    return [outcome.measured.sound.fingerprint if outcome.measured else b"" for outcome in outcomes]


def on_recordings() -> None:
    paths = sorted(path for path in SHARED.rglob("*") if path.suffix in (".mp3", ".wav", ".m4a"))
    originals, *kinds = zip(*map_threads(fingerprints_of, paths, core_count()), strict=True)
    count = len(originals)
    for name, copies in zip(COPIES, kinds, strict=True):
        found = sum(j - i == count for i, j in find_copies(originals + copies))
        show(f"copies found, {name} ({count} clips)", 100 * found / count, "%", at_least=98)
    everything = [mark for kind in (originals, *kinds) for mark in kind]
    false = sum((j - i) % count != 0 for i, j in find_copies(everything))
    show(f"false pairs among all {len(everything):,} clips and copies", false, at_most=0)


def at_scale() -> None:
    marks = synthetic_fingerprints(LARGE, copies=0.1)
    start = time.perf_counter()
    pairs = set(find_copies(marks))
    seconds = time.perf_counter() - start
    planted = {(index - 1, index) for index in copy_indices(LARGE, 0.1).tolist()}
    show(f"matching {LARGE:,} synthetic fingerprints", seconds, "s", at_most=20)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    show("  peak memory, the fingerprints included", peak, "GB", at_most=1.5)
    show("  planted copies found", 100 * len(pairs & planted) / len(planted), "%", at_least=98)


if __name__ == "__main__":
    at_scale()
    on_recordings()
