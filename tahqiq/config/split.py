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
    """This share of the items outside test goes to valid."""
    test_fraction: float = Field(default=0, ge=0, le=1)
    """This share of the items goes to test, in every dataset but that of recitation."""
    test_reciters: tuple[str, ...] = ()
    """All clips of these speakers go to test."""
    speaker_aliases: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """This joins names that are one person, as in `{Husary: [Husary_Mujawwad_64kbps]}`."""
    different_speakers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """This says that speakers or sources are different people, as in `{Ali: [Ali_Jaber]}`, where
    Tahqiq would take them for one."""
    warsh_test_surahs: Surahs = ()
    """The Warsh clips of these surahs go to test."""
    test_surahs: Annotated[dict[RiwayaName, Surahs], _FOR_EVERY_RIWAYA] = Field(
        default_factory=dict
    )
    """The clips of these surahs go to test. Give a list for all riwayat, or one for each, as in
    `{qalun: [93-114]}`."""
    max_hours_per_reciter: float | None = Field(default=None, gt=0)
    """One speaker may have this many hours in train and valid together."""
    by: Annotated[Literal["clip", "speaker", "text"], AnyCase] = "clip"
    """When valid is drawn, each clip is drawn alone, or with all clips of its speaker or of its
    text."""
    exclude: tuple[Location, ...] = ()
    """The clips in these benchmark lists or folders enter no split."""
    seed: int = 0
    """Another seed draws other items for valid and test."""

    def test_surahs_of(self, riwaya: Riwaya) -> tuple[int, ...]:
        surahs = self.test_surahs.get(riwaya, ())
        return surahs + self.warsh_test_surahs if riwaya == Riwaya.WARSH else surahs
