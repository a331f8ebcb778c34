"""Sets a clip's claim beside what was heard in it, for people to read."""

from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Evidence, Span
from tahqiq.labels.compose import claimed_label, spelled
from tahqiq.labels.spans import fit_of, runs
from tahqiq.quran.formulas import FORMULAS, said_at
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.text import ayah_at


@dataclass(frozen=True, slots=True)
class Alternative:
    """Is one reading of a clip's sound."""

    name: str
    """It is such as `the basmala + 2:1-2`."""
    text: str
    score: float
    """It is the fit, from 0 to 1."""
    is_chosen: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    claimed: str | None
    heard: str | None
    """It is the transcript, if one was made."""
    chosen: str | None
    candidates: tuple[Alternative, ...] = ()
    """They are what was heard, and the claim if that differs."""


def explain(clip: Clip, config: Config) -> Explanation:
    evidence, label, riwaya = clip.evidence or Evidence(), clip.label, clip.claim.riwaya
    chosen = label.text if label else None
    if riwaya is None:
        return Explanation(clip.claim.text, evidence.transcript, chosen)
    numbering = (label and label.numbering) or Numbering(evidence.numbering or Numbering.HAFS)
    claim = claimed_label(config, clip, numbering)

    def alternative(spans: Sequence[Span]) -> Alternative:
        positions = [span.position for span in spans if span.position is not None]
        reading = reading_of(config, riwaya)
        text = " ".join(spelled(config, word) for word in said_at(positions, reading))
        name = " + ".join(_name_of(run, numbering) for run in runs(spans, reading))
        return Alternative(name, text, fit_of(spans), text == chosen)

    candidates = [alternative(evidence.spans)] if evidence.check and evidence.spans else []
    if candidates and claim and evidence.claim_fit is not None:
        name = f"{claim.sura}:{claim.aya}" + (
            f"-{claim.aya_end}" if claim.aya_end != claim.aya else ""
        )
        candidates.append(Alternative(name, claim.text, evidence.claim_fit, claim.text == chosen))
    return Explanation(
        claimed=claim.text if claim else clip.claim.text,
        heard=evidence.transcript,
        chosen=chosen,
        candidates=tuple(candidates),
    )


def _name_of(run: Sequence[Span], numbering: Numbering) -> str:
    first, last = run[0].position, run[-1].position
    if first is None or last is None:
        return "other speech"
    names = [name for name, words in FORMULAS.items() if first < words.stop and last >= words.start]
    opening, closing = ayah_at(max(first, BASMALA.stop), numbering), ayah_at(last, numbering)
    if opening and closing and last >= BASMALA.stop:
        is_part = max(first, BASMALA.stop) > opening.positions[0] or last < closing.positions[-1]
        end = f"-{closing.aya}" if closing.sura == opening.sura else f"-{closing}"
        ayat = str(opening) if closing == opening else f"{opening}{end}"
        names.append(f"part of {ayat}" if is_part else ayat)
    return " + ".join(names)
