"""What a reading says: how it ranks among a clip's candidates, and whether it fits at all."""

import math

from tahqiq.core.evidence import Reading
from tahqiq.labels.pace import Length

_END_WEIGHT = 0.5
_PACE_WEIGHT = 0.2
_EVEN_ODDS = -2.5


def score(reading: Reading) -> float:
    """Comparable between the candidates of one clip, whatever their lengths."""
    return reading.formula_gain + reading.gain + reading.end


def fit(reading: Reading, length: Length) -> float:
    """Comparable between clips. Above 0, the words were more likely said than not.

    The noise in a sum grows as the root of its length, so a short ayah has more room than a long.
    """
    if not reading.tokens:
        return reading.end - _EVEN_ODDS
    sound = (reading.gain + _END_WEIGHT * reading.end) / math.sqrt(reading.tokens)
    return sound + _PACE_WEIGHT * length.log_likelihood - _EVEN_ODDS
