"""Choosing the studio clips that are worth listening to."""

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import groupby
from typing import NamedTuple

from tahqiq.core.clips import Clip
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.options import Ranking
from tahqiq.labels.sequence import runs
from tahqiq.quran.text import ayah_at

_ODD_LENGTH = 3.0
"""In standard deviations of the reciter's pace."""

_RUN = 3
"""A shifted run is looked for in stretches of this many files. A longer one holds several."""

_BUDGET = 0.17
"""The share of the audio, first ayat aside, up to which sentinels are added."""

_LONGEST_COUNTED = 30.0
"""In seconds, so that a few very long ayat do not swell the budget."""

_STRONG, _FAINT = 3.0, 0.01
"""How many times likelier the files' lengths are if they are shifted than if they are not."""

_CERTAIN = 100.0
"""Log-odds are capped here, so that the odds fit in a float."""


class _Stretch(NamedTuple):
    clips: Sequence[Clip]
    odds: float


def suspects(clips: Sequence[Clip], ranking: Ranking) -> list[Clip]:
    """First ayat, clips of an odd length, and sentinels that would give a shifted run away."""
    if not ranking.pace.is_known:
        return list(clips)
    clips = _in_order(clips)
    stretches = _suspect_stretches(clips, ranking)
    selection = _Selection(clips, stretches)
    for clip in clips:
        if clip.claim.aya == 1 or _is_odd(clip, ranking):
            selection.add_one_of([clip], at_any_cost=True)
    for stretch in stretches:
        if stretch.odds >= _STRONG:
            selection.add_one_of(stretch.clips, at_any_cost=True)
    suras = [list(own) for _, own in groupby(clips, lambda clip: clip.claim.sura)]
    for own in sorted(suras, key=len, reverse=True):
        # In a set of short surahs, the budget may leave some with their first ayah alone.
        if later := [clip for clip in own if clip.claim.aya != 1]:
            selection.add_one_of(later, at_any_cost=len(later) == len(own))
    for stretch in stretches:
        selection.add_one_of(stretch.clips)
    return list(selection.chosen.values())


class _Selection:
    def __init__(self, clips: Sequence[Clip], stretches: Sequence[_Stretch]) -> None:
        self.chosen: dict[str, Clip] = {}
        self._left = _BUDGET * sum(min(_cost(clip), _LONGEST_COUNTED) for clip in clips)
        self._worth: dict[str, float] = defaultdict(lambda: _FAINT)
        for stretch in stretches:
            for clip in stretch.clips:
                self._worth[clip.id] += math.sqrt(min(stretch.odds, _STRONG))

    def add_one_of(self, clips: Sequence[Clip], *, at_any_cost: bool = False) -> None:
        """The one that tests the most suspicions for its length, unless one is chosen already."""
        if any(clip.id in self.chosen for clip in clips):
            return
        best = max(clips, key=lambda clip: self._worth[clip.id] / clip.seconds)
        if at_any_cost or _cost(best) <= self._left:
            self.chosen[best.id] = best
            self._left -= _cost(best)


def _cost(clip: Clip) -> float:
    """In seconds. First ayat are heard in any case, for their formulas."""
    return 0.0 if clip.claim.aya == 1 else clip.seconds


def around(mismatches: Container[str], clips: Sequence[Clip], reach: int) -> list[Clip]:
    """The clips within `reach` files of those with the given ids, in the next surah too."""
    in_order = _in_order(clips)
    near = {
        other.id: other
        for index, clip in enumerate(in_order)
        if clip.id in mismatches
        for other in in_order[max(0, index - reach) : index + reach + 1]
    }
    return list(near.values())


def _in_order(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for run in runs(clips) for clip in run]


def _is_odd(clip: Clip, ranking: Ranking) -> bool:
    claim = ranking.claim(clip)
    return claim is None or abs(ranking.pace.length(clip, claim).deviation) > _ODD_LENGTH


def _suspect_stretches(clips: Sequence[Clip], ranking: Ranking) -> list[_Stretch]:
    """The likeliest to be shifted come first."""
    rows = (run[at : at + _RUN] for run in runs(clips) for at in range(len(run) - _RUN + 1))
    stretches = (_Stretch(row, _odds_of_shift(row, ranking)) for row in rows)
    return sorted((each for each in stretches if each.odds > _FAINT), key=lambda each: -each.odds)


def _odds_of_shift(stretch: Sequence[Clip], ranking: Ranking) -> float:
    log_odds = [0.0, 0.0]  # of each file holding the ayah before, and the one after
    for clip in stretch:
        claim = ranking.claim(clip)
        if claim is None:
            return 0.0
        own = ranking.pace.length(clip, claim).log_likelihood
        for side, position in enumerate((claim.positions.start - 1, claim.positions.stop)):
            ayah = ayah_at(position, ranking.numbering)
            other = ranking.pace.length(clip, Candidate(ayah)).log_likelihood if ayah else -math.inf
            log_odds[side] += other - own
    return sum(math.exp(min(each, _CERTAIN)) for each in log_odds)
