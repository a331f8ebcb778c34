"""The candidates of a clip and their evidence, for people to read."""

from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Numbering
from tahqiq.labels import fit
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.compose import claimed_label, label_of
from tahqiq.labels.options import Ranking


@dataclass(frozen=True, slots=True)
class Weighed:
    name: str
    """Such as `basmala + 2:1-2`."""
    text: str
    score: float
    """Higher is better: a log-likelihood ratio, or minus the transcript's edits per letter."""
    is_chosen: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    claimed: str | None
    heard: str | None
    """The transcript, if one was made."""
    chosen: str | None
    candidates: tuple[Weighed, ...] = ()
    """Best first, by the sound alone. Pace and the files beside it also bear on the choice."""


def explain(clip: Clip, config: Config) -> Explanation:
    evidence, label, riwaya = clip.evidence, clip.label, clip.claim.riwaya
    heard = evidence.transcript if evidence else None
    chosen = label.text if label else None
    if riwaya is None:
        return Explanation(clip.claim.text, heard, chosen)
    numbering = (label and label.numbering) or Numbering(
        (evidence and evidence.numbering) or "hafs"
    )
    claim = claimed_label(config, clip, numbering)

    def weighed(candidate: Candidate, score: float) -> Weighed:
        own = label_of(config, riwaya, candidate)
        is_chosen = label is not None and (own.text, own.aya) == (label.text, label.aya)
        return Weighed(str(candidate), own.text, score, is_chosen)

    options = Ranking(numbering, config.labels).contest(clip).options
    weighings = [
        weighed(option.candidate, fit.score(option.reading) if option.reading else option.score)
        for option in options
        if evidence and evidence.check
    ]
    return Explanation(
        claimed=claim.text if claim else clip.claim.text,
        heard=heard,
        chosen=chosen,
        candidates=tuple(sorted(weighings, key=lambda each: -each.score)),
    )
