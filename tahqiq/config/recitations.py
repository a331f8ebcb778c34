"""Configures the sources of Quran recitation."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tahqiq.config.name_pattern import name_pattern
from tahqiq.config.riwayat import NumberingName, RiwayaName
from tahqiq.config.source import SourceConfig, TableConfig
from tahqiq.core.clips import Numbering, Riwaya

Sura = Annotated[int, Field(ge=1, le=114)]


def _with_ranges_spelt_out(given: object) -> object:
    """Turns `[1, 112-114]` into `[1, 112, 113, 114]`."""
    if not isinstance(given, list | tuple):
        return given
    surahs: list[object] = []
    for value in given:
        if ends := re.fullmatch(r"(\d{1,3})(?: ?[-–] ?(\d{1,3}))?", str(value)):
            first, last = int(ends[1]), int(ends[2] or ends[1])
            if not 1 <= first <= last <= 114:
                raise ValueError(
                    f"{value!r} must be between 1 and 114, and a range must run upwards"
                )
            surahs += range(first, last + 1)
        else:
            surahs.append(value)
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
    """Only these reciters' folders are taken. By default all are."""
    surahs: Surahs = ()
    """Only these surahs are taken, such as `[1, 112-114]`. By default all are."""
    riwaya: dict[Folder, RiwayaName] = Field(default_factory=dict)
    """This gives a folder its riwaya, as in `{Yassin: warsh}`, whatever its name or sound
    suggests."""
    numbering: dict[Folder, NumberingName] = Field(default_factory=dict)
    """This says whose ayah numbers a folder's files carry, as in `{Yassin: hafs}`. By default
    listening decides."""
    pattern: Annotated[str, Field(max_length=200), AfterValidator(_compiles)] | None = None
    """This says how the files are named, such as `"{sura}/{reciter}-{aya}.mp3"`. The usual names
    need no pattern."""

    has_reciter_partitions = True

    def riwaya_of(self, partition: str) -> Riwaya | None:
        return self.riwaya.get(partition)

    def numbering_of(self, partition: str) -> Numbering | None:
        return self.numbering.get(partition)


class CrowdConfig(RecitationConfig, TableConfig):
    kind: Literal["crowd"] = "crowd"
    max_duration: float = Field(default=30, gt=0)
    """This source's clips may last this many seconds, if that is under `clips.max_duration`."""
    valid_fraction: float | None = Field(default=None, ge=0, le=1)
    """This takes the place of `split.valid_fraction` for this source."""

    has_benchmark_names = True

    @property
    def own_max_duration(self) -> float:
        return self.max_duration

    @property
    def own_valid_fraction(self) -> float | None:
        return self.valid_fraction


class SentencesConfig(RecitationConfig, TableConfig):
    kind: Literal["sentences"] = "sentences"

    has_trusted_text = True
    has_given_splits = True
