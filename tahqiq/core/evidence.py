"""Records what was heard in a clip, so that judging never needs the model again."""

from dataclasses import dataclass
from enum import StrEnum


class Check(StrEnum):
    """Names the kind of evidence by which a clip's label is judged."""

    SCORES = "scores"
    TRANSCRIPT = "transcript"


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    """Says how well each formula fits the start of a clip, as a log-probability per token.

    Where the first words rule out the isti'adha and the basmala, the scores are of those words
    alone, and `basmala_after_istiadha` is 0.
    """

    istiadha: float
    basmala: float
    basmala_after_istiadha: float
    closing: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """Says how well one candidate fits the whole clip, in natural logarithms.

    The gain of some words is how much likelier the sound makes them than the model finds them
    anyway, less a toll for each token. So words that were said gain, and others lose.
    """

    sura: int | None = None
    """It is None for formulas with no ayah after them."""
    aya: int | None = None
    aya_end: int | None = None
    has_istiadha: bool = False
    has_basmala: bool = False
    formula_gain: float = 0.0
    gain: float
    """Counts only the words after the formulas."""
    tokens: int
    end: float
    """Gives the log-probability that the speech ends with the last word."""
    head_gain: float = 0.0
    """Gives the most that leaving out the first words would gain."""
    tail_gain: float = 0.0
    """Gives the most that ending before the last word would gain."""
    sequel_gain: float = 0.0
    """Gives the most that the words which follow in the text would gain."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    model: str
    """Gives the listener's identity: model, revision, device and precision."""
    check: Check | None = None
    """It is None if the clip was not heard in order to check its label."""
    transcript: str | None = None
    opening: Opening | None = None
    opening_transcript: str | None = None
    """Stands in for `opening`, from a listener that gives no scores."""
    vote: str | None = None
    """Names the numbering that the clip speaks for, if it took part in the vote."""
    numbering: str | None = None
    """Names the numbering in which the label was checked."""
    readings: tuple[Reading, ...] = ()
