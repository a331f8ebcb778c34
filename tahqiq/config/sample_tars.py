"""The source of speech in `CHANNEL-SAMPLE_ID-FEATURE.EXT` tars."""

from typing import Literal

from tahqiq.config.section import SourceSection


class SampleTarsConfig(SourceSection):
    kind: Literal["sample_tars"] = "sample_tars"
    language: str | None = None
    """For transcribing, as a code such as `en`; detected by default."""
    check_transcripts: bool = False
    """Whether to listen to samples that come with a transcript, and reject a wrong one."""
