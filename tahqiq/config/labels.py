"""Configures the rules by which clips are judged."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tahqiq.config.section import AnyCase, Section


class ClipsConfig(Section):
    min_duration: float = Field(default=0.5, ge=0)
    """A clip of fewer seconds than this is rejected."""
    max_duration: float = Field(default=40, gt=0)
    """A clip of more seconds than this is cut at its pauses, or rejected if it cannot be."""
    keep_sample_rate: bool = False
    """If true, a cut keeps its recording's rate, as speech synthesis needs. Otherwise it has at
    most 24 kHz."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_duration > self.max_duration:
            raise ValueError("min_duration is above max_duration")
        return self


class TextConfig(Section):
    script: Annotated[Literal["uthmani", "imlai", "spoken", "diacritized", "phonemes"], AnyCase] = (
        "uthmani"
    )
    """A recitation's `text` has the letters of the Quran's print, or with `imlai` the everyday
    spelling. [The other forms](text.md) name disjoined letters, keep the diacritics, or give the
    sounds."""

    @property
    def is_everyday(self) -> bool:
        return self.script in ("imlai", "spoken")


class LabelsConfig(Section):
    """Holds the thresholds. Changing one judges again and listens to nothing."""

    min_confidence: float = Field(default=0.7, ge=0, le=1)
    """A recitation that is less likely than this to be exactly its text is cut back to its sure
    words, or rejected as `unsure`."""
    min_fit: float = Field(default=0.3, le=1)
    """A crowd clip that fits worse than this is rejected as `unsure`, whatever its confidence. In
    other speech, a word that fits worse is wrong."""
    min_studio_fit: float = Field(default=0.2, le=1)
    """A studio clip that fits worse than this is rejected as `unsure` too."""
    sure_fit: float = Field(default=0.5, ge=0, le=1)
    """Any clip that fits worse than this is flagged `label_unsure`."""
    second_opinion: bool = False
    """If true, `listen.model` transcribes each unsure clip, and clears the flag if the transcript
    agrees with the label."""
    max_distance: float = Field(default=0.35, ge=0)
    """That transcript agrees if it is at most this many edits per letter from the label."""
    max_transcript_distance: float = Field(default=0.5, ge=0)
    """Under `check_transcripts` with no aligner, a given text is rejected if it is more than this
    many edits per letter from what was heard."""
    max_word_error: float = Field(default=0.25, ge=0)
    """A given text that an aligner checks is rejected if more than this share of its words, or of
    any 20 in a row, is wrong."""

    def least_fit(self, *, is_studio: bool) -> float:
        return self.min_studio_fit if is_studio else self.min_fit
