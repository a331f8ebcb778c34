"""Records what was heard in a clip, so that judging never needs the model again."""

from dataclasses import dataclass
from enum import StrEnum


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Rival:
    """Is another account of a clip than the likeliest, which may yet be the more probable."""

    spans: tuple[Span, ...]
    cost: float
    """It is less likely by this many nats."""
    fit: float
    """It is the fit of its words if they had to bear the cost of every frame."""
    is_claim: bool = False
    gain: float = 0.0
    """Its ayat are likelier than no words at all by this many nats."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    aligner: str | None = None
    """This names the acoustic model, as `model` does the listener."""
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
    rivals: tuple[Rival, ...] = ()
    """Where that is not the claim, these are the likeliest accounts that hold whole ayat."""
    unspelled: tuple[int, ...] = ()
    """These words of a given text, such as symbols, have no spelling in the aligner's letters."""
    unclear: tuple[int, ...] = ()
    """These words lie in a passage that fits as well as the aligner's own doubt lets it."""
    spoken: tuple[str, ...] = ()
    """If a given text has numbers or abbreviations, this holds each of its words as it was said."""
