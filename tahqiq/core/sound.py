"""Records what decoding a clip shows about it."""

from dataclasses import dataclass

HEARING_RATE = 16_000
"""Every model is given its sound at this rate."""

AS_PLAYED = "as_played"
"""A file gets this flag if its sound `is_as_played`."""

MEASURE_VERSION = 3
"""Raise it with any change in what is measured, fingerprints and limits included."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Quality:
    clipped_share: float
    snr_db: float
    bandwidth_hz: int


@dataclass(frozen=True, slots=True, kw_only=True)
class AudioInfo:
    samples: int
    """Counts the decoded samples in one channel, and is never a header's figure."""
    sample_rate: int
    channels: int
    level_db: float
    """Gives the root mean square of the mono sound, in dB below full scale."""
    is_phase_inverted: bool = False
    is_as_played: bool = False
    """A player plays other sound than the file's first track, read from end to end, would give."""
    fingerprint: bytes = b""
    rise_db: float | None = None
    """Says how far the sound ever rises above its usual level. A short sound has none."""
    quality: Quality | None = None

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate


def sound_key(sha256: str | None, *, is_as_played: bool) -> str:
    """Names a file's sound in a cache, where the same bytes read end to end are another sound."""
    return f"{sha256} as played" if is_as_played else f"{sha256}"


@dataclass(frozen=True, slots=True)
class Measured:
    sound: AudioInfo
    flags: tuple[str, ...] = ()
