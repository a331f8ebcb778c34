"""Configures the source of speech in `CHANNEL-SAMPLE_ID-FEATURE.EXT` tars."""

from typing import Literal

from pydantic import Field

from tahqiq.config.listen import ModelName
from tahqiq.config.source import SourceConfig

DEFAULT_PATTERN = "batch_*.tar"


class SampleTarsConfig(SourceConfig):
    kind: Literal["sample_tars"] = "sample_tars"
    pattern: str = Field(default=DEFAULT_PATTERN, min_length=1)
    """Says which files are tars, such as `data/*/part-*.tar`. Compressed ones match too."""
    channels: tuple[str, ...] = ()
    """Lists every channel's name. It is needed only where those hold hyphens."""
    id_length: int | None = Field(default=None, ge=1)
    """Gives the length of every sample id, as another way to tell where the channel ends."""
    language: str | None = None
    """Gives the language to transcribe, as a code such as `en`; by default it is detected."""
    check_transcripts: bool = False
    """Has samples that come with a transcript heard too, so that a wrong one is rejected."""
    aligner: ModelName | None = None
    """Names a CTC model of the language, to check and cut with. It outranks `listen.aligner`."""
