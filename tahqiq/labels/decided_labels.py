"""Turns the ayat or words that a person gives into a label, and a label into an acceptance."""

import unicodedata
from dataclasses import replace

from tahqiq.config import Config
from tahqiq.config.readings import available, reading_of
from tahqiq.core.clips import Claim, Clip, Label, Numbering, Repair, Riwaya
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tahqiq.labels.claims import Excerpt, Formulas, quoted
from tahqiq.labels.compose import claimed_label, label_of
from tahqiq.labels.decisions import MAX_TEXT_LENGTH, Action, ReviewDecision
from tahqiq.labels.limits import FRAMES_PER_SECOND
from tahqiq.quran.spelling import folded, undiacritized
from tahqiq.quran.text import Passage, ayah_at, words_at

_LETTERS = ("Lu", "Ll", "Lt", "Lo")
_PLACE = ("numbering", "sura", "aya", "aya_end")
_FEWEST_WORDS_ELSEWHERE = 4
"""Fewer typed words may be found in another surah by chance."""


def decided_label(config: Config, clip: Clip, decision: ReviewDecision) -> Label:
    """Returns the label that a decision keeps a clip under, or raises `ItemError`."""
    if clip.claim.riwaya and (problem := _why_no_recitation(decision.text)):
        raise ItemError(Reason.NO_LABEL, problem)
    if _names_the_clips_own(config, clip, decision):
        label = clip.label or _claimed_label(config, clip)
    else:
        label = _named_label(config, clip, decision)
        own, claim = _claimed_label(config, clip), clip.claim
        if label and not (own and (own.text, own.aya) == (label.text, label.aya)):
            numbers = {"sura": claim.sura, "aya": claim.aya, "aya_end": claim.aya_end}
            label = replace(label, repair=Repair(**numbers, evidence=str(decision)))
    if label is None:
        raise ItemError(
            Reason.NO_LABEL, "That names no ayah that it can hold, in a known numbering."
        )
    if decision.action == Action.RELABEL and len(label.text) > FRAMES_PER_SECOND * clip.seconds:
        problem = f"Nobody says {len(label.text):,} characters in {clip.seconds:.1f} s."
        raise ItemError(Reason.TOO_FAST, problem)
    return label


def acceptance(config: Config, clip: Clip) -> ReviewDecision | None:
    """Returns the decision that keeps a clip under its label or else its claim, if any."""
    label = clip.label or _claimed_label(config, clip)
    if label is None:
        return None
    fields = {name: getattr(label, name) for name in _PLACE} if label.aya else {}
    placed = ReviewDecision.model_construct(sha256="", action=Action.ACCEPT, **fields)
    formulas = {"has_basmala": label.has_basmala, "has_istiadha": label.has_istiadha}
    by_number = placed.model_copy(update=formulas)
    if (whole := _numbered_label(config, clip, by_number)) and whole.text == label.text:
        return by_number
    text = label.text_diacritized or label.text
    if len(text) > MAX_TEXT_LENGTH:
        return ReviewDecision.model_construct(sha256="", action=Action.ACCEPT)
    return placed.model_copy(update={"text": text})


def _names_the_clips_own(config: Config, clip: Clip, decision: ReviewDecision) -> bool:
    """Tells whether the decision names no label, or accepts the one that the clip has anyway."""
    if not decision.names_a_label:
        return True
    if decision.action == Action.ACCEPT and decision.sura is None and clip.label:
        return decision.text in (clip.label.text, clip.label.text_diacritized)
    compared = {"action", "text", "has_basmala", "has_istiadha", *_PLACE}
    own = acceptance(config, clip)
    return bool(own and own.model_dump(include=compared) == decision.model_dump(include=compared))


def _claimed_label(config: Config, clip: Clip) -> Label | None:
    if clip.origin:
        return None  # The claim is of the whole recording.
    claim, numbering = clip.claim, _numbering(clip)
    label = claimed_label(config, clip, numbering) if claim.riwaya and numbering else None
    if label:
        return label
    if not claim.text or (claim.riwaya and _why_no_recitation(claim.text)):
        return None
    return _worded_label(config, clip, claim.text, None)


