"""A rendition is a recording's mono sound, at the rate and precision that one use of it needs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from itertools import chain
from typing import Any, Protocol

import numpy as np
import soxr
from numpy.typing import NDArray

from tahqiq.audio.stream import Samples
from tahqiq.core.sound import HEARING_RATE

HIGHEST_CUT_RATE = 24_000
FULL_SCALE = 2**15
_HIGHEST_FLAC_RATE = 384_000

Block = NDArray[Any]
Converter = Callable[[Samples | None], Block]
"""It takes each block in turn, and then None, for which it gives what it still holds."""


class Sliceable(Protocol):
    """Is a block, or stands for one whose samples are read only when a slice asks for them."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Block: ...


class Rendition(IntEnum):
    FOR_HEARING = 1
    FOR_CUTTING = 2
    FOR_CUTTING_AT_OWN_RATE = 3

    @staticmethod
    def for_cutting(keeps_rate: bool) -> "Rendition":
        return Rendition.FOR_CUTTING_AT_OWN_RATE if keeps_rate else Rendition.FOR_CUTTING

    @property
    def dtype(self) -> type[np.generic]:
        return np.float32 if self is Rendition.FOR_HEARING else np.int16

    def rate(self, own: int) -> int:
        if self is Rendition.FOR_HEARING:
            return HEARING_RATE
        return min(own, HIGHEST_CUT_RATE if self is Rendition.FOR_CUTTING else _HIGHEST_FLAC_RATE)

    def converter(self, own: int) -> Converter:
        """Returns what makes this rendition of a recording whose own rate is given."""
        resample = resampler(own, self.rate(own))
        if self is Rendition.FOR_HEARING:
            return resample
        return lambda block: in_16_bits(resample(block))


def resampler(rate: int, wanted: int) -> Converter:
    nothing = np.zeros(0, np.float32)
    if rate == wanted:
        return lambda block: nothing if block is None else block
    stream = soxr.ResampleStream(rate, wanted, 1)
    return lambda block: stream.resample_chunk(nothing if block is None else block, block is None)


def converted(blocks: Iterable[Samples], convert: Converter) -> Iterator[Block]:
    return map(convert, chain(blocks, [None]))


def stretches_of(blocks: Iterator[Sliceable], stretches: Iterable[range]) -> Iterator[list[Block]]:
    """Yields the parts of the blocks that lie in each stretch of samples, and holds no others.

    The stretches must be in the order of their starts. They may overlap.
    """
    held: deque[tuple[range, Sliceable]] = deque()
    position = 0
    for stretch in stretches:
        while True:
            while held and held[0][0].stop <= stretch.start:
                held.popleft()
            if position >= stretch.stop or (block := next(blocks, None)) is None:
                break
            held.append((range(position, position + len(block)), block))
            position += len(block)
        parts = (
            block[max(stretch.start - own.start, 0) : max(stretch.stop - own.start, 0)]
            for own, block in held
        )
        yield [part for part in parts if len(part)]


def in_16_bits(block: Samples) -> Block:
    rounded: Samples = np.rint(block * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1)
    return rounded.astype(np.int16)
