"""Choosing the studio clips that are worth listening to."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from tahqiq.clips import Clip
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.options import Ranking
from tahqiq.labels.sequence import runs
from tahqiq.quran.text import ayah_at

_ODD_LENGTH = 3.0
"""In standard deviations of the reciter's pace."""

_RUN = 3
"""A shifted run is looked for in stretches of this many files. A longer one holds several."""

_BUDGET = 0.17
"""The share of the audio, first ayat aside, up to which faint suspicions are followed too."""

_LONGEST_COUNTED = 30.0
"""In seconds, so that a few very long ayat do not swell the budget."""

_STRONG, _FAINT = 3.0, 0.01
"""How many times likelier the files' lengths are if they are shifted than if they are not."""

_CERTAIN = 100.0


def suspects(clips: Sequence[Clip], ranking: Ranking) -> list[Clip]:
    """First ayat, clips of an odd length, and sentinels that would give a shifted run away."""
    if not ranking.pace.is_known:
        return list(clips)
    clips = _in_order(clips)
    chosen = {clip.id: clip for clip in clips if clip.claim.aya == 1 or _is_odd(clip, ranking)}
    stretches = [
        (stretch, odds)
        for run in runs(clips)
        for stretch in _stretches(run)
        if (odds := _odds_of_shift(stretch, ranking)) > _FAINT
    ]
    stretches.sort(key=lambda each: -each[1])
    worth: dict[str, float] = defaultdict(float)
    for stretch, odds in stretches:
        for clip in stretch:
            worth[clip.id] += math.sqrt(min(odds, _STRONG))

    def choose_one(among: Sequence[Clip], most: float = math.inf) -> float:
        """Unless one is chosen already, or it lasts over `most`. Returns the seconds added."""
        best = max(among, key=lambda clip: (worth[clip.id] + _FAINT) / clip.seconds)
        if best.seconds > most or any(clip.id in chosen for clip in among):
            return 0.0
        chosen[best.id] = best
        return best.seconds

    later = [clip for clip in clips if clip.claim.aya != 1]
    left = _BUDGET * sum(min(clip.seconds, _LONGEST_COUNTED) for clip in later)
    left -= sum(clip.seconds for clip in later if clip.id in chosen)
    left -= sum(choose_one(stretch) for stretch, odds in stretches if odds >= _STRONG)
    left -= sum(choose_one(list(own)) for _, own in groupby(later, lambda clip: clip.claim.sura))
    for stretch, _ in stretches:
        left -= choose_one(stretch, most=left)
    return list(chosen.values())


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


def _stretches(run: Sequence[Clip]) -> Iterator[Sequence[Clip]]:
    return (run[start : start + _RUN] for start in range(len(run) - _RUN + 1))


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
