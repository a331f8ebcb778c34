"""Configures which C-Space tensors are stored."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.recitations import Folder
from tahqiq.config.section import AnyCase, Section, Splits
from tahqiq.core.items import Split
from tahqiq.core.resonators import Resonators
from tahqiq.core.windowing import Windowing

Precision = Literal["float32", "float16"]


class CSpaceConfig(Section):
    max_gb: float | None = Field(default=None, ge=0)
    """All stored tensors together may take this many gigabytes, and 0 turns them off. By default a
    small sample is stored."""
    reciters: tuple[Folder, ...] = ()
    """Only the clips of these speakers are stored. By default any may be."""
    splits: Splits = tuple(Split)
    """Only the clips of these splits are stored, and those of train come first."""
    seed: int = 0
    """Another seed chooses other clips."""
    precision: Annotated[Precision, AnyCase] = "float32"
    """`float16` halves the size of the tensors, and keeps about three digits."""
    bidirectional: bool = False
    """If true, each resonator also runs backward in time, which doubles the nodes."""

    nodes: int = Resonators.nodes
    """The bank has this many resonators."""
    sample_rate: int = Resonators.sample_rate
    """The audio is resampled to this rate, in hertz."""
    f_min: float = Resonators.f_min
    """This is the frequency of the first resonator, in hertz."""
    f_max: float | None = Resonators.f_max
    """This is the frequency of the last resonator. By default it is half the sample rate."""
    r_first: float = Resonators.r_first
    """This is the radius of the first resonator's pole. The nearer to 1, the longer it rings."""
    r_last: float = Resonators.r_last
    """This is the radius of the last resonator's pole."""

    segment_seconds: float = Windowing.segment_seconds
    """A window lasts this many seconds."""
    overlap: float = Windowing.overlap
    """A window has this share in common with the next."""
    min_duration: float = Windowing.min_duration
    """A clip of fewer seconds than this is left out."""
    max_duration: float | Annotated[Literal["none"], AnyCase] = 5.0
    """At most this many seconds of a clip are used. With `none`, all of it is."""

    @property
    def resonators(self) -> Resonators:
        return Resonators(**self.model_dump(include=set(Resonators.__dataclass_fields__)))

    @property
    def windowing(self) -> Windowing:
        options = self.model_dump(include=set(Windowing.__dataclass_fields__))
        options["max_duration"] = None if self.max_duration == "none" else self.max_duration
        return Windowing(**options)

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_limit(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("max_duration", 0) is None:
            return {**given, "max_duration": "none"}
        return given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        _ = self.resonators, self.windowing  # each raises ValueError for what it cannot do
        return self
