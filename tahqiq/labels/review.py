"""Applies what people decided about clips in the report, which outranks the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Label, Numbering, Repair
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Reason, Rejection
from tahqiq.labels.claims import Excerpt, Formulas
from tahqiq.labels.compose import claimed_label, label_of
from tahqiq.labels.decisions import MAX_TEXT_LENGTH, Action, ReviewDecision, read_decisions
from tahqiq.quran.spelling import folded, undiacritized
from tahqiq.stages.stage import Result, Stage, Work
from tahqiq.store import Store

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
    decisions: Mapping[str, ReviewDecision]
    """They are keyed on the SHA-256 of the clip, so that a decision follows a renamed file."""

    @property
    def digest(self) -> str:
        return digest_of(sorted(self.decisions.items()))

    def decision_for(self, clip: Clip) -> ReviewDecision | None:
        return self.decisions.get(clip.sha256 or "")

    def apply(self, clip: Clip) -> Clip:
        """Returns the clip as its reviewer would have it. Audio that is damaged stays rejected."""
        decision = self.decision_for(clip)
        if decision is None or not can_be_kept(clip):
            return clip
        clip = clip.flagged(REVIEWED)
        if decision.action == Action.REJECT:
            detail = f"{decision} To undo that, clear the decision in the report."
            return replace(clip, rejection=Rejection(Reason.REVIEW, detail))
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
                "Relabel it in the report."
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
        return decision.model_copy(update={"id": clip.id, "note": None}) == self.acceptance(clip)

    def _claimed_label(self, clip: Clip) -> Label | None:
        if clip.origin:
            return None  # The claim is of the whole recording.
        claim, numbering = clip.claim, _numbering(clip)
        if claim.riwaya and numbering and (label := claimed_label(self.config, clip, numbering)):
            return label
        return self._worded_label(clip, claim.text) if claim.text else None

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
        if not (clip.claim.riwaya and passage and passage.exists):
            return None
        formulas = Formulas(decision.has_istiadha, decision.has_basmala)
        return label_of(self.config, clip.claim.riwaya, Excerpt(passage).after(formulas))

    def _worded_label(self, clip: Clip, words: str) -> Label:
        """Spells recitation as the dataset's other rows are, so that it needs no new token."""
        text = " ".join(words.split())
        spell = undiacritized if self.config.text.script == "imlai" else folded
        plain = (clip.claim.riwaya and spell(text)) or text
        return Label(text=plain, text_diacritized=text if plain != text else None)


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


def load_review(config: Config, store: Store) -> Review:
    """Reads the review, which is empty if the config names no file."""
    return Review(config, read_decisions(store, config.review) if config.review else {})


def _apply(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    return Result([*map(load_review(work.config, work.store).apply, clips)])


def decided_hashes(work: Work) -> list[str]:
    """Returns those of this partition's clips that have a decision. No other makes it stale."""
    decisions = load_review(work.config, work.store).decisions
    return sorted(decisions.keys() & work.input_hashes()) if decisions else []


def _own_decisions(work: Work) -> object:
    decisions, own = load_review(work.config, work.store).decisions, decided_hashes(work)
    return ([decisions[sha256] for sha256 in own], work.config.text) if own else None


REVIEW: Stage[Clip, Clip] = Stage(
    name="reviewed",
    description="Each clip after the decision that a person made on it in the report, if any.",
    record=Clip,
    run=_apply,
    settings=_own_decisions,
)
