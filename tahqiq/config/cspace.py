"""Configures which C-Space tensors are stored."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.recitations import Folder
from tahqiq.config.section import AnyCase, Section
from tahqiq.core.items import Split
from tahqiq.core.resonators import Resonators
from tahqiq.core.windowing import Windowing

Precision = Literal["float32", "float16"]


class CSpaceConfig(Section):
    max_gb: float | None = Field(default=None, ge=0)
    """Bounds all stored tensors; 0 turns them off. By default they are a small sample."""
    reciters: tuple[Folder, ...] = ()
    """Takes only these speakers."""
    splits: tuple[Annotated[Split, AnyCase], ...] = Field(default=tuple(Split), min_length=1)
    """Takes only these, and train first."""
    seed: int = 0
    """Seeds the ranking that chooses the clips."""
    precision: Annotated[Precision, AnyCase] = "float32"
    """Halves the size at `float16`, which keeps three digits."""
    bidirectional: bool = False
    """Adds the backward nodes."""

    nodes: int = Resonators.nodes
    """Counts the resonators."""
    sample_rate: int = Resonators.sample_rate
    """Is in hertz."""
    f_min: float = Resonators.f_min
    """Tunes the first node."""
    f_max: float | None = Resonators.f_max
    """Tunes the last; half the rate by default."""
    r_first: float = Resonators.r_first
    """Gives the first node's radius."""
    r_last: float = Resonators.r_last
    """Gives the last one's."""

    segment_seconds: float = Windowing.segment_seconds
    """Sets a window's length."""
    overlap: float = Windowing.overlap
    """Gives the share that two windows have in common."""
    min_duration: float = Windowing.min_duration
    """Leaves shorter clips out."""
    max_duration: float | Annotated[Literal["none"], AnyCase] = 5.0
    """Takes so many seconds of each clip, or with `none` all."""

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
