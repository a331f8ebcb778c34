"""Configures which trainer formats each run writes, and how."""

from typing import Annotated

from pydantic import Field

from tahqiq.config.section import AnyCase, Section
from tahqiq.core.export_formats import ExportFormat
from tahqiq.core.items import Split


class ExportOptions(Section):
    splits: tuple[Annotated[Split, AnyCase], ...] = Field(default=tuple(Split), min_length=1)
    """Lists the splits to write."""
    copy_audio: bool = False
    """Writes every clip anew, even where the trainer could read the original."""
    tarred: bool = False
    """Makes `nemo` pack the audio into tars."""
    shard_clips: int = Field(default=1000, ge=1)
    """Bounds the number of clips in one tar."""


class ExportConfig(ExportOptions):
    formats: tuple[Annotated[ExportFormat, AnyCase], ...] = ()
    """Lists the formats that each run keeps in `OUTPUT/exports`."""
