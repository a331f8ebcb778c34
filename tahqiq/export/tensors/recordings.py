"""Stored tensors and the loader cut their windows from the same sound, and so agree."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.items import Blob, Split
from tahqiq.core.rows import SpeechRow
from tahqiq.core.sound import AS_PLAYED, sound_key
from tahqiq.core.windowing import Windowing

Wave = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class WindowedClip:
    """Windowing needs only this much of a manifest's row."""

    id: str
    partition: str
    split: Split
    blob: Blob
    sha256: str
    samples: int
    """They are counted at the rate of the windows, not of the file."""
    is_as_played: bool = False

    @classmethod
    def from_row(cls, row: SpeechRow, split: Split, windowing: Windowing) -> Self:
        samples = windowing.resampled(row.samples, row.sample_rate)
        is_as_played = AS_PLAYED in row.flags
        return cls(row.id, row.partition, split, row.blob, row.sha256, samples, is_as_played)

    @property
    def sound_key(self) -> str:
        return sound_key(self.sha256, is_as_played=self.is_as_played)


def decode_opening(data: bytes, samples: int, windowing: Windowing) -> Wave:
    """Decodes only as much of a clip of so many `samples` as its windows cover."""
    from tahqiq.audio.decode import decode

    covered, rate = windowing.covered(samples), windowing.sample_rate
    return decode(data, rate, seconds=(covered + 1) / rate).wave[:covered].copy()


def normalized(samples: Wave, length: int) -> Wave:
    """Pads with zeros to `length`, and divides by the peak unless that is 0."""
    window = np.zeros(length, np.float32)
    window[: len(samples)] = samples / (np.abs(samples).max() or 1)
    return window
