"""Limits how large a recording may be."""

from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason

MAX_BYTES = 2**30
MAX_SECONDS = 6 * 3600
MAX_SAMPLES = 2**31
"""It counts all channels together: six hours of stereo at 48 kHz fit."""
MAX_GAP_SECONDS = 30 * 60
"""It counts all the gaps in a recording's timestamps together."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise _too_large(f"{MAX_BYTES / 2**30:g} GiB")


def check_length(samples: int, sample_rate: int, channels: int) -> None:
    if samples > MAX_SECONDS * sample_rate:
        raise _too_large(f"{MAX_SECONDS / 3600:g} hours")
    if samples * channels > MAX_SAMPLES:
        raise _too_large(f"{MAX_SAMPLES:,} samples")


def check_gaps(seconds: float) -> None:
    if seconds > MAX_GAP_SECONDS:
        raise ItemError(
            Reason.TOO_LARGE,
            f"The gaps in its timestamps are past the limit of {MAX_GAP_SECONDS // 60} minutes. "
            "Convert it to WAV or FLAC, which closes them.",
        )


def _too_large(limit: str) -> ItemError:
    return ItemError(
        Reason.TOO_LARGE, f"The recording is past the limit of {limit}. Split it into shorter ones."
    )
