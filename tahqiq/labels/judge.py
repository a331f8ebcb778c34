"""Deciding from stored evidence what each recitation holds. No model is needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from tahqiq.clips import Clip, Riwaya
from tahqiq.config.labels import LabelsConfig
from tahqiq.labels import fit, transcripts
from tahqiq.labels.candidates import Candidate, Formulas, candidates, claimed
from tahqiq.labels.evidence import Check, Evidence, Reading
from tahqiq.labels.openings import formulas_in
from tahqiq.labels.pace import Pace
from tahqiq.quran.formulas import CLOSING
from tahqiq.quran.spelling import folded

_ANY_FORMULAS = [
    Formulas(istiadha, basmala) for istiadha in (False, True) for basmala in (False, True)
]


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
    """With the formulas that were heard."""
    best: Candidate | None
    grounds: str = ""

    @property
    def is_kept(self) -> bool:
        return self.finding in (Finding.UNHEARD, Finding.FITS, Finding.UNSURE)

    @property
    def is_as_claimed(self) -> bool:
        return bool(self.claim and self.best and self.claim.passage == self.best.passage)


@dataclass(frozen=True, slots=True)
class Option:
    candidate: Candidate
    score: float
    """Higher is better."""
    reading: Reading | None = None


class Judge:
    """Judges the clips of one partition, which are evidence for one another if `is_studio`."""

    def __init__(
        self, clips: Sequence[Clip], numbering: Riwaya, rules: LabelsConfig, *, is_studio: bool
    ) -> None:
        self._clips, self._numbering, self._rules = clips, numbering, rules
        self._is_studio = is_studio
        claims = ((clip, self.claim(clip)) for clip in clips if is_studio)
        self.pace = Pace((clip, claim) for clip, claim in claims if claim)

    def claim(self, clip: Clip) -> Candidate | None:
        bare = claimed(clip.claim, self._numbering)
        return bare and bare.after(formulas_in(clip.evidence, self._rules.min_formula_score))

    def verdicts(self) -> dict[str, Verdict]:
        """By the clip's id."""
        verdicts = {}
        for run in runs(self._clips) if self._is_studio else ([clip] for clip in self._clips):
            chosen = self._choose(run)
            own = [self._verdict(clip, best) for clip, best in zip(run, chosen, strict=True)]
            verdicts |= dict(zip((clip.id for clip in run), self._in_context(own), strict=True))
        return verdicts

    def options(self, clip: Clip) -> list[Option]:
        """The candidates that the evidence can speak of. On a tie, the earlier one wins."""
        evidence, claim = clip.evidence, self.claim(clip)
        if not (evidence and evidence.check):
            return [Option(claim, 0)] if claim else []
        if evidence.check == Check.TRANSCRIPT:
            return list(self._by_transcript(clip, evidence.transcript or ""))
        return list(self._by_scores(clip, evidence, claim))

    def _by_transcript(self, clip: Clip, transcript: str) -> Iterator[Option]:
        near = [*candidates(clip.claim, self._numbering), Candidate(None)]
        varied = (bare.after(formulas) for bare in near for formulas in _ANY_FORMULAS)
        for candidate in dict.fromkeys(varied):
            if candidate.passage or any(candidate.formulas):
                riwaya = clip.claim.riwaya or Riwaya.HAFS
                yield Option(candidate, -transcripts.distance(transcript, candidate, riwaya))

    def _by_scores(
        self, clip: Clip, evidence: Evidence, claim: Candidate | None
    ) -> Iterator[Option]:
        formulas = formulas_in(evidence, self._rules.min_formula_score)
        for reading in evidence.readings:
            candidate = Candidate.of(reading, self._numbering)
            is_claim = claim is not None and candidate.passage == claim.passage
            if claim and is_claim:
                candidate = replace(candidate, part=claim.part)
            if candidate == candidate.after(formulas):
                score = fit.score(reading) + self.pace.log_likelihood(clip, candidate)
                score += self._rules.claim_margin * is_claim
                # The basmala alone is the same words as Hafs 1:1, which should win.
                yield Option(candidate, score - (candidate.passage is None), reading)

    def _choose(self, run: Sequence[Clip]) -> list[Option | None]:
        """The best sequence by Viterbi's rule: each file tends to go on from the one before."""
        paths: list[_Path] = [_Path(0.0, None, None)]
        for clip in run:
            options = self.options(clip)
            if clip.evidence and clip.evidence.check == Check.TRANSCRIPT and options:
                options = [max(options, key=lambda option: option.score)]
            paths = [self._best_path_to(option, paths) for option in options or [None]]
        path: _Path | None = max(paths, key=lambda path: path.score)
        chosen = []
        while path and path.before:
            chosen.append(path.option)
            path = path.before
        return chosen[::-1]

    def _best_path_to(self, option: Option | None, paths: Sequence["_Path"]) -> "_Path":
        def score(path: _Path) -> float:
            if not (option and path.option):
                return path.score
            is_break = not _follows(path.option.candidate, option.candidate)
            return path.score - self._rules.sequence_margin * is_break

        before = max(paths, key=score)
        return _Path(score(before) + (option.score if option else 0), option, before)

    def _verdict(self, clip: Clip, best: Option | None) -> Verdict:
        evidence, claim = clip.evidence, self.claim(clip)
        if not (evidence and evidence.check):
            return Verdict(Finding.UNHEARD, claim, claim)
        if best is None:
            return Verdict(
                Finding.NOTHING_FITS, claim, None, "no candidate can be said in its time"
            )
        if best.reading:
            verdict = self._scored_verdict(clip, claim, best, best.reading)
        else:
            is_near = -best.score <= self._rules.max_distance
            grounds = f"its transcript is {-best.score:.2f} edits a letter from {best.candidate}"
            finding = Finding.FITS if is_near else Finding.NOTHING_FITS
            verdict = Verdict(finding, claim, best.candidate, grounds)
        is_formula = verdict.finding == Finding.FITS and not best.candidate.passage
        if is_formula or (verdict.finding != Finding.FITS and self._is_closing(evidence)):
            return replace(verdict, finding=Finding.FORMULA_ONLY)
        return verdict

    def _scored_verdict(
        self, clip: Clip, claim: Candidate | None, best: Option, reading: Reading
    ) -> Verdict:
        candidate, rules = best.candidate, self._rules
        own_fit = fit.fit(reading, self.pace.log_likelihood(clip, candidate))
        deviation = self.pace.deviation(clip, candidate)
        grounds = f"{candidate} has a fit of {own_fit:.1f}"
        if fit.lacks_words(reading, deviation) and own_fit >= rules.min_studio_fit - 3:
            finding = Finding.LACKS_WORDS
        elif own_fit < (
            min(rules.min_studio_fit, rules.min_fit) if self._is_studio else rules.min_fit
        ):
            finding = Finding.NOTHING_FITS
        elif fit.goes_on(reading, deviation):
            finding = Finding.GOES_ON
        else:
            finding = Finding.FITS if own_fit >= rules.min_fit else Finding.UNSURE
        for option in self.options(clip):
            if claim and option.candidate == claim != candidate:
                lead = best.score - option.score + rules.claim_margin
                grounds += f", and scores {lead:+.1f} against the claimed {claim.passage}"
        return Verdict(finding, claim, candidate, grounds)

    def _is_closing(self, evidence: Evidence) -> bool:
        if evidence.opening:
            return evidence.opening.closing >= self._rules.min_formula_score
        return transcripts.opens_with(folded(evidence.transcript or "").split(), CLOSING)

    def _in_context(self, run: Sequence[Verdict]) -> Iterator[Verdict]:
        for index, verdict in enumerate(run):
            beside = [*run[max(0, index - 1) : index], *run[index + 1 : index + 2]]
            best = verdict.best
            if not (verdict.is_kept and best) or verdict.finding == Finding.UNHEARD:
                yield verdict
            elif not verdict.is_as_claimed and any(_is_half_of(best, other) for other in beside):
                yield replace(verdict, finding=Finding.LACKS_WORDS)
            elif verdict.finding == Finding.UNSURE and not verdict.is_as_claimed:
                is_in_run = any(_is_shifted_with(best, other) for other in beside)
                is_sure = is_in_run and best.passage
                yield verdict if is_sure else replace(verdict, finding=Finding.NOTHING_FITS)
            else:
                yield verdict


