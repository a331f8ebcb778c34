"""`Windowing` says where a clip's windows lie."""

import math
from dataclasses import dataclass

MAX_SEGMENT_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class Windowing:
    sample_rate: int = 24_000
    segment_seconds: float = 1.0
    overlap: float = 0.5
    min_duration: float = 1.0
    """A shorter clip gives no window."""
    max_duration: float | None = 5.0
    """Only so much of a clip's start is used. None takes the whole clip."""

    def __post_init__(self) -> None:
        if not 0 < self.segment_seconds <= MAX_SEGMENT_SECONDS or self.length < 1:
            raise ValueError(
                f"segment_seconds must be from one sample to {MAX_SEGMENT_SECONDS} s, "
                f"not {self.segment_seconds!r}"
            )
        if not 0 <= self.overlap < 1 or self.hop < 1:
            raise ValueError(
                "overlap must be at least 0, and far enough below 1 that each window starts "
                f"after the last, not {self.overlap!r}"
            )
        if not 0 <= self.min_duration < math.inf:
            raise ValueError(f"min_duration must be 0 or more, not {self.min_duration!r}")
        if self.max_duration is not None and not (
            max(self.min_duration, 1 / self.sample_rate) <= self.max_duration < math.inf
        ):
            raise ValueError(
                f"max_duration must be above 0 and at least min_duration ({self.min_duration:g}), "
                f"or none for whole clips, not {self.max_duration!r}"
            )

    @property
    def length(self) -> int:
        """Gives a window's length in samples."""
        return self._samples(self.segment_seconds)

    @property
    def hop(self) -> int:
        return self._samples(self.segment_seconds * (1 - self.overlap))

    def offsets(self, samples: int) -> range:
        """Returns where the windows of a clip of so many samples start."""
        if samples < max(1, self._samples(self.min_duration)):
            return range(0)
        return range(0, max(0, self._usable(samples) - self.length) + 1, self.hop)

    def covered(self, samples: int) -> int:
        """Counts the clip's samples that lie in some window. They are its first ones."""
        offsets = self.offsets(samples)
        return min(self._usable(samples), offsets[-1] + self.length) if offsets else 0

    def resampled(self, samples: int, rate: int) -> int:
        """Returns the length that a clip of so many samples at `rate` has at the windows' rate."""
        return (2 * samples * self.sample_rate + rate) // (2 * rate)

    def _usable(self, samples: int) -> int:
        return min(samples, self._samples(self.max_duration)) if self.max_duration else samples

    def _samples(self, seconds: float) -> int:
        return round(seconds * self.sample_rate)
