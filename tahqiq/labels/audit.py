"""Choosing the studio clips that are worth listening to."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from tahqiq.clips import Clip, Riwaya
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.judge import Judge, Verdict, runs
from tahqiq.quran.text import ayah_at

_ODD_LENGTH = 3.0
"""In standard deviations of the reciter's pace."""

_RUN = 3
"""A shifted run is looked for in stretches of this many files. A longer one holds several."""

_BUDGET = 0.17
"""The share of the audio, first ayat aside, up to which faint suspicions are followed too."""

_STRONG, _FAINT = 3.0, 0.01
"""How many times likelier the files' lengths are if they are shifted than if they are not."""

_WIDENING = 2


def suspects(clips: Sequence[Clip], judge: Judge, numbering: Riwaya) -> list[Clip]:
    """First ayat, clips of an odd length, and sentinels that would give a shifted run away."""
    if not judge.pace.is_known:
        return list(clips)
    clips = _in_order(clips)
    chosen = {clip.id: clip for clip in clips if clip.claim.aya == 1 or _is_odd(clip, judge)}
    stretches = [
        (stretch, odds)
        for run in runs(clips)
        for stretch in _stretches(run)
        if (odds := _odds_of_shift(stretch, judge, numbering)) > _FAINT
    ]
    stretches.sort(key=lambda each: -each[1])
    worth: dict[str, float] = defaultdict(float)
    for stretch, odds in stretches:
        for clip in stretch:
            worth[clip.id] += math.sqrt(min(odds, _STRONG))

    def choose_one(among: Sequence[Clip]) -> float:
        """Returns the seconds that it adds."""
        if any(clip.id in chosen for clip in among):
            return 0.0
        best = max(among, key=lambda clip: (worth[clip.id] + _FAINT) / clip.seconds)
        chosen[best.id] = best
        return best.seconds

    later = [clip for clip in clips if clip.claim.aya != 1]
    by_sura = defaultdict(list)
    for clip in later:
        by_sura[clip.claim.sura].append(clip)
    left = sum(clip.seconds * (_BUDGET - (clip.id in chosen)) for clip in later)
    left -= sum(choose_one(stretch) for stretch, odds in stretches if odds >= _STRONG)
    left -= sum(map(choose_one, by_sura.values()))
    for stretch, _ in stretches:
        if left <= 0:
            break
        left -= choose_one(stretch)
    return list(chosen.values())


def around_mismatches(
    clips: Sequence[Clip], verdicts: Mapping[str, Verdict], asked: Container[str]
) -> list[Clip]:
    """The clips not yet `asked` about near one that does not hold what it claims."""
    in_order = _in_order(clips)
    near = {}
    for index, clip in enumerate(in_order):
        verdict = verdicts[clip.id]
        if not (verdict.is_kept and verdict.is_as_claimed):
            for other in in_order[max(0, index - _WIDENING) : index + _WIDENING + 1]:
                if other.id not in asked:
                    near[other.id] = other
    return list(near.values())


def _in_order(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for run in runs(clips) for clip in run]


def _is_odd(clip: Clip, judge: Judge) -> bool:
    claim = judge.claim(clip)
    return claim is None or abs(judge.pace.deviation(clip, claim)) > _ODD_LENGTH


def _stretches(run: Sequence[Clip]) -> Iterator[Sequence[Clip]]:
    return (run[start : start + _RUN] for start in range(len(run) - _RUN + 1))


def _odds_of_shift(stretch: Sequence[Clip], judge: Judge, numbering: Riwaya) -> float:
    earlier = later = 0.0
    for clip in stretch:
        claim = judge.claim(clip)
        if claim is None:
            return 0.0
        own = judge.pace.log_likelihood(clip, claim)
        before, after = (
            judge.pace.log_likelihood(clip, Candidate(ayah)) - own if ayah else -math.inf
            for position in (claim.positions.start - 1, claim.positions.stop)
            for ayah in [ayah_at(position, numbering)]
        )
        earlier, later = earlier + before, later + after
    return math.exp(earlier) + math.exp(later)
