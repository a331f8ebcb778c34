"""The sound that windows are cut from. Stored tensors and the dataset share it, and so agree."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.items import Blob, Split
from tahqiq.cspace.windowing import Windowing
from tahqiq.datasets.published import Row, blob_of

Wave = NDArray[np.float32]


@dataclass(frozen=True, slots=True, kw_only=True)
class WindowedClip:
    """What windowing needs of a manifest's row."""

    id: str
    partition: str
    split: Split
    blob: Blob
    sha256: str
    samples: int
    """At the rate of the windows, not of the file."""

    @classmethod
    def from_row(cls, row: Row, split: Split, sample_rate: int) -> Self:
        return cls(
            id=row["id"],
            partition=row["partition"],
            split=split,
            blob=blob_of(row),
            sha256=row["sha256"],
            samples=resampled_length(row["samples"], row["sample_rate"], sample_rate),
        )

    @property
    def row(self) -> Row:
        """Enough of the row to read its bytes."""
        return {"id": self.id, "sha256": self.sha256, **asdict(self.blob)}


def decode_opening(data: bytes, samples: int, windowing: Windowing) -> Wave:
    """As much of a clip of so many `samples` as its windows cover. The rest is not decoded."""
    from tahqiq.audio.decode import decode

    covered, rate = windowing.covered(samples), windowing.sample_rate
    return decode(data, rate, seconds=(covered + 1) / rate).wave[:covered].copy()


def resampled_length(samples: int, rate: int, new_rate: int) -> int:
    return (2 * samples * new_rate + rate) // (2 * rate)


def normalized(samples: Wave, length: int) -> Wave:
    """Padded with zeros to `length`, and divided by the peak unless that is 0."""
    window = np.zeros(length, np.float32)
    window[: len(samples)] = samples / (np.abs(samples).max() or 1)
    return window