@dataclass(frozen=True, slots=True)
class _Path:
    score: float
    option: Option | None
    before: "_Path | None"


def runs(clips: Sequence[Clip]) -> Iterator[list[Clip]]:
    """A reciter's clips in order, cut wherever the numbers do not go on within a surah."""
    run: list[Clip] = []
    for clip in sorted(clips, key=lambda clip: (clip.claim.sura, clip.claim.aya, clip.id)):
        last = run[-1].claim if run else None
        if last and (last.sura, (last.aya or 0) + 1) != (clip.claim.sura, clip.claim.aya):
            yield run
            run = []
        run.append(clip)
    if run:
        yield run


def _follows(first: Candidate, second: Candidate) -> bool:
    return bool(first.passage and second.passage) and first.positions.stop == second.positions.start


def _is_half_of(candidate: Candidate, other: Verdict) -> bool:
    """Whether the file beside it holds a part of the same ayah, so that this one has the rest."""
    is_same = other.best is not None and other.best.passage == candidate.passage
    return is_same and other.finding == Finding.LACKS_WORDS


def _is_shifted_with(candidate: Candidate, other: Verdict) -> bool:
    if not other.best or other.is_as_claimed or not other.is_kept:
        return False
    return _follows(other.best, candidate) or _follows(candidate, other.best)
