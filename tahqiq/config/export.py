"""Configures which trainer formats each run writes, and how."""

from typing import Annotated

from pydantic import Field

from tahqiq.config.section import AnyCase, Section, Splits
from tahqiq.core.export_formats import ExportFormat
from tahqiq.core.items import Split


class ExportOptions(Section):
    splits: Splits = tuple(Split)
    """These splits are written."""
    copy_audio: bool = False
    """If true, every clip is written anew, even where the trainer could read the original."""
    tarred: bool = False
    """If true, `nemo` packs the audio into tars."""
    shard_clips: int = Field(default=1000, ge=1)
    """One tar holds at most this many clips."""
    letters: bool = False
    """If true, timings have the time of each letter too, for which every clip is heard again."""


class ExportConfig(ExportOptions):
    formats: tuple[Annotated[ExportFormat, AnyCase], ...] = ()
    """Each run keeps an export in each of these formats up to date, in `OUTPUT/exports`."""
