"""The rules by which clips are judged."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.section import AnyCase, Section


class ClipsConfig(Section):
    min_duration: float = Field(default=0.5, ge=0)
    max_duration: float = Field(default=40, gt=0)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_duration > self.max_duration:
            raise ValueError("min_duration is above max_duration")
        return self


class TextConfig(Section):
    script: Annotated[Literal["uthmani", "imlai"], AnyCase] = "uthmani"


class LabelsConfig(Section):
    """Thresholds. Changing one judges again and listens to nothing."""
