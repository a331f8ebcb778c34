"""Deciding from stored evidence what each recitation holds. No model is needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from statistics import median

from tahqiq.clips import Clip, Riwaya
from tahqiq.config.labels import LabelsConfig
from tahqiq.labels import fit, transcripts
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.evidence import Evidence, Reading
from tahqiq.labels.options import Option, Ranking, runs
from tahqiq.quran.formulas import CLOSING
from tahqiq.quran.spelling import folded

_UNDERSTOOD_FIT = 3.3
"""For a reciter whose usual fit is lower than this, the floor is lower by as much."""

_ROOM_FOR_LETTERS = 1.5
"""The names of disjoined letters are drawn out for seconds, as nothing in a model's training is."""


class Finding(Enum):
    UNHEARD = auto()
    FITS = auto()
    UNSURE = auto()
    NOTHING_FITS = auto()
    FORMULA_ONLY = auto()
    LACKS_WORDS = auto()
    GOES_ON = auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    finding: Finding
    claim: Candidate | None
    best: Candidate | None
    grounds: str = ""

    @property
    def is_kept(self) -> bool:
        return self.finding in (Finding.UNHEARD, Finding.FITS, Finding.UNSURE)

    @property
    def is_as_claimed(self) -> bool:
        return bool(self.claim and self.best and self.claim.passage == self.best.passage)

    @property
    def confirms_claim(self) -> bool:
        return self.is_kept and self.is_as_claimed


def judge(
    clips: Sequence[Clip], numbering: Riwaya, rules: LabelsConfig, *, is_studio: bool
) -> dict[str, Verdict]:
    """By the clip's id. A reciter's clips are evidence for one another; a crowd's stand alone."""
    ranking = Ranking(numbering, rules, clips if is_studio else ())
    groups = list(runs(clips)) if is_studio else [[clip] for clip in clips]
    chosen = [list(zip(run, ranking.best_sequence(run), strict=True)) for run in groups]
    standard = _Standard(ranking, rules.min_fit)
    if is_studio:
        standard = standard.lenient([choice for run in chosen for choice in run])
    verdicts = {}
    for run in chosen:
        alone = [standard.verdict(clip, best) for clip, best in run]
        for index, (clip, _) in enumerate(run):
            beside = [*alone[max(0, index - 1) : index], *alone[index + 1 : index + 2]]
            verdicts[clip.id] = standard.reconsidered(clip, alone[index], beside)
    return verdicts


