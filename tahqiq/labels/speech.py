"""Labels speech in any language. Its text is kept as it is written."""

import unicodedata
from dataclasses import replace

from rapidfuzz.distance import Levenshtein

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Label
from tahqiq.core.items import Reason


def given_text(clip: Clip) -> str:
    return " ".join((clip.claim.text or "").split())


def label_speech(clip: Clip, rules: LabelsConfig) -> Clip:
    given, evidence = given_text(clip), clip.evidence
    heard = " ".join((evidence.transcript or "").split()) if evidence else ""
    if not given:
        if not _letters(heard):
            detail = "It has no transcript, and no words were heard. Add one if it holds speech."
            return clip.rejected(Reason.NO_LABEL, detail)
        label = Label(text=heard, is_listened=True)
        return replace(clip, label=label).flagged("machine_transcript")
    is_checked = bool(evidence and evidence.check)
    if is_checked and (apart := distance(given, heard)) > rules.max_transcript_distance:
        return clip.rejected(
            Reason.WRONG_LABEL,
            f"What was heard is {apart:.2f} edits a letter from its transcript. "
            "Correct the transcript, or raise labels.max_transcript_distance.",
        )
    return replace(clip, label=Label(text=given, is_listened=is_checked))


def distance(given: str, heard: str) -> float:
    """Returns the edits per letter of the longer text, without case, marks or punctuation."""
    return Levenshtein.normalized_distance(_letters(given), _letters(heard))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
