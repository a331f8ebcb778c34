"""What an acoustic model heard in each short frame of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

BLANK = 0
STEPS_PER_NAT = 4
MOST_NATS = 12
"""No token costs more, so that one misheard sound cannot outweigh a word."""

QUIETEST_DB = -110
SHORTEST_PAUSE = 0.14
NEVER = 1e30
"""This is the cost of what is not allowed."""
OUTSIDE = -1
"""A frame has this state before the first word, after the last, and inside a jump."""

Tokens = tuple[int, ...]
Floats = NDArray[np.float32]
Costs = NDArray[np.int16]
Indices = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class Frames:
    """Holds each frame in whole bytes, so that cached and fresh frames align alike."""

    costs: NDArray[np.uint8]
    """For each frame and token, how far its log-probability lies under the frame's best."""
    voice: NDArray[np.uint8]
    """How likely it is that someone speaks, in 255ths."""
    level: NDArray[np.uint8]
    """The loudness, in half decibels above `QUIETEST_DB`."""
    rate: float
    """Frames in a second."""
    prints: NDArray[np.int8] | None = None
    """If the model tells voices apart, the mean of these rows is the print of who speaks."""

    @classmethod
    def of(cls, log_probabilities: Floats, voice: Floats, decibels: Floats, rate: float) -> Self:
        """Takes [frames, tokens] with the blank first, the probability of a voice, and dBFS."""
        nats = log_probabilities.max(axis=1, keepdims=True) - log_probabilities
        costs = np.ceil(nats.clip(max=MOST_NATS) * STEPS_PER_NAT)
        level = (2 * (decibels - QUIETEST_DB)).clip(0, 255)
        return cls(_bytes(costs), _bytes(voice * 255), _bytes(level), rate)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*((part.costs, part.voice, part.level) for part in parts), strict=True)
        costs, voice, level = map(np.concatenate, columns)
        prints = [part.prints for part in parts if part.prints is not None]
        joined = np.concatenate(prints) if len(prints) == len(parts) else None
        return cls(costs, voice, level, parts[0].rate, joined)

    def __len__(self) -> int:
        return len(self.voice)

    def __getitem__(self, span: slice) -> "Frames":
        prints = None if self.prints is None else self.prints[span]
        return Frames(self.costs[span], self.voice[span], self.level[span], self.rate, prints)

    @property
    def is_voiced(self) -> NDArray[np.bool_]:
        return self.voice > 127

    def nats(self) -> Floats:
        return self.costs.astype(np.float32) / np.float32(STEPS_PER_NAT)

    def breaths(self) -> list[range]:
        """Finds the stretches of voice that pauses divide."""
        found: list[range] = []
        for own in runs_of(self.is_voiced):
            is_same = found and own.start - found[-1].stop < SHORTEST_PAUSE * self.rate
            found.append(range(found.pop().start, own.stop) if is_same else own)
        return found

    def spikes(self) -> NDArray[np.intp]:
        """Finds the frames at which a token begins, when each frame takes its likeliest."""
        best = self.costs.argmin(axis=1)
        return np.flatnonzero((best != BLANK) & (np.diff(best, prepend=BLANK) != 0))

    def greedy(self) -> NDArray[np.int32]:
        """Gives the tokens that are heard when no text is expected."""
        tokens: NDArray[np.int32] = self.costs[self.spikes()].argmin(axis=1).astype(np.int32)
        return tokens


def runs_of(is_set: NDArray[np.bool_]) -> list[range]:
    edges = np.flatnonzero(np.diff(is_set, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _bytes(values: Floats) -> NDArray[np.uint8]:
    return np.rint(values).astype(np.uint8)
