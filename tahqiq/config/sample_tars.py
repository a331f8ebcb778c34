"""Configures the source of speech in `CHANNEL-SAMPLE_ID-FEATURE.EXT` tars."""

from typing import Literal

from pydantic import Field

from tahqiq.config.source import SourceConfig
from tahqiq.config.speech import TranscriptOptions

DEFAULT_PATTERN = "batch_*.tar"


class SampleTarsConfig(TranscriptOptions, SourceConfig):
    kind: Literal["sample_tars"] = "sample_tars"
    pattern: str = Field(default=DEFAULT_PATTERN, min_length=1)
    """Files that match this pattern are the tars, such as `data/*/part-*.tar`. Their compressed
    forms match too."""
    channels: tuple[str, ...] = ()
    """This lists the name of every channel. It is needed only if those names hold hyphens."""
    id_length: int | None = Field(default=None, ge=1)
    """Every sample id has this many characters. That is another way to tell where a channel's name
    ends."""
