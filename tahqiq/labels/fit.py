"""What a reading says: how it ranks among a clip's candidates, and whether it fits at all."""

import math

from tahqiq.labels.evidence import Reading

_END_WEIGHT = 0.5
_PACE_WEIGHT = 0.2
_EVEN_ODDS = -2.5

_LACKING, _MAYBE_LACKING = 12.0, 7.0
_GAIN_PER_DEVIATION = 3.0
_FIRST_WORD_HANDICAP = 4.0
"""The model often misses a first word that was said, having nothing before it to go on."""

_SEQUEL = 6.0
_UNLIKELY_END = -3.0


def score(reading: Reading) -> float:
    """Comparable between the candidates of one clip, whatever their lengths."""
    return reading.formula_gain + reading.gain + reading.end


def fit(reading: Reading, pace_log_likelihood: float) -> float:
    """Comparable between clips. Above 0, the words were more likely said than not.

    The noise in a sum grows as the root of its length, so a short ayah has more room than a long.
    """
    if not reading.tokens:
        return reading.end - _EVEN_ODDS
    sound = (reading.gain + _END_WEIGHT * reading.end) / math.sqrt(reading.tokens)
    return sound + _PACE_WEIGHT * pace_log_likelihood - _EVEN_ODDS


def lacks_words(reading: Reading, deviation: float) -> bool:
    """Whether the first or last words were not heard, in a clip that is short for its text.

    `deviation` is that of the clip's length. The shorter it is, the less else is needed.
    """
    return _unheard(reading) - _GAIN_PER_DEVIATION * deviation > _LACKING


def may_lack_words(reading: Reading) -> bool:
    return _unheard(reading) > _MAYBE_LACKING


def goes_on(reading: Reading, deviation: float) -> bool:
    """Whether the speech seems not to end, in a clip that is long for its text.

    Unless the words that follow in the text were heard too, it must be very long.
    """
    least_deviation = 0.5 if reading.sequel_gain > _SEQUEL else 4
    return reading.end < _UNLIKELY_END and deviation > least_deviation


def _unheard(reading: Reading) -> float:
    return max(reading.head_gain - _FIRST_WORD_HANDICAP, reading.tail_gain)
