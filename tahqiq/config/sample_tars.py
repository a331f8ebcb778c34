"""The source of speech in `CHANNEL-SAMPLE_ID-FEATURE.EXT` tars."""

from typing import Literal

from pydantic import Field

from tahqiq.config.source import SourceConfig

DEFAULT_PATTERN = "batch_*.tar"


class SampleTarsConfig(SourceConfig):
    kind: Literal["sample_tars"] = "sample_tars"
    pattern: str = Field(default=DEFAULT_PATTERN, min_length=1)
    """Which files are tars, such as `data/*/part-*.tar`. Compressed ones match too."""
    channels: tuple[str, ...] = ()
    """Every channel's name. Needed only where those hold hyphens."""
    id_length: int | None = Field(default=None, ge=1)
    """The length of every sample id, as another way to tell where the channel ends."""
    language: str | None = None
    """For transcribing, as a code such as `en`; detected by default."""
    check_transcripts: bool = False
    """Whether to listen to samples that come with a transcript, and reject a wrong one."""
