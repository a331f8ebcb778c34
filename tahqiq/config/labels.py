"""Configures the rules by which clips are judged."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.section import AnyCase, Section

LOWEST_FORMULA_SCORE = -3.0
"""Candidates are weighed with a formula in front only if it scores this well."""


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
    """Holds the thresholds. Changing one judges again and listens to nothing."""

    min_formula_score: float = Field(default=-2.4, ge=LOWEST_FORMULA_SCORE, le=0)
    """A formula counts as said from this log-probability per token."""
    min_fit: float = 0.3
    """Under this fit a crowd clip is rejected, and a studio clip is unsure."""
    min_studio_fit: float = -0.7
    """Under this fit a studio clip is rejected too."""
    claim_margin: float = Field(default=3, ge=0)
    """Another candidate's score must beat the claim's by this much."""
    sequence_margin: float = Field(default=1.5, ge=0)
    """A studio clip pays this for not going on from where the file before it ended."""
    max_distance: float = Field(default=0.35, ge=0)
    """A transcript may differ from its label by this many edits per letter."""
    max_transcript_distance: float = Field(default=0.5, ge=0)
    """Does the same for a sample's given transcript, under `check_transcripts`."""
