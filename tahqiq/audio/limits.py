"""Limits how large a recording may be."""

from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason

MAX_BYTES = 2**30
MAX_SECONDS = 6 * 3600
MAX_SAMPLES = 2**31
"""It counts all channels together: six hours of stereo at 48 kHz fit."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise _too_large(f"{MAX_BYTES / 2**30:g} GiB")


def check_length(samples: int, sample_rate: int, channels: int) -> None:
    if samples > MAX_SECONDS * sample_rate:
        raise _too_large(f"{MAX_SECONDS / 3600:g} hours")
    if samples * channels > MAX_SAMPLES:
        raise _too_large(f"{MAX_SAMPLES:,} samples")


def _too_large(limit: str) -> ItemError:
    return ItemError(
        Reason.TOO_LARGE, f"The recording is past the limit of {limit}. Split it into shorter ones."
    )
