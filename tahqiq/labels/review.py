"""Applies what people decided about clips, which outranks the model."""

import unicodedata
from dataclasses import dataclass, replace

from tahqiq.config import Config
from tahqiq.config.readings import available
from tahqiq.core.clips import Clip, Label, Numbering, Repair
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Item, Reason, Rejection
from tahqiq.core.rows import Row
from tahqiq.labels.claims import Excerpt, Formulas
from tahqiq.labels.compose import claimed_label, label_of
from tahqiq.labels.decisions import MAX_TEXT_LENGTH, Action, Decisions, ReviewDecision, subjects_of
from tahqiq.quran.spelling import folded, undiacritized

REVIEWED = "reviewed"
"""A clip that has a decision gets this flag."""

JUDGEMENTS = frozenset(
    {
        Reason.DURATION,
        Reason.FORMULA_ONLY,
        Reason.INCOMPLETE,
        Reason.NO_LABEL,
        Reason.OTHER_SPEECH,
        Reason.REVIEW,
        Reason.TOO_FAST,
        Reason.WRONG_LABEL,
    }
)
"""A person who has listened may overrule these reasons. The others are facts."""

_LETTERS = ("Lu", "Ll", "Lt", "Lo")
_NUMBERS = ("sura", "aya", "aya_end", "numbering", "has_basmala", "has_istiadha")
_OF_THE_MODELS_LABEL = (
    "few_words",
    "identified",
    "label_unsure",
    "machine_transcript",
    "part_of_ayah",
    "repeats",
)


