"""Whether a clip starts and ends where a candidate does.

The model guesses words that were cut off, and passes over speech that it was not asked about. So
a good fit does not show this, and the sound counts only together with the clip's length. The
weights are rounded from a logistic fit on cut and joined clips, in the units of a gain.
"""

from tahqiq.core.evidence import Reading
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.pace import Length

_LACKS, _MAY_LACK = 7.5, 3.5
_SHORTFALL_PER_EXCESS, _SHORTFALL_PER_DEVIATION = 9.0, 1.5
_FIRST_WORD_HANDICAP = 8.0
"""The model often misses a first word that was said, having nothing before it to go on."""

_GOES_ON, _MAY_GO_ON = 12.0, 10.0
_OVERRUN_PER_EXCESS, _OVERRUN_PER_SEQUEL = 10.5, 0.5
_DOUBTFUL_END, _UNLIKELY_END = -2.0, -3.0
_HEARD_SEQUEL = 6.0
_LONG, _VERY_LONG = 0.5, 4.0
"""In standard deviations."""


def lacks_words(candidate: Candidate, reading: Reading, length: Length) -> bool:
    """Whether the first or last words were not heard, in a clip that is short for its text."""
    return len(candidate.positions) > 1 and _shortfall(reading, length) > _LACKS


def goes_on(reading: Reading, length: Length) -> bool:
    """Whether the speech seems not to end, in a clip that is long for its text.

    Length alone is never enough, as people pause and leave the recorder running.
    """
    if reading.sequel_gain > _HEARD_SEQUEL and length.deviation > _LONG:
        return reading.end < _DOUBTFUL_END
    is_far_over = length.deviation > _VERY_LONG or _overrun(reading, length) > _GOES_ON
    return is_far_over and reading.end < _UNLIKELY_END


def are_doubtful(candidate: Candidate, reading: Reading, length: Length) -> bool:
    may_lack = len(candidate.positions) > 1 and _shortfall(reading, length) > _MAY_LACK
    return may_lack or _overrun(reading, length) > _MAY_GO_ON


def _shortfall(reading: Reading, length: Length) -> float:
    unheard = max(reading.head_gain - _FIRST_WORD_HANDICAP, reading.tail_gain)
    longer = _SHORTFALL_PER_EXCESS * length.excess + _SHORTFALL_PER_DEVIATION * length.deviation
    return unheard - longer


def _overrun(reading: Reading, length: Length) -> float:
    sequel = _OVERRUN_PER_SEQUEL * max(0.0, reading.sequel_gain)
    return sequel - reading.end + _OVERRUN_PER_EXCESS * length.excess
