"""Configures the rules by which clips are judged."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.section import AnyCase, Section


class ClipsConfig(Section):
    min_duration: float = Field(default=0.5, ge=0)
    """Rejects clips of fewer seconds."""
    max_duration: float = Field(default=40, gt=0)
    """Has longer clips cut, or else rejected."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_duration > self.max_duration:
            raise ValueError("min_duration is above max_duration")
        return self


class TextConfig(Section):
    script: Annotated[Literal["uthmani", "imlai"], AnyCase] = "uthmani"
    """Sets the spelling of `text`."""


class LabelsConfig(Section):
    """Holds the thresholds. Changing one judges again and listens to nothing."""

    min_fit: float = Field(default=0.3, le=1)
    """Under this fit a crowd clip is rejected, and a studio clip is unsure."""
    min_studio_fit: float = Field(default=0.2, le=1)
    """Under this fit a studio clip is rejected too."""
    sure_fit: float = Field(default=0.5, ge=0, le=1)
    """Under this fit any clip is unsure."""
    min_formula_score: float = Field(default=-3.6, le=0)
    """A formula counts as said from this log-probability per phoneme."""
    claim_margin: float = Field(default=3, ge=0)
    """In a clear recording, other words must be likelier than the claim by this many nats."""
    sequence_margin: float = Field(default=1.5, ge=0)
    """The studio files beside a clip add up to this to the margin if right, or take it off."""
    second_opinion: bool = False
    """Has `listen.model` transcribe the unsure clips, which clears those that it bears out."""
    max_distance: float = Field(default=0.35, ge=0)
    """That transcript may differ from the label by this many edits per letter."""
    max_transcript_distance: float = Field(default=0.5, ge=0)
    """Does the same for a sample's given transcript, under `check_transcripts`."""
    max_word_error: float = Field(default=0.25, ge=0)
    """Where that transcript is aligned, this share of its words may be wrong."""

    def least_fit(self, *, is_studio: bool) -> float:
        return self.min_studio_fit if is_studio else self.min_fit
