"""What a reading says: how it ranks among a clip's candidates, and whether it fits at all."""

import math

from tahqiq.labels.evidence import Reading
from tahqiq.labels.weighing import TOKEN_COST

_PRIOR_WEIGHT = 0.5
_USUAL_PRIOR_COST = 4.5
_PACE_WEIGHT = 0.3


def score(reading: Reading) -> float:
    """Comparable between the candidates of one clip, whatever their lengths."""
    gain = reading.log_probability + TOKEN_COST * reading.tokens
    return reading.formula_gain + gain + reading.end


def fit(reading: Reading, pace_log_likelihood: float) -> float:
    """Comparable between clips. Above 0, the words were more likely said than not.

    Words that the model expects anyway count for less, and rare ones for more. The noise in a sum
    grows as the root of its length, so a short ayah is given more room than a long one.
    """
    total = reading.log_probability + TOKEN_COST * reading.tokens + reading.end
    if reading.prior is not None:
        total -= _PRIOR_WEIGHT * (reading.prior + _USUAL_PRIOR_COST * reading.tokens)
    return total / math.sqrt(max(1, reading.tokens)) + _PACE_WEIGHT * pace_log_likelihood


def lacks_words(reading: Reading, deviation: float) -> bool:
    """Whether the first or last words were not heard, in a clip that is short for its text."""
    return max(reading.head_gain, reading.tail_gain) - 3 * deviation > 14 and deviation < -1


def goes_on(reading: Reading, deviation: float) -> bool:
    """Whether the words that follow were heard too, in a clip that is long for its text."""
    return reading.sequel_gain > 6 and reading.end < -3 and deviation > 0.5
