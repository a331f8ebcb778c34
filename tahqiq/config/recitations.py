"""The sources of Quran recitation."""

from typing import Annotated, Literal

from pydantic import Field

from tahqiq.clips import Riwaya
from tahqiq.config.section import AnyCase, SourceSection

Sura = Annotated[int, Field(ge=1, le=114)]


class RecitersConfig(SourceSection):
    kind: Literal["reciters"] = "reciters"
    reciters: tuple[str, ...] = ()
    """The folders to take; all by default."""
    surahs: tuple[Sura, ...] = ()
    riwaya: dict[str, Annotated[Riwaya, AnyCase]] = Field(default_factory=dict)
    """By folder, where lying under `warsh/` or not gives the wrong answer."""
    numbering: dict[str, Annotated[Riwaya, AnyCase]] = Field(default_factory=dict)
    """By folder, in place of the vote."""


class CrowdConfig(SourceSection):
    kind: Literal["crowd"] = "crowd"
    max_duration: float = Field(default=30, gt=0)
    valid_fraction: float | None = Field(default=None, ge=0, le=1)
    """In place of `split.valid_fraction`, for this source."""


class SentencesConfig(SourceSection):
    kind: Literal["sentences"] = "sentences"
