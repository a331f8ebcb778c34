"""Ranking a clip's candidates: by the sound, by its length, and by the files beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from tahqiq.clips import Clip, Riwaya
from tahqiq.config.labels import LabelsConfig
from tahqiq.labels import fit, transcripts
from tahqiq.labels.candidates import Candidate, Formulas, candidates, claimed
from tahqiq.labels.evidence import Check, Evidence, Reading
from tahqiq.labels.openings import formulas_in
from tahqiq.labels.pace import Pace

_ANY_FORMULAS = [Formulas(*said) for said in product((False, True), repeat=2)]


@dataclass(frozen=True, slots=True)
class Option:
    candidate: Candidate
    score: float
    """Higher is better. By the transcript rule, it is minus the edits per letter."""
    reading: Reading | None = None


class Ranking:
    def __init__(self, numbering: Riwaya, rules: LabelsConfig, voice: Sequence[Clip] = ()) -> None:
        """`voice` is the clips of one reciter, from which the pace is learnt."""
        self.numbering, self.rules = numbering, rules
        self.pace = Pace((clip, claim) for clip in voice if (claim := self.claim(clip)))

    def claim(self, clip: Clip) -> Candidate | None:
        """With the formulas that were heard."""
        bare = claimed(clip.claim, self.numbering)
        return bare and bare.after(formulas_in(clip.evidence, self.rules.min_formula_score))

    def options(self, clip: Clip) -> list[Option]:
        """The candidates that the evidence can speak of. On a tie, the earlier one wins."""
        evidence, claim = clip.evidence, self.claim(clip)
        if not (evidence and evidence.check):
            return [Option(claim, 0)] if claim else []
        if evidence.check == Check.TRANSCRIPT:
            return list(self._by_transcript(clip, evidence.transcript or ""))
        return list(self._by_scores(clip, evidence, claim))

    def best_sequence(self, run: Sequence[Clip]) -> list[Option | None]:
        """One option for each clip, by Viterbi's rule: a file tends to go on from the last."""
        paths = [_Path(0.0)]
        for clip in run:
            options = self.options(clip)
            if options and not options[0].reading:  # edit distances are on no common scale
                options = [max(options, key=lambda option: option.score)]
            extended = [self._extend_best(paths, option) for option in options]
            paths = extended or [self._extend_best(paths, None)]
        path, chosen = max(paths, key=lambda path: path.score), []
        while path.before:
            chosen.append(path.option)
            path = path.before
        return chosen[::-1]

    def _extend_best(self, paths: Sequence["_Path"], option: Option | None) -> "_Path":
        def score(path: _Path) -> float:
            if option and path.option and not path.option.candidate.leads_to(option.candidate):
                return path.score - self.rules.sequence_margin
            return path.score

        before = max(paths, key=score)
        return _Path(score(before) + (option.score if option else 0), option, before)

    def _by_transcript(self, clip: Clip, transcript: str) -> Iterator[Option]:
        near = [*candidates(clip.claim, self.numbering), Candidate(None)]
        riwaya = clip.claim.riwaya or Riwaya.HAFS
        for each in dict.fromkeys(bare.after(said) for bare in near for said in _ANY_FORMULAS):
            if each.passage or any(each.formulas):
                yield Option(each, -transcripts.distance(transcript, each, riwaya))

    def _by_scores(self, clip: Clip, heard: Evidence, claim: Candidate | None) -> Iterator[Option]:
        formulas = formulas_in(heard, self.rules.min_formula_score)
        for reading in heard.readings:
            candidate, margin = Candidate.of(reading, self.numbering), 0.0
            if claim and candidate.passage == claim.passage:
                candidate, margin = replace(candidate, part=claim.part), self.rules.claim_margin
            elif not candidate.passage:
                margin = -1  # the basmala alone is the same words as Hafs 1:1, which should win
            if candidate == candidate.after(formulas):
                score = fit.score(reading) + self.pace.log_likelihood(clip, candidate)
                yield Option(candidate, score + margin, reading)


@dataclass(frozen=True, slots=True)
class _Path:
    score: float
    option: Option | None = None
    before: "_Path | None" = None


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
