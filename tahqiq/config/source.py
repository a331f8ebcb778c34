"""Each entry of `sources` is read by the section class that declares its `kind`."""

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import ValidationInfo

from tahqiq.config.section import Encoding, Location, Name, Section
from tahqiq.core.clips import Numbering, Riwaya

SECTIONS: dict[str, type["SourceConfig"]] = {}


class SourceConfig(Section):
    """A subclass adds a `kind` and its own keys, and says how its items are to be treated."""

    name: Name
    """Each id of the source starts with this name. Splits are drawn from the ids, so a new name
    moves clips between splits."""
    path: Location
    """This is the folder, file or URL of the corpus."""
    if TYPE_CHECKING:  # Each subclass declares it, as the order of keys is part of a signature.
        kind: str

    is_recitation: ClassVar[bool] = False
    """All such sources join one dataset. Any other joins the one of its `dataset_name`."""
    has_reciter_partitions: ClassVar[bool] = False
    """Each partition is named for its one reciter, and its files follow the order of the text."""
    has_trusted_text: ClassVar[bool] = False
    """A clip's claim is its text, and not its surah and ayah."""
    has_given_splits: ClassVar[bool] = False
    """The source puts each clip in a split, so none is drawn."""
    has_benchmark_names: ClassVar[bool] = False
    """A benchmark list may name its clips by their file names."""

    @property
    def dataset_name(self) -> str:
        return self.name

    @property
    def own_max_duration(self) -> float | None:
        return None

    @property
    def own_valid_fraction(self) -> float | None:
        return None

    def riwaya_of(self, partition: str) -> Riwaya | None:
        """Returns the riwaya that the config gives to a partition, if it gives one."""
        return None

    def numbering_of(self, partition: str) -> Numbering | None:
        """Returns the numbering that the config gives to a partition, if it gives one."""
        return None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "kind" in cls.model_fields:
            SECTIONS.setdefault(cls.model_fields["kind"].default, cls)


class TableConfig(SourceConfig):
    """This is a source whose labels are in tables, such as CSV files."""

    encoding: Encoding | None = None
    """CSV, TSV and text files are read in this encoding, such as `windows-1256`, if not Unicode."""


def read_source(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, dict):
        return given
    if given.get("kind") is None:
        raise ValueError("needs a kind, such as `kind: reciters`")
    kind = str(given["kind"]).strip().lower()
    if kind not in SECTIONS:
        raise ValueError(f"unknown kind {kind!r:.100}: use {', '.join(sorted(SECTIONS))}")
    return SECTIONS[kind].model_validate({**given, "kind": kind}, context=info.context)
