"""Finds the clips that are one recording, in time that grows no faster than their number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tahqiq.audio.fingerprint import (
    FRAMES_PER_SECOND,
    KEYS,
    POINTS,
    RECORD,
    TICKS_PER_FRAME,
    TRAITS,
    VERSION,
    outline_step,
)

_TRIMMED_FRAMES = 1.15 * FRAMES_PER_SECOND
"""A copy may lack this much of the longer clip: half a second at each end, and a codec's delay."""
_TRIMMED_SHARE = 0.1
"""It may lack this share instead, where that is more."""
_LEAST_SHARE = 0.4
_ALIKE = 0.96
_ALIKE_WITH_MANY_KEYS, _MANY_KEYS = 0.93, 4
"""A steady reciter's two takes of the same words reach 0.90, but hardly share a key."""
_STEADY = 0.1
"""A move with less than this share of an outline's mean power says little."""
_ROUNDING_POWER = 4
_LEAST_MOVES = 6
_NEIGHBOURS = 6
"""A clip meets this many others with its key, those nearest in length. This bounds the work."""
_AT_ONCE = 1024
_MOST_APART = 0.3
"""Codecs put two outlines up to 0.21 apart at some point, and a word in a short clip over 0.3."""

Integers = NDArray[np.int64]
Reals = NDArray[np.floating[Any]]
Records = NDArray[np.void]


def find_copies(fingerprints: Sequence[bytes]) -> list[tuple[int, int]]:
    """Returns sorted pairs `i < j` that are one recording. An empty fingerprint matches none.

    Many copies of one recording are linked by a chain of pairs, not by every possible pair. Which
    clips end up linked does not depend on the order that they come in.
    """
    first: dict[bytes, int] = {}
    pairs = []
    for index, mark in enumerate(fingerprints):
        if mark and (earlier := first.setdefault(mark, index)) != index:
            pairs.append((earlier, index))
    for shorter, longer, _ in copies_among(first):
        one, other = first[shorter], first[longer]
        pairs.append((min(one, other), max(one, other)))
    return sorted(pairs)


def copies_among(fingerprints: Iterable[bytes]) -> Iterator[tuple[bytes, bytes, float]]:
    """Yields two fingerprints of one recording, and how many seconds later the second says it."""
    marks = sorted(set(filter(_is_readable, fingerprints)))
    candidates = _candidates(marks)
    for start in range(0, len(candidates), _AT_ONCE):
        shorter, longer, ticks = candidates[start : start + _AT_ONCE].T
        sides = [[marks[index] for index in side.tolist()] for side in (shorter, longer)]
        shifts = ticks / TICKS_PER_FRAME
        for at in np.flatnonzero(_is_copy(_records(sides[0]), _records(sides[1]), shifts)).tolist():
            yield sides[0][at], sides[1][at], float(shifts[at] / FRAMES_PER_SECOND)


def is_alike_throughout(one: bytes, other: bytes) -> bool:
    """Tells whether two clips agree at every moment. Mere copies may differ by a word."""
    if not (_is_readable(one) and _is_readable(other)):
        return False
    if one == other:
        return True
    marks = sorted((one, other))
    shorter, longer = _records(marks[:1]), _records(marks[1:])
    shift = np.append(_candidates(marks)[:, 2], 0)[:1] / TICKS_PER_FRAME
    frames = [records["frames"].astype(np.int64) for records in (shorter, longer)]
    *outlines, is_common = _lined_up(shorter, longer, shift)
    if is_common.sum() < _LEAST_MOVES or not _covers(frames[0], frames[1], shift):
        return False
    first, second = (_normalized(outline[is_common]) for outline in outlines)
    return bool(np.linalg.norm(first - second, axis=1).max() <= _MOST_APART)


def _normalized(points: Reals) -> Reals:
    centred = points - points.mean(axis=0)
    scaled: Reals = centred / max(np.sqrt(np.square(centred).sum(axis=1).mean()), 1e-9)
    return scaled


def _is_readable(mark: bytes) -> bool:
    return len(mark) == RECORD.itemsize and mark[0] == VERSION