def _named_label(config: Config, clip: Clip, decision: ReviewDecision) -> Label | None:
    if decision.text:
        return _worded_label(config, clip, decision.text, _passage(clip, decision))
    return _numbered_label(config, clip, decision)


def _passage(clip: Clip, decision: ReviewDecision) -> Passage | None:
    numbering = decision.numbering or _numbering(clip)
    passage = decision.passage(numbering) if numbering else None
    return passage if passage and passage.exists else None


def _numbered_label(config: Config, clip: Clip, decision: ReviewDecision) -> Label | None:
    riwaya, passage = clip.claim.riwaya, _passage(clip, decision)
    if not (riwaya and riwaya in available(config) and passage):
        return None
    formulas = Formulas(decision.has_istiadha, decision.has_basmala)
    return label_of(config, riwaya, Excerpt(passage).after(formulas))


def _worded_label(config: Config, clip: Clip, words: str, place: Passage | None) -> Label:
    """Spells recitation as the dataset's other rows are, so that it needs no new token.

    It always gets numbers, since they keep a test surah out of train.
    """
    if not (riwaya := clip.claim.riwaya):
        return Label(text=" ".join(words.split()))
    letters = "".join(c if unicodedata.category(c)[0] in "LM" else " " for c in _visible(words))
    text = " ".join(filter(undiacritized, letters.split()))
    plain = (undiacritized if config.text.is_everyday else folded)(text)
    near = place or clip.label or clip.claim
    numbering = place.numbering if place else _numbering(clip)
    numbers = _located(config, riwaya, numbering, Claim(sura=near.sura, aya=near.aya, text=text))
    if numbers is None:
        aya = near.aya if numbering else None
        aya_end = aya and (near.aya_end or aya)
        numbers = Label(text="", numbering=numbering, sura=near.sura, aya=aya, aya_end=aya_end)
    return replace(numbers, text=plain, text_diacritized=text if plain != text else None)


def _visible(text: str) -> str:
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def _located(
    config: Config, riwaya: Riwaya, numbering: Numbering | None, typed: Claim
) -> Label | None:
    """Finds typed words in the Quran, as near to the claim's numbers as they occur."""
    found = quoted(typed) if riwaya in available(config) else None
    if found is None:
        return None
    is_scrap = found.part and len(found.part) < _FEWEST_WORDS_ELSEWHERE
    if is_scrap and typed.sura not in (None, found.passage.sura):
        return None
    positions, numbering = found.positions, numbering or Numbering.HAFS
    first, last = ayah_at(positions[0], numbering), ayah_at(positions[-1], numbering)
    if not (first and last and words_at(positions, reading_of(config, riwaya))):
        return None
    passage = replace(first, aya_end=last.aya)
    return label_of(config, riwaya, Excerpt(passage, found.formulas, positions))


def _why_no_recitation(text: str | None) -> str | None:
    """Says why words cannot label a recitation, as `tokens.txt` holds only Arabic's letters."""
    if not text:
        return None
    letters = (c for c in dict.fromkeys(text) if unicodedata.category(c) in _LETTERS)
    if others := "".join(c for c in letters if not undiacritized(c)):
        return f"A recitation's words must be in Arabic letters, and not {others[:20]!r}."
    return None if undiacritized(text) else "A recitation's words must be in Arabic letters."


def _numbering(clip: Clip) -> Numbering | None:
    """Returns the clip's numbering, but never guesses among several that it may have."""
    if clip.label and clip.label.numbering:
        return clip.label.numbering
    if clip.evidence and clip.evidence.numbering:
        return Numbering(clip.evidence.numbering)
    possible = clip.claim.riwaya.file_numberings if clip.claim.riwaya else ()
    return possible[0] if len(possible) == 1 else None
