"""Writes out the label of a passage."""

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Label, Numbering, Riwaya
from tahqiq.labels.candidates import Candidate, Formulas, claimed, quoted
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage


def label_for(
    config: Config,
    riwaya: Riwaya,
    numbering: Numbering | Riwaya,
    sura: int,
    aya: int,
    aya_end: int | None = None,
    has_basmala: bool = False,
    has_istiadha: bool = False,
) -> Label:
    """Returns the label of a passage, or raises `ValueError` if there is none.

    A riwaya in place of the numbering stands for the one that it follows.
    """
    numbering = numbering.numbering if isinstance(numbering, Riwaya) else numbering
    passage = Passage(numbering, sura, aya, aya_end or aya)
    if not passage.exists:
        raise ValueError(f"there is no {passage} in the {numbering.title()} numbering")
    return label_of(config, riwaya, Candidate(passage).after(Formulas(has_istiadha, has_basmala)))


def claimed_label(config: Config, clip: Clip, numbering: Numbering) -> Label | None:
    """Returns the label that a recitation would have if its source were right."""
    is_sentence = any(s.name == clip.source and s.has_trusted_text for s in config.sources)
    claim = quoted(clip.claim) if is_sentence else claimed(clip.claim, numbering)
    return label_of(config, clip.claim.riwaya or Riwaya.HAFS, claim) if claim else None


def label_of(config: Config, riwaya: Riwaya, candidate: Candidate) -> Label:
    words, passage = candidate.words(riwaya), candidate.passage
    diacritized = " ".join(word.diacritized for word in words)
    is_imlai = config.text.script == "imlai"
    return Label(
        text=" ".join(word.imlai for word in words) if is_imlai else folded(diacritized),
        text_diacritized=diacritized,
        numbering=passage.numbering if passage else None,
        sura=passage.sura if passage else None,
        aya=passage.aya if passage else None,
        aya_end=passage.aya_end if passage else None,
        has_basmala=candidate.formulas.has_basmala or candidate.starts_with_basmala,
        has_istiadha=candidate.formulas.has_istiadha,
    )