@dataclass(frozen=True)
class _Standard:
    ranking: Ranking
    floor: float
    """The fit under which a clip is rejected."""

    def lenient(self, choices: Sequence[tuple[Clip, Option | None]]) -> "_Standard":
        """With the floor for a studio reciter.

        If the files' lengths follow their labels, most labels are right, and poor fits all round
        are the model's doing. Each surah counts once, so one that is all wrong lowers nothing.
        """
        floor = self.ranking.rules.min_studio_fit
        by_sura = defaultdict(list)
        for clip, best in choices:
            if best and best.reading:
                by_sura[clip.claim.sura].append(self._fit(clip, best.candidate, best.reading))
        if by_sura and self.ranking.pace.is_steady:
            floor -= max(0, _UNDERSTOOD_FIT - median(map(median, by_sura.values())))
        return replace(self, floor=floor)

    def verdict(self, clip: Clip, best: Option | None) -> Verdict:
        evidence, claim = clip.evidence, self.ranking.claim(clip)
        if not (evidence and evidence.check):
            return Verdict(Finding.UNHEARD, claim, claim)
        if best is None:
            finding, grounds = Finding.NOTHING_FITS, "it is too short for any of them"
        elif best.reading:
            finding = self._finding(clip, best.candidate, best.reading)
            grounds = self._grounds(clip, best, best.reading)
        else:
            is_near = -best.score <= self.ranking.rules.max_distance
            finding = Finding.FITS if is_near else Finding.NOTHING_FITS
            grounds = f"its transcript is {-best.score:.2f} edits a letter from {best.candidate}"
        if best and not best.candidate.passage:
            finding = Finding.FORMULA_ONLY if finding == Finding.FITS else Finding.NOTHING_FITS
        if finding != Finding.FITS and self._opens_with_closing(evidence):
            finding = Finding.FORMULA_ONLY
        return Verdict(finding, claim, best.candidate if best else None, grounds)

    def reconsidered(self, clip: Clip, verdict: Verdict, beside: Sequence[Verdict]) -> Verdict:
        """A claim is replaced only by what surely fits, or by the next step of a shifted run."""
        best = verdict.best
        if verdict.finding == Finding.FITS and verdict.is_as_claimed and self._rivals(clip):
            return replace(verdict, finding=Finding.UNSURE)  # it stands by its neighbours alone
        if verdict.is_as_claimed or not best:
            return verdict
        if verdict.is_kept and any(_holds_part_of(best, other) for other in beside):
            return replace(verdict, finding=Finding.LACKS_WORDS)
        if verdict.finding == Finding.UNSURE and any(_is_shifted_with(best, v) for v in beside):
            return verdict
        fallback = self._fallback(clip)
        if verdict.finding == Finding.FITS:
            # No candidate spans two surahs, so a clip that fits an ayah of each may hold both.
            is_elsewhere = verdict.claim is not None and verdict.claim.sura != best.sura
            if not (is_elsewhere and fallback and fallback.finding == Finding.FITS):
                return verdict
        if fallback and fallback.is_kept and verdict.finding != Finding.FORMULA_ONLY:
            return replace(fallback, finding=Finding.UNSURE)
        return replace(verdict, finding=Finding.NOTHING_FITS) if verdict.is_kept else verdict

    def _fallback(self, clip: Clip) -> Verdict | None:
        """The verdict on the claim, if the scores put it first or second."""
        own = self._claimed(clip)
        return self.verdict(clip, own) if own and own.reading and self._rivals(clip) <= 1 else None

    def _rivals(self, clip: Clip) -> int:
        """How many candidates score above the claim."""
        own = self._claimed(clip)
        return sum(each.score > own.score for each in self.ranking.options(clip)) if own else 0

    def _finding(self, clip: Clip, candidate: Candidate, reading: Reading) -> Finding:
        own_fit = self._fit(clip, candidate, reading)
        deviation = self.ranking.pace.deviation(clip, candidate)
        if fit.lacks_words(reading, deviation):
            return Finding.LACKS_WORDS
        if own_fit < self.floor - _ROOM_FOR_LETTERS * candidate.is_only_letters:
            return Finding.NOTHING_FITS
        if fit.goes_on(reading, deviation):
            return Finding.GOES_ON
        is_sure = own_fit >= self.ranking.rules.min_fit and not fit.may_lack_words(reading)
        return Finding.FITS if is_sure else Finding.UNSURE

    def _grounds(self, clip: Clip, best: Option, reading: Reading) -> str:
        grounds = f"{best.candidate} has a fit of {self._fit(clip, best.candidate, reading):.1f}"
        own = self._claimed(clip)
        if not (own and own.reading) or own == best:
            return grounds
        lead = fit.score(reading) - fit.score(own.reading)
        return f"{grounds}, and scores {lead:+.1f} against the claimed {own.candidate.passage}"

    def _fit(self, clip: Clip, candidate: Candidate, reading: Reading) -> float:
        return fit.fit(reading, self.ranking.pace.log_likelihood(clip, candidate))

    def _claimed(self, clip: Clip) -> Option | None:
        claim = self.ranking.claim(clip)
        return next((each for each in self.ranking.options(clip) if each.candidate == claim), None)

    def _opens_with_closing(self, evidence: Evidence) -> bool:
        if evidence.opening:
            return evidence.opening.closing >= self.ranking.rules.min_formula_score
        return transcripts.opens_with(folded(evidence.transcript or "").split(), CLOSING)


def _holds_part_of(candidate: Candidate, other: Verdict) -> bool:
    """If the file beside a clip holds a part of an ayah, the clip has no more than the rest."""
    is_same = other.best is not None and other.best.passage == candidate.passage
    return is_same and other.is_as_claimed and other.finding == Finding.LACKS_WORDS


def _is_shifted_with(candidate: Candidate, other: Verdict) -> bool:
    if other.finding != Finding.FITS or other.is_as_claimed or not other.best:
        return False
    return other.best.leads_to(candidate) or candidate.leads_to(other.best)
