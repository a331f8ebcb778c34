"""Ranking a clip's candidates, by the sound and by its length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.evidence import Check, Evidence, Reading
from tahqiq.labels import fit, transcripts
from tahqiq.labels.candidates import Candidate, Formulas, candidates, claimed
from tahqiq.labels.openings import formulas_in
from tahqiq.labels.pace import AS_EXPECTED, Length, Pace

_ANY_FORMULAS = [Formulas(*said) for said in product((False, True), repeat=2)]

_FORMULA_HANDICAP = 1.0
"""The basmala alone is the same words as Hafs 1:1, which should win."""


@dataclass(frozen=True, slots=True)
class Option:
    candidate: Candidate
    score: float
    """Higher is better. By the transcript rule, it is minus the edits per letter."""
    reading: Reading | None = None
    """Only scores give one, and with it the two fields below."""
    length: Length = AS_EXPECTED
    fit: float = 0.0


@dataclass(frozen=True, slots=True)
class Contest:
    """A clip, and the candidates that its evidence can speak of."""

    clip: Clip
    claim: Candidate | None
    options: Sequence[Option]
    """On a tie, the earlier one wins."""

    @property
    def claimed(self) -> Option | None:
        return next((each for each in self.options if each.candidate == self.claim), None)

    @property
    def rivals(self) -> int:
        """How many candidates score above the claim."""
        own = self.claimed
        return sum(each.score > own.score for each in self.options) if own else 0


class Ranking:
    def __init__(
        self, numbering: Numbering, rules: LabelsConfig, voice: Sequence[Clip] = ()
    ) -> None:
        """`voice` is the clips of one reciter, from which the pace is learnt."""
        self.numbering, self._rules = numbering, rules
        self.pace = Pace((clip, claim) for clip in voice if (claim := self.claim(clip)))

    def claim(self, clip: Clip) -> Candidate | None:
        """With the formulas that were heard."""
        bare = claimed(clip.claim, self.numbering)
        return bare and bare.after(formulas_in(clip.evidence, self._rules.min_formula_score))

    def contest(self, clip: Clip) -> Contest:
        evidence, claim = clip.evidence, self.claim(clip)
        if not (evidence and evidence.check):
            options = [Option(claim, 0)] if claim else []
        elif evidence.check == Check.TRANSCRIPT:
            options = list(self._by_transcript(clip, evidence.transcript or ""))
        else:
            options = list(self._by_scores(clip, evidence, claim))
        return Contest(clip, claim, options)

    def _by_transcript(self, clip: Clip, transcript: str) -> Iterator[Option]:
        near = [*candidates(clip.claim, self.numbering), Candidate(None)]
        riwaya = clip.claim.riwaya or Riwaya.HAFS
        for each in dict.fromkeys(bare.after(said) for bare in near for said in _ANY_FORMULAS):
            if each.passage or any(each.formulas):
                yield Option(each, -transcripts.distance(transcript, each, riwaya))

    def _by_scores(self, clip: Clip, heard: Evidence, claim: Candidate | None) -> Iterator[Option]:
        formulas = formulas_in(heard, self._rules.min_formula_score)
        for reading in heard.readings:
            candidate = Candidate.of(reading, self.numbering)
            if claim and candidate.passage == claim.passage:
                candidate = replace(candidate, part=claim.part)
            if candidate == candidate.after(formulas):
                length = self.pace.length(clip, candidate)
                score = fit.score(reading) + length.log_likelihood + self._margin(candidate, claim)
                yield Option(candidate, score, reading, length, fit.fit(reading, length))

    def _margin(self, candidate: Candidate, claim: Candidate | None) -> float:
        """A pair of ayat that includes the claim gets half, as the source was half right."""
        if not candidate.passage:
            return -_FORMULA_HANDICAP
        if not (claim and candidate.includes(claim)):
            return 0.0
        return self._rules.claim_margin / (1 if candidate.passage == claim.passage else 2)
