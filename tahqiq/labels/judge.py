"""Deciding from stored evidence what each recitation holds. No model is needed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Numbering
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.options import Contest, Option, Ranking
from tahqiq.labels.pace import Pace
from tahqiq.labels.sequence import best_sequence, runs
from tahqiq.labels.verdict import Finding, Standard, Verdict

_UNDERSTOOD_FIT = 3.3
"""For a reciter whose usual fit is lower than this, the floor is lower by as much."""

_SPREAD_LOG_ODDS = 3.0
"""By how much two files together must suit an ayah's length better than one of them does."""


class _Choice(NamedTuple):
    contest: Contest
    best: Option | None


class _Neighbour(NamedTuple):
    clip: Clip
    verdict: Verdict


def judge(
    clips: Sequence[Clip], numbering: Numbering, rules: LabelsConfig, *, is_studio: bool
) -> dict[str, Verdict]:
    """By the clip's id. A reciter's clips are evidence for one another; a crowd's stand alone."""
    ranking = Ranking(numbering, rules, clips if is_studio else ())
    chosen = []
    for run in runs(clips) if is_studio else ([clip] for clip in clips):
        contests = list(map(ranking.contest, run))
        chosen.append(list(map(_Choice, contests, best_sequence(contests, rules.sequence_margin))))
    floor = rules.min_fit
    if is_studio:
        floor = rules.min_studio_fit - _lenience((c for run in chosen for c in run), ranking.pace)
    standard = Standard(rules, floor)
    return dict(pair for run in chosen for pair in _judge_run(run, standard, ranking.pace))


def _lenience(choices: Iterable[_Choice], pace: Pace) -> float:
    """If the files' lengths follow their labels, poor fits all round are the model's doing.

    Each surah counts once, so one that is all wrong earns nothing.
    """
    by_sura = defaultdict(list)
    for contest, best in choices:
        if best and best.reading:
            by_sura[contest.clip.claim.sura].append(best.fit)
    if not (by_sura and pace.is_steady):
        return 0.0
    return max(0.0, _UNDERSTOOD_FIT - median(map(median, by_sura.values())))


def _judge_run(
    run: Sequence[_Choice], standard: Standard, pace: Pace
) -> Iterator[tuple[str, Verdict]]:
    alone = [_Neighbour(contest.clip, standard.verdict(contest, best)) for contest, best in run]
    for index, (clip, verdict) in enumerate(alone):
        beside = [*alone[max(0, index - 1) : index], *alone[index + 1 : index + 2]]
        if any(_is_spread(clip, verdict, other, pace) for other in beside):
            yield clip.id, replace(verdict, finding=Finding.LACKS_WORDS)
        elif any(_is_shifted_with(verdict, other.verdict) for other in beside):
            yield clip.id, verdict
        else:
            yield clip.id, _with_benefit_of_doubt(verdict, run[index].contest, standard)


def _is_spread(clip: Clip, verdict: Verdict, other: _Neighbour, pace: Pace) -> bool:
    """Whether the clip would be kept, though the file beside it has a part of its ayah."""
    best, theirs = verdict.best, other.verdict
    if not (best and verdict.is_kept) or theirs.is_kept or theirs.finding == Finding.FORMULA_ONLY:
        return False
    has_a_part = theirs.finding == Finding.LACKS_WORDS and theirs.is_as_claimed
    if has_a_part and theirs.best and theirs.best.passage == best.passage:
        return True
    alone, together = pace.length(clip, best), pace.length(clip, best, added=other.clip.seconds)
    return together.log_likelihood - alone.log_likelihood > _SPREAD_LOG_ODDS


def _is_shifted_with(verdict: Verdict, other: Verdict) -> bool:
    """Whether a repair that is unsure in itself is the next step of one that is sure."""
    if (verdict.finding, other.finding) != (Finding.UNSURE, Finding.FITS):
        return False
    if verdict.is_as_claimed or other.is_as_claimed or not (verdict.best and other.best):
        return False
    return other.best.leads_to(verdict.best) or verdict.best.leads_to(other.best)


def _with_benefit_of_doubt(verdict: Verdict, contest: Contest, standard: Standard) -> Verdict:
    """A claim is replaced only by what surely fits. Short of that, it may stay with a flag."""
    if verdict.is_as_claimed:
        stands_by_its_neighbours = verdict.finding == Finding.FITS and contest.rivals
        return replace(verdict, finding=Finding.UNSURE) if stands_by_its_neighbours else verdict
    if not verdict.best or verdict.finding == Finding.FORMULA_ONLY:
        return verdict
    own = contest.claimed
    second = standard.verdict(contest, own) if own and own.reading and contest.rivals <= 1 else None
    if verdict.finding == Finding.FITS and not _fits_in_two_suras(verdict.best, second):
        return verdict
    if second and second.is_kept:
        return replace(second, finding=Finding.UNSURE)
    return replace(verdict, finding=Finding.NOTHING_FITS) if verdict.is_kept else verdict


def _fits_in_two_suras(best: Candidate, second: Verdict | None) -> bool:
    """No candidate spans two surahs, so a clip that fits an ayah of each may hold both."""
    if not (second and second.best and second.finding == Finding.FITS):
        return False
    return second.best.sura != best.sura
