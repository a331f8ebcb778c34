"""The transcript rule, for listeners that give no scores. It needs a strong Arabic model."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from tahqiq.core.clips import Riwaya
from tahqiq.labels.candidates import Candidate, Formulas
from tahqiq.quran.formulas import ISTIADHA, basmala
from tahqiq.quran.spelling import folded, skeleton
from tahqiq.quran.text import Word, spoken

_WORDS_NEEDED = 3


def formulas_in(transcript: str) -> Formulas:
    heard = folded(transcript).split()
    has_istiadha = opens_with(heard, ISTIADHA)
    return Formulas(has_istiadha, opens_with(heard[len(ISTIADHA) * has_istiadha :], basmala()))


def opens_with(heard: Sequence[str], formula: Sequence[Word]) -> bool:
    expected = (folded(word.imlai) for word in formula)
    matches = sum(
        Levenshtein.distance(said, word) <= max(1, len(word) // 3)
        for said, word in zip(heard, expected, strict=False)
    )
    return matches >= _WORDS_NEEDED


def distance(transcript: str, candidate: Candidate, riwaya: Riwaya) -> float:
    """Edits between skeletons, over the candidate's length.

    A model may write disjoined letters as they are printed or by their names.
    """
    heard, words = skeleton(transcript), candidate.words(riwaya)
    forms = {skeleton(" ".join(word.imlai for word in words)), skeleton(spoken(words))}
    return min(Levenshtein.distance(heard, form) / max(1, len(form)) for form in forms)
