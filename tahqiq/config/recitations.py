"""Configures the sources of Quran recitation."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tahqiq.config.name_pattern import name_pattern
from tahqiq.config.riwayat import NumberingName, RiwayaName
from tahqiq.config.section import Encoding
from tahqiq.config.source import SourceConfig
from tahqiq.core.clips import Numbering, Riwaya

Sura = Annotated[int, Field(ge=1, le=114)]


def _with_ranges_spelt_out(given: object) -> object:
    """Turns `[1, 112-114]` into `[1, 112, 113, 114]`."""
    if not isinstance(given, list | tuple):
        return given
    surahs: list[object] = []
    for value in given:
        ends = (
            re.fullmatch(r"(\d{1,3}) ?[-–] ?(\d{1,3})", value) if isinstance(value, str) else None
        )
        if ends and not 1 <= int(ends[1]) <= int(ends[2]) <= 114:
            raise ValueError(f"{value!r} must run upwards, between 1 and 114")
        surahs.extend(range(int(ends[1]), int(ends[2]) + 1) if ends else [value])
    return surahs


def _compiles(pattern: str) -> str:
    name_pattern(pattern)
    return pattern


Surahs = Annotated[tuple[Sura, ...], BeforeValidator(_with_ranges_spelt_out)]
Folder = Annotated[str, AfterValidator(lambda name: name.rstrip("/"))]
"""Names a reciter's folder. A shell's completion leaves a slash after it."""


class RecitationConfig(SourceConfig):
    is_recitation = True


class RecitersConfig(RecitationConfig):
    kind: Literal["reciters"] = "reciters"
    reciters: tuple[Folder, ...] = ()
    """Lists the folders to take; by default all are taken."""
    surahs: Surahs = ()
    """Lists the surahs to take, such as `[1, 112-114]`."""
    riwaya: dict[Folder, RiwayaName] = Field(default_factory=dict)
    """Gives a folder's riwaya, in place of the one that its name suggests."""
    numbering: dict[Folder, NumberingName] = Field(default_factory=dict)
    """Gives a folder's numbering, in place of the vote."""
    pattern: Annotated[str, Field(max_length=200), AfterValidator(_compiles)] | None = None
    """Says how files are named, such as `"{sura}/{reciter}-{aya}.mp3"`."""

    has_reciter_partitions = True

    def riwaya_of(self, partition: str) -> Riwaya | None:
        return self.riwaya.get(partition)

    def numbering_of(self, partition: str) -> Numbering | None:
        return self.numbering.get(partition)


class LabelledConfig(RecitationConfig):
    encoding: Encoding | None = None
    """Gives that of CSV, TSV and text files, if not Unicode."""

    @property
    def table_encoding(self) -> str | None:
        return self.encoding


class CrowdConfig(LabelledConfig):
    kind: Literal["crowd"] = "crowd"
    max_duration: float = Field(default=30, gt=0)
    """Rejects clips of more seconds."""
    valid_fraction: float | None = Field(default=None, ge=0, le=1)
    """Replaces `split.valid_fraction` for this source."""

    has_benchmark_names = True

    @property
    def own_max_duration(self) -> float:
        return self.max_duration

    @property
    def own_valid_fraction(self) -> float | None:
        return self.valid_fraction


class SentencesConfig(LabelledConfig):
    kind: Literal["sentences"] = "sentences"

    has_trusted_text = True
    has_given_splits = True
