"""Fingerprints without audio, for benchmarks at a scale that no one can record."""

import numpy as np

from tahqiq.audio.fingerprint import (
    FRAMES_PER_SECOND,
    KEYS,
    POINTS,
    RECORD,
    TICKS_PER_FRAME,
    TRAITS,
    VERSION,
)

_AT_ONCE = 10_000
_COMMON_KEYS, _COMMON_SHARE = 2**15, 0.06
"""Real keys are uneven: two unrelated ones are equal about once in 2**23, as these are."""


def synthetic_fingerprints(count: int, copies: float = 0.0, seed: int = 0) -> list[bytes]:
    """Distinct fingerprints, of which the share `copies` are noisy copies of the one before.

    Those lie at the indices that `copy_indices` gives.
    """
    random = np.random.default_rng(seed)
    copied = copy_indices(count, copies)
    marks: list[bytes] = []
    for start in range(0, count, _AT_ONCE):
        size = min(_AT_ONCE, count - start)
        records = _unrelated(random, size)
        _plant(random, records, copied[(copied >= start) & (copied < start + size)] - start)
        marks += records.view(f"V{RECORD.itemsize}").tolist()
    return marks


def copy_indices(count: int, copies: float) -> np.ndarray:
    """Odd indices, evenly spread, so `copies` is at most a half."""
    return 2 * np.linspace(0, count // 2, int(count * copies), endpoint=False, dtype=int) + 1


def _unrelated(random: np.random.Generator, count: int) -> np.ndarray:
    records = np.zeros(count, RECORD)
    frames = np.clip(random.lognormal(np.log(7), 0.7, count), 1, 400) * FRAMES_PER_SECOND
    records["version"], records["frames"] = VERSION, frames
    keys = random.integers(2**32, size=(count, KEYS), dtype=np.uint32)
    records["keys"] = np.where(random.random(keys.shape) < _COMMON_SHARE, keys % _COMMON_KEYS, keys)
    ticks = random.random(keys.shape) * frames[:, None] * TICKS_PER_FRAME
    records["ticks"] = ticks.astype(int) % 2**16
    records["outline"] = random.integers(-100, 100, (count, POINTS, TRAITS), dtype=np.int8)
    return records


def _plant(random: np.random.Generator, records: np.ndarray, at: np.ndarray) -> None:
    """Re-encoding changes about half of a clip's keys, and its outline a little."""
    copies = records[at - 1]
    copies["keys"][:, ::2] = records["keys"][at, ::2]
    copies["outline"] += random.integers(-5, 6, copies["outline"].shape, dtype=np.int8)
    records[at] = copies