def _records(marks: Sequence[bytes]) -> Records:
    return np.frombuffer(b"".join(marks), RECORD)


def _candidates(marks: Sequence[bytes]) -> Integers:
    """Pairs clips that share a key, at times that let the shorter cover most of the longer.

    `marks` are in order of length. A row is (shorter, longer, ticks by which the shorter is late).
    """
    frames = np.empty(len(marks), np.int64)
    ticks = np.empty((len(marks), KEYS), np.uint16)
    index = np.empty((len(marks), KEYS), np.uint64)
    for start in range(0, len(marks), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        records = _records(marks[part])
        frames[part] = records["frames"]
        ticks[part] = records["ticks"]
        index[part] = records["keys"]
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


def _covers(shorter: Integers, longer: Integers, shift: Reals) -> NDArray[np.bool_]:
    common = np.minimum(shift + shorter, longer) - np.maximum(shift, 0)
    allowance = np.maximum(_TRIMMED_FRAMES, _TRIMMED_SHARE * longer)
    is_covered: NDArray[np.bool_] = common >= np.maximum(longer - allowance, _LEAST_SHARE * longer)
    return is_covered


def _is_copy(shorter: Records, longer: Records, shift: Reals) -> NDArray[np.bool_]:
    likeness = _likeness(shorter, longer, shift)
    is_copy = likeness >= _ALIKE
    close = np.flatnonzero(~is_copy & (likeness >= _ALIKE_WITH_MANY_KEYS))
    is_shared = shorter["keys"][close, :, None] == longer["keys"][close, None, :]
    is_copy[close] = is_shared.sum(axis=(1, 2)) >= _MANY_KEYS
    return is_copy


def _likeness(shorter: Records, longer: Records, shift: Reals) -> Reals:
    """Returns the mean cosine between the moves of the two outlines, where they overlap.

    Each move counts the same, so a loud jingle cannot make two talks alike.
    """
    one, other, is_common = _lined_up(shorter, longer, shift)
    one, other = np.diff(one, axis=1), np.diff(other, axis=1)
    counts = is_common[:, 1:] & is_common[:, :-1]
    total = np.maximum(counts.sum(axis=1, keepdims=True), _LEAST_MOVES)
    powers = np.stack([_dots(one, one), _dots(other, other)])
    floors = _STEADY * (powers * counts).sum(axis=2, keepdims=True) / total + _ROUNDING_POWER
    agreement = _dots(one, other) + np.sqrt(floors.prod(axis=0))
    cosines = agreement / np.sqrt((powers + floors).prod(axis=0))
    likeness: Reals = (cosines * counts / total).sum(axis=1)
    return likeness


def _lined_up(
    shorter: Records, longer: Records, shift: Reals
) -> tuple[Reals, Reals, NDArray[np.bool_]]:
    """Returns both outlines at the longer one's points, and which of those both clips hold."""
    short_frames, long_frames = shorter["frames"][:, None], longer["frames"][:, None]
    short_step = outline_step(short_frames)
    long_times = np.arange(POINTS) * outline_step(long_frames)
    short_times = long_times - shift[:, None]
    # At its ends an outline is blurred with whatever a trim took away.
    margin = 0.9 * short_step
    is_common = np.minimum(short_times, long_times) >= margin
    is_common &= np.minimum(short_frames - short_times, long_frames - long_times) >= margin

    at = np.clip(short_times / short_step, 0, POINTS - 1)
    whole = np.minimum(at.astype(np.intp), POINTS - 2)
    part = (at - whole).astype(np.float32)[..., None]
    points = shorter["outline"].reshape(-1, TRAITS)
    whole += POINTS * np.arange(len(shorter))[:, None]
    between = points.take(whole, axis=0) * (1 - part) + points.take(whole + 1, axis=0) * part
    return between, longer["outline"].astype(np.float32), is_common


def _dots(one: Reals, other: Reals) -> Reals:
    dots: Reals = np.einsum("cpt,cpt->cp", one, other)
    return dots
