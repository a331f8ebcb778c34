"""Whether a clip holds one candidate, by its own evidence alone."""

from dataclasses import dataclass
from enum import Enum, auto

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.evidence import Reading
from tahqiq.labels import edges, fit
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.openings import opens_with_closing
from tahqiq.labels.options import Contest, Option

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
    has_doubtful_edges: bool = False

    @property
    def is_unsure(self) -> bool:
        return self.finding == Finding.UNSURE or self.has_doubtful_edges

    @property
    def is_kept(self) -> bool:
        is_sound = self.finding in (Finding.UNHEARD, Finding.FITS, Finding.UNSURE)
        return is_sound and self.best is not None

    @property
    def is_as_claimed(self) -> bool:
        return bool(self.claim and self.best and self.claim.passage == self.best.passage)

    @property
    def confirms_claim(self) -> bool:
        return self.is_kept and self.is_as_claimed


@dataclass(frozen=True, slots=True)
class Standard:
    rules: LabelsConfig
    floor: float
    """The fit under which a clip is rejected."""

    def verdict(self, contest: Contest, option: Option | None) -> Verdict:
        evidence, claim = contest.clip.evidence, contest.claim
        if not (evidence and evidence.check):
            return Verdict(Finding.UNHEARD, claim, claim)
        has_doubtful_edges = False
        if option is None:
            finding, grounds = Finding.NOTHING_FITS, "none of them could be followed to its end"
        elif option.reading:
            finding = self._finding(option, option.reading)
            grounds = _grounds(option, option.reading, contest.claimed)
            has_doubtful_edges = edges.are_doubtful(option.candidate, option.reading, option.length)
        else:
            is_near = -option.score <= self.rules.max_distance
            finding = Finding.FITS if is_near else Finding.NOTHING_FITS
            grounds = (
                f"its transcript is {-option.score:.2f} edits a letter from {option.candidate}"
            )
        if option and not option.candidate.passage:
            finding = Finding.FORMULA_ONLY if finding == Finding.FITS else Finding.NOTHING_FITS
        if finding != Finding.FITS and opens_with_closing(evidence, self.rules.min_formula_score):
            finding = Finding.FORMULA_ONLY
        best = option.candidate if option else None
        return Verdict(finding, claim, best, grounds, has_doubtful_edges)

    def _finding(self, option: Option, reading: Reading) -> Finding:
        if edges.lacks_words(option.candidate, reading, option.length):
            return Finding.LACKS_WORDS
        if option.fit < self.floor - _ROOM_FOR_LETTERS * option.candidate.is_only_letters:
            return Finding.NOTHING_FITS
        if edges.goes_on(reading, option.length):
            return Finding.GOES_ON
        return Finding.FITS if option.fit >= self.rules.min_fit else Finding.UNSURE


def _grounds(option: Option, reading: Reading, claimed: Option | None) -> str:
    grounds = f"{option.candidate} has a fit of {option.fit:.1f}"
    if not (claimed and claimed.reading) or claimed == option:
        return grounds
    lead = fit.score(reading) - fit.score(claimed.reading)
    return f"{grounds}, and scores {lead:+.1f} against the claimed {claimed.candidate.passage}"