@dataclass(frozen=True)
class Review:
    config: Config
    decisions: Decisions

    @property
    def standing(self) -> list[ReviewDecision]:
        """Lists the decisions that were not taken back."""
        return [decision for decision in self.decisions.values() if decision.action != Action.CLEAR]

    @property
    def digest(self) -> str:
        return digest_of(sorted(self.decisions.items()))

    def decision_for(self, clip: Item | Row) -> ReviewDecision | None:
        if not self.decisions:
            return None
        found = (self.decisions.get(key) for key in keys_of(clip))
        return next((d for d in found if d and d.action != Action.CLEAR), None)

    def apply(self, clip: Clip) -> Clip:
        """Returns the clip as its reviewer would have it. Audio that is damaged stays rejected."""
        decision = self.decision_for(clip)
        if decision is None or not can_be_kept(clip):
            return clip
        clip = clip.flagged(REVIEWED)
        if decision.action == Action.MOVE:
            return clip
        if decision.action == Action.REJECT:
            detail = f"{decision} Undo that in `tahqiq review` to keep it."
            return replace(clip, rejection=Rejection(Reason.REVIEW, detail))
        if clip.claim.riwaya and (problem := why_no_recitation(decision.text)):
            return replace(clip, rejection=Rejection(Reason.NO_LABEL, f"{decision} {problem}"))
        if self._keeps_label(clip, decision):
            label = clip.label or self._claimed_label(clip)
        else:
            label = self._decided_label(clip, decision)
            if clip.origin and clip.label:  # Words alone would not keep a test surah in test.
                clip = replace(clip, claim=replace(clip.claim, sura=clip.label.sura))
            clip = replace(
                clip, flags=tuple(f for f in clip.flags if f not in _OF_THE_MODELS_LABEL)
            )
        if label is None:
            detail = (
                f"{decision} That names no ayah that it can hold, in a known numbering. "
                "Relabel it in `tahqiq review`."
            )
            return replace(clip, rejection=Rejection(Reason.NO_LABEL, detail))
        return replace(clip, label=label, rejection=None)

    def acceptance(self, clip: Clip) -> ReviewDecision | None:
        """Returns the decision that keeps a clip under its label or else its claim, if any."""
        label = clip.label or self._claimed_label(clip)
        if label is None or clip.sha256 is None:
            return None
        bare = ReviewDecision(sha256=clip.sha256, id=clip.id, action=Action.ACCEPT)
        by_number = bare.model_copy(update={name: getattr(label, name) for name in _NUMBERS})
        whole = self._numbered_label(clip, by_number)
        if whole and whole.text == label.text:
            return by_number
        text = label.text_diacritized or label.text
        return bare.model_copy(update={"text": text}) if len(text) <= MAX_TEXT_LENGTH else bare

    def _keeps_label(self, clip: Clip, decision: ReviewDecision) -> bool:
        """Says whether the decision names no label, or just the one that the clip has anyway."""
        if decision.sura is None and not decision.text:
            return True
        own, compared = self.acceptance(clip), {"action", "text", *_NUMBERS}
        return bool(
            own and own.model_dump(include=compared) == decision.model_dump(include=compared)
        )

    def _claimed_label(self, clip: Clip) -> Label | None:
        if clip.origin:
            return None  # The claim is of the whole recording.
        claim, numbering = clip.claim, _numbering(clip)
        if claim.riwaya and numbering and (label := claimed_label(self.config, clip, numbering)):
            return label
        if not claim.text or (claim.riwaya and why_no_recitation(claim.text)):
            return None
        return self._worded_label(clip, claim.text)

    def _decided_label(self, clip: Clip, decision: ReviewDecision) -> Label | None:
        text, claim = decision.text, clip.claim
        label = self._worded_label(clip, text) if text else self._numbered_label(clip, decision)
        own = self._claimed_label(clip)
        if label is None or (own and (own.text, own.aya) == (label.text, label.aya)):
            return label
        why = str(decision)
        repair = Repair(sura=claim.sura, aya=claim.aya, aya_end=claim.aya_end, evidence=why)
        return replace(label, repair=repair)

    def _numbered_label(self, clip: Clip, decision: ReviewDecision) -> Label | None:
        numbering = decision.numbering or _numbering(clip)
        passage = decision.passage(numbering) if numbering else None
        riwaya = clip.claim.riwaya
        if not (riwaya and riwaya in available(self.config) and passage and passage.exists):
            return None
        formulas = Formulas(decision.has_istiadha, decision.has_basmala)
        return label_of(self.config, riwaya, Excerpt(passage).after(formulas))

    def _worded_label(self, clip: Clip, words: str) -> Label:
        """Spells recitation as the dataset's other rows are, so that it needs no new token."""
        if not clip.claim.riwaya:
            return Label(text=" ".join(words.split()))
        text = " ".join(filter(undiacritized, words.split()))
        plain = (undiacritized if self.config.text.script == "imlai" else folded)(text)
        return Label(text=plain, text_diacritized=text if plain != text else None)


def why_no_recitation(text: str | None) -> str | None:
    """Says why words cannot label a recitation, as `tokens.txt` holds only Arabic's letters."""
    if not text:
        return None
    letters = (c for c in dict.fromkeys(text) if unicodedata.category(c) in _LETTERS)
    if others := "".join(c for c in letters if not undiacritized(c)):
        return f"A recitation's words must be in Arabic letters, and not {others[:20]!r}."
    return None if undiacritized(text) else "A recitation's words must be in Arabic letters."


def keys_of(clip: Item | Row) -> list[str]:
    """Returns the keys of the decisions that may apply to a clip. The first that has one counts."""
    origin = getattr(clip, "origin", None) or None
    return [subject.key for subject in subjects_of(clip.id, clip.sha256, clip.blob, origin)]


def can_be_kept(clip: Clip) -> bool:
    """Says whether a decision has any say over the clip."""
    return clip.sound is not None and (not clip.rejection or clip.rejection.reason in JUDGEMENTS)


def _numbering(clip: Clip) -> Numbering | None:
    """Returns the clip's numbering, but never guesses among several that it may have."""
    if clip.label and clip.label.numbering:
        return clip.label.numbering
    if clip.evidence and clip.evidence.numbering:
        return Numbering(clip.evidence.numbering)
    possible = clip.claim.riwaya.file_numberings if clip.claim.riwaya else ()
    return possible[0] if len(possible) == 1 else None
