"""Configures how kept items are divided."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tahqiq.config.recitations import Surahs
from tahqiq.config.riwayat import RiwayaName
from tahqiq.config.section import AnyCase, Location, Section
from tahqiq.core.clips import Riwaya

_FOR_EVERY_RIWAYA = BeforeValidator(
    lambda given: dict.fromkeys(Riwaya, given) if isinstance(given, list | tuple) else given
)


class SplitConfig(Section):
    valid_fraction: float = Field(default=0.005, ge=0, le=1)
    """Gives valid's share of the clips outside test."""
    test_fraction: float = Field(default=0, ge=0, le=1)
    """Applies to the datasets with no reciters: sample tars, releases and multi-view shards."""
    test_reciters: tuple[str, ...] = ()
    """Lists the speakers who are wholly in test."""
    speaker_aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Maps a speaker's name to the other names under which the same voice occurs."""
    different_speakers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Maps a speaker or a source to those who are other people, whatever their names suggest."""
    warsh_test_surahs: Surahs = ()
    """Lists the surahs whose Warsh clips are in test."""
    test_surahs: Annotated[dict[RiwayaName, Surahs], _FOR_EVERY_RIWAYA] = Field(
        default_factory=dict
    )
    """Does so for all riwayat, or for some: `{qalun: [93-114]}`."""
    max_hours_per_reciter: float | None = Field(default=None, gt=0)
    """Caps one speaker in train and valid together."""
    by: Annotated[Literal["clip", "speaker", "text"], AnyCase] = "clip"
    """Says what stays together when valid is drawn."""
    exclude: tuple[Location, ...] = ()
    """Names lists or folders of benchmark clips, which enter no split."""
    seed: int = 0
    """Seeds the draws."""

    def test_surahs_of(self, riwaya: Riwaya) -> tuple[int, ...]:
        surahs = self.test_surahs.get(riwaya, ())
        return surahs + self.warsh_test_surahs if riwaya == Riwaya.WARSH else surahs
