"""Records what was heard in a clip, so that judging never needs the model again."""

from dataclasses import dataclass
from enum import StrEnum

from tahqiq.core.items import Stretch


class Check(StrEnum):
    """Names the kind of evidence by which a clip's label is judged."""

    TRANSCRIPT = "transcript"
    ALIGNMENT = "alignment"


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """A stretch of a recording holds one word, or speech that is not the text's."""

    position: int | None
    """It is the word's place in the text, or None for other speech."""
    start: float
    end: float
    score: float
    """It says how well the sound bears the word out, from 0 to 1."""
    confidence: float | None = None
    """It is the chance that the sound is just that word. Only recitation has one."""
    heard: str | None = None
    """Where that is in doubt, or for other speech, these are the phonemes that were heard."""

    def as_other_speech(self) -> "Span":
        return Span(position=None, start=self.start, end=self.end, score=0.0, heard=self.heard)


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    aligner: str | None = None
    """This names the acoustic model, as `model` does the listener."""
    large_aligner: str | None = None
    """This names the large model, if it heard a part again."""
    model: str | None = None
    """Gives the listener's identity: model, revision, device and precision."""
    check: Check | None = None
    """It is None if the clip was not heard in order to check its label."""
    transcript: str | None = None
    vote: str | None = None
    """Names the numbering that the clip speaks for, if it took part in the vote."""
    numbering: str | None = None
    """Names the numbering in which the label was checked."""
    spans: tuple[Span, ...] = ()
    """This is the likeliest account of the clip. What lies between two spans is a pause."""
    claim_fit: float | None = None
    """Where that is not the claim, the claim's words would have this fit."""
    stretches: tuple[Stretch, ...] = ()
    """If a seam beside it was mended, the spans are timed on these stretches, laid end to end."""
    voice: bytes | None = None
    """It is the print of the voice that says its words."""
    unspelled: tuple[int, ...] = ()
    """These words of a given text, such as symbols, have no spelling in the aligner's letters."""
    unclear: tuple[int, ...] = ()
    """These words lie in a passage that fits as well as the aligner's own doubt lets it."""
    spoken: tuple[str, ...] = ()
    """If a given text has numbers or abbreviations, this holds each of its words as it was said."""
