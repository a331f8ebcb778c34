"""A reciter's pace, and whether a clip is as long as a text would take at it."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from tahqiq.core.clips import Clip
from tahqiq.labels.candidates import Candidate
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.text import Passage
from tahqiq.quran.timing import beats

_ANYONES_RATE, _ANYONES_SPREAD = math.log(0.25), 0.45
"""The logarithm of seconds per beat, and its spread, when nothing is known of the voice."""

_FEWEST_CLIPS = 5
_LEAST_SPREAD = 0.11
_STEADY_SPREAD = 0.25
_SPREAD_PER_DEVIATION = 1.4826
_WEIGHT_OF_OTHER_SURAS = 8
"""In clips. A surah is often recorded in one sitting, at a pace of its own."""

_ISTIADHA_BEATS = 22.0


class Length(NamedTuple):
    """How much longer a clip is than a text would take. Below 0, it is shorter."""

    excess: float
    """The logarithm of the ratio."""
    deviation: float
    """The same in standard deviations, which are small for a reciter with a steady pace."""

    @property
    def log_likelihood(self) -> float:
        """Normal for a short clip, and Student's t for a long one.

        Reciters pause, repeat a phrase and draw out a last ayah, but seldom hurry.
        """
        square = self.deviation**2
        return -square / 2 if self.deviation < 0 else -3 * math.log1p(square / 5)


AS_EXPECTED = Length(0.0, 0.0)


class Pace:
    """Rests on medians, so a minority of wrong claims does not move it."""

    def __init__(self, claims: Iterable[tuple[Clip, Candidate]] = ()) -> None:
        by_sura = defaultdict(list)
        for clip, claim in claims:
            by_sura[clip.claim.sura].append(_rate(clip.seconds, claim))
        rates = [rate for own in by_sura.values() for rate in own]
        self.is_known = len(rates) >= _FEWEST_CLIPS
        self._usual, self._spread = median([_ANYONES_RATE, *rates]), _ANYONES_SPREAD
        self._of_sura: dict[int | None, float] = {}
        if self.is_known:
            for sura, own in by_sura.items():
                trust = len(own) / (len(own) + _WEIGHT_OF_OTHER_SURAS)
                self._of_sura[sura] = self._usual + trust * (median(own) - self._usual)
            errors = (abs(rate - self._of_sura[s]) for s, own in by_sura.items() for rate in own)
            self._spread = max(_LEAST_SPREAD, _SPREAD_PER_DEVIATION * median(errors))

    @property
    def is_steady(self) -> bool:
        """Whether the clips' lengths follow their claims, as they would not with wrong ones."""
        return self._spread <= _STEADY_SPREAD

    def length(self, clip: Clip, candidate: Candidate, added: float = 0.0) -> Length:
        """`added` seconds count as a part of the clip."""
        usual = self._of_sura.get(clip.claim.sura, self._usual)
        excess = _rate(clip.seconds + added, candidate) - usual
        return Length(excess, excess / self._spread)


def _rate(seconds: float, candidate: Candidate) -> float:
    total = sum(map(beats, _breaths(candidate)))
    total += _ISTIADHA_BEATS * candidate.formulas.has_istiadha
    return math.log(seconds / total)


def _breaths(candidate: Candidate) -> list[range]:
    """The stretches that end in a stop."""
    opening = [BASMALA] * candidate.formulas.has_basmala
    whole = candidate.passage
    if not whole or candidate.part:
        return [*opening, candidate.positions]
    numbers = range(whole.aya, whole.aya_end + 1)
    return opening + [Passage(whole.numbering, whole.sura, aya, aya).positions for aya in numbers]
