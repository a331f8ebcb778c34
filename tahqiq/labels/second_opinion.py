"""Lets the listener's transcript clear a label that the aligner is unsure of."""

from rapidfuzz.distance import Levenshtein

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Label
from tahqiq.quran.spelling import skeleton


def is_confirmed(clip: Clip, label: Label, rules: LabelsConfig) -> bool:
    """Tells whether the clip has a transcript whose skeleton is near the label's."""
    if not (rules.second_opinion and clip.evidence and clip.evidence.transcript):
        return False
    heard, wanted = skeleton(clip.evidence.transcript), skeleton(label.text)
    return Levenshtein.distance(heard, wanted) <= rules.max_distance * len(wanted)
