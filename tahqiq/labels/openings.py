"""Which formulas a clip opens with."""

from collections.abc import Sequence

from tahqiq.core.evidence import Evidence, Opening
from tahqiq.labels import transcripts
from tahqiq.labels.candidates import NO_FORMULAS, Formulas
from tahqiq.listen.interface import TextScore
from tahqiq.quran.formulas import CLOSING, ISTIADHA, basmala
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import spoken

OPENING_SECONDS = 14

_FIRST_WORDS = 2


def probes() -> tuple[str, str, str]:
    """The texts whose scores `opening_of` takes."""
    return spoken(ISTIADHA + basmala()), spoken(basmala()), spoken(CLOSING)


def brief_probes() -> tuple[str, str, str]:
    """Enough of `probes` to rule out the isti'adha and the basmala, at less than half the cost."""
    return spoken(ISTIADHA[:_FIRST_WORDS]), spoken(basmala()[:_FIRST_WORDS]), spoken(CLOSING)


def opening_of(scores: Sequence[TextScore]) -> Opening:
    both, alone, closing = scores
    return Opening(
        istiadha=_fit(both, 0, len(ISTIADHA)),
        basmala_after_istiadha=_fit(both, len(ISTIADHA), len(both.words)),
        basmala=_fit(alone, 0, len(alone.words)),
        closing=_fit(closing, 0, len(closing.words)),
    )


def _fit(score: TextScore, start: int, stop: int) -> float:
    """The first words must fit by themselves too.

    Once past them, a model finds the rest anywhere in a clip, such as at the end of 27:30.
    Nothing speaks against words that were not asked about.
    """
    if start >= len(score.words):
        return 0.0
    spans = slice(start, stop), slice(start, start + _FIRST_WORDS)
    return min(sum(score.words[span]) / sum(score.tokens[span]) for span in spans)


def formulas_by_scores(opening: Opening | None, threshold: float) -> Formulas:
    if opening is None:
        return NO_FORMULAS
    if opening.istiadha >= threshold:
        return Formulas(True, opening.basmala_after_istiadha >= threshold)
    return Formulas(False, opening.basmala >= threshold)


def formulas_in(evidence: Evidence | None, threshold: float) -> Formulas:
    if evidence is None:
        return NO_FORMULAS
    if evidence.opening:
        return formulas_by_scores(evidence.opening, threshold)
    heard = evidence.transcript if evidence.check else evidence.opening_transcript
    return transcripts.formulas_in(heard or "")


def opens_with_closing(evidence: Evidence, threshold: float) -> bool:
    if evidence.opening:
        return evidence.opening.closing >= threshold
    return transcripts.opens_with(folded(evidence.transcript or "").split(), CLOSING)
