"""Configures when a clip's sound is poor enough to flag."""

from pydantic import Field

from tahqiq.config.section import Section
from tahqiq.core.sound import AudioInfo


class QualityConfig(Section):
    min_level_db: float = Field(default=-50, le=0)
    """A clip whose `level_db` is under this is flagged `quiet`."""
    max_clipped_share: float = Field(default=0.01, ge=0, le=1)
    """A clip whose `clipped_share` is over this is flagged `clipped`."""
    min_snr_db: float = 10
    """A clip whose `snr_db` is under this is flagged `noisy`."""
    min_bandwidth_hz: float = Field(default=2500, ge=0)
    """A clip whose `bandwidth_hz` is under this is flagged `muffled`. A telephone reaches 3,400."""

    def flags_of(self, sound: AudioInfo) -> list[str]:
        flags = {"quiet": sound.level_db < self.min_level_db}
        if quality := sound.quality:
            flags["clipped"] = quality.clipped_share > self.max_clipped_share
            flags["noisy"] = quality.snr_db < self.min_snr_db
            flags["muffled"] = quality.bandwidth_hz < self.min_bandwidth_hz
        return [flag for flag, is_set in flags.items() if is_set]
