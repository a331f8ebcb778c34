"""Finding the clips that are one recording, in time that grows no faster than their number."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tahqiq.audio.fingerprint import (
    FRAMES_PER_SECOND,
    KEYS,
    POINTS,
    RECORD,
    TICKS_PER_FRAME,
    VERSION,
    outline_step,
)

_TRIMMED_FRAMES = 1.15 * FRAMES_PER_SECOND
"""How much of the longer clip a copy may lack: half a second at each end, and a codec's delay."""
_TRIMMED_SHARE = 0.1
"""Or this share of it, where that is more."""
_LEAST_SHARE = 0.4
_LEAST_LIKENESS = 0.93
_NEIGHBOURS = 4
"""How many others with the same key a clip meets: those nearest in length. This bounds the work."""
_AT_ONCE = 4096

Integers = NDArray[np.int64]


def find_copies(fingerprints: Sequence[bytes]) -> list[tuple[int, int]]:
    """Sorted pairs `i < j` that are one recording. An empty fingerprint matches nothing.

    Many copies of one recording are linked by a chain of pairs, not by every possible pair. Which
    clips end up linked does not depend on the order that they come in.
    """
    first: dict[bytes, int] = {}
    pairs = []
    for index, mark in enumerate(fingerprints):
        if mark and (earlier := first.setdefault(mark, index)) != index:
            pairs.append((earlier, index))
    marks = sorted(mark for mark in first if len(mark) == RECORD.itemsize and mark[0] == VERSION)
    candidates = _candidates(marks)
    for start in range(0, len(candidates), _AT_ONCE):
        shorter, longer, shifts = candidates[start : start + _AT_ONCE].T
        sides = [[marks[index] for index in side.tolist()] for side in (shorter, longer)]
        likeness = _likeness(_records(sides[0]), _records(sides[1]), shifts / TICKS_PER_FRAME)
        for at in np.flatnonzero(likeness >= _LEAST_LIKENESS).tolist():
            one, other = first[sides[0][at]], first[sides[1][at]]
            pairs.append((min(one, other), max(one, other)))
    return sorted(pairs)


def _records(marks: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(marks), RECORD)


def _candidates(marks: Sequence[bytes]) -> Integers:
    """Rows of (shorter, longer, ticks by which the shorter starts later), for clips that share a
    key at a time that would let one cover most of the other. `marks` are in order of length."""
    frames = np.empty(len(marks), np.int64)
    ticks = np.empty((len(marks), KEYS), np.uint16)
    index = np.empty((len(marks), KEYS), np.uint64)
    for start in range(0, len(marks), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        records = _records(marks[part])
        frames[part], ticks[part], index[part] = (
            records["frames"],
            records["ticks"],
            records["keys"],
        )
    # With its place in the low half, a plain sort brings equal keys together, by length.
    entries = index.reshape(-1)
    entries <<= np.uint64(32)
    entries |= np.arange(len(entries), dtype=np.uint32)
    entries.sort()
    keys, places = (entries >> np.uint64(32)).astype(np.uint32), entries.astype(np.uint32)
    del index, entries

    found = np.empty((0, 3), np.int64)
    for lag in range(1, _NEIGHBOURS + 1):
        is_shared = keys[:-lag] == keys[lag:]
        one, other = places[:-lag][is_shared], places[lag:][is_shared]
        shorter, longer = (one // KEYS).astype(np.int32), (other // KEYS).astype(np.int32)
        shifts = (ticks.take(other) - ticks.take(one)).view(np.int16)
        fits = shorter != longer
        fits &= _covers(frames[shorter], frames[longer], shifts / np.float32(TICKS_PER_FRAME))
        rows = np.column_stack([shorter[fits], longer[fits], shifts[fits]])
        found = _one_for_each_pair(np.concatenate([found, _one_for_each_pair(rows)]))
    return found


def _one_for_each_pair(rows: Integers) -> Integers:
    _, firsts = np.unique(rows[:, 0].astype(np.int64) << 32 | rows[:, 1], return_index=True)
    return rows[firsts]


def _covers(shorter: Integers, longer: Integers, shift: NDArray[np.floating]) -> NDArray[np.bool_]:
    common = np.minimum(shift + shorter, longer) - np.maximum(shift, 0)
    allowance = np.maximum(_TRIMMED_FRAMES, _TRIMMED_SHARE * longer)
    return (longer - common <= allowance) & (common >= _LEAST_SHARE * longer)


def _likeness(
    shorter: NDArray[np.void], longer: NDArray[np.void], shift: NDArray[np.floating]
) -> NDArray[np.float32]:
    """How well the outlines agree where the clips overlap: a correlation, at most 1."""
    lengths = shorter["frames"][:, None], longer["frames"][:, None]
    steps = outline_step(lengths[0]), outline_step(lengths[1])
    theirs = np.arange(POINTS) * steps[1]
    ours = theirs - shift[:, None]
    # Near its ends an outline is blurred with whatever the trim took away.
    margin = 0.9 * steps[0]
    is_common = (np.minimum(ours, theirs) >= margin) & (ours <= lengths[0] - margin)
    is_common &= theirs <= lengths[1] - margin

    at = np.clip(ours / steps[0], 0, POINTS - 1.001)
    whole = at.astype(np.intp)
    part = (at - whole).astype(np.float32)[..., None]
    rows = np.arange(len(shorter))[:, None]
    one = shorter["outline"][rows, whole] * (1 - part) + shorter["outline"][rows, whole + 1] * part
    other = longer["outline"].astype(np.float32)

    weights = is_common.astype(np.float32)[:, None, :]
    for outline in (one, other):
        outline -= weights @ outline / np.maximum(weights.sum(axis=2, keepdims=True), 1)
        outline *= is_common[..., None]

    def dot(left: NDArray[np.float32], right: NDArray[np.float32]) -> NDArray[np.float32]:
        products: NDArray[np.float32] = np.einsum("cpt,cpt->c", left, right)
        return products

    return dot(one, other) / np.sqrt(dot(one, one) * dot(other, other) + 1)
