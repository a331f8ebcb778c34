"""What people decided about clips in the report. It outranks the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, model_validator
from pydantic_core import from_json

from tahqiq.clips import Claim, Clip, Label, Repair, Riwaya
from tahqiq.config import Config
from tahqiq.config.section import AnyCase, Section
from tahqiq.digests import digest_of
from tahqiq.errors import ConfigError
from tahqiq.items import Reason, Rejection
from tahqiq.quran.spelling import folded, undiacritized
from tahqiq.quran.text import Passage
from tahqiq.store import Store

FORMAT_VERSION = 1
MAX_REVIEW_BYTES = 64 << 20
MAX_TEXT_LENGTH = 10_000
REVIEWED = "reviewed"
"""The flag of a clip that has a decision."""

JUDGEMENTS = frozenset(
    {
        Reason.DURATION,
        Reason.FORMULA_ONLY,
        Reason.INCOMPLETE,
        Reason.NO_LABEL,
        Reason.REVIEW,
        Reason.TOO_FAST,
        Reason.WRONG_LABEL,
    }
)
"""The reasons that a person who has listened may know better than. The others are facts."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH)]


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RELABEL = "relabel"


class Decision(Section):
    """The report writes the label into an `accept` too, so that no later model changes it."""

    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$"), AnyCase]
    id: str | None = None
    """For people to read. The hash alone finds the clip."""
    action: Annotated[Action, AnyCase]
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    numbering: Annotated[Riwaya, AnyCase] | None = None
    has_basmala: bool = False
    has_istiadha: bool = False
    text: Text | None = None
    """In place of the numbers, for what is not a whole ayah."""
    note: Text | None = None

    def __str__(self) -> str:
        done = {"accept": "accepted", "reject": "rejected", "relabel": "relabelled"}[self.action]
        label = self.text or self.passage(Riwaya.HAFS)
        said = f"A reviewer {done} it" + (f" as {label}." if label else ".")
        return f"{said} Note: {self.note}" if self.note else said

    def passage(self, numbering: Riwaya) -> Passage | None:
        """`numbering` serves where the decision names none."""
        if self.sura is None or self.aya is None:
            return None
        last = self.aya if self.aya_end is None else self.aya_end
        return Passage(self.numbering or numbering, self.sura, self.aya, last)

    @model_validator(mode="after")
    def _one_possible_label(self) -> Self:
        passages = [passage for numbering in Riwaya if (passage := self.passage(numbering))]
        if not passages and (self.sura, self.aya, self.aya_end) != (None, None, None):
            raise ValueError("give both sura and aya")
        if passages and not any(passage.exists for passage in passages):
            raise ValueError(f"there is no ayah {passages[0]}")
        if passages and self.text:
            raise ValueError("give either sura and aya, or text")
        if self.action == Action.RELABEL and not (passages or self.text):
            raise ValueError("relabel needs sura and aya, or text")
        return self


class _File(Section):
    format_version: Literal[1]
    decisions: list[Decision] = Field(fail_fast=True)


@dataclass(frozen=True)
class Review:
    config: Config
    decisions: Mapping[str, Decision]
    """By the SHA-256 of the clip's bytes, so that a decision follows a renamed file."""

    @property
    def digest(self) -> str:
        return digest_of(FORMAT_VERSION, sorted(self.decisions.items()))

    def decision_for(self, clip: Clip) -> Decision | None:
        return self.decisions.get(clip.sha256 or "")

    def apply(self, clip: Clip) -> Clip:
        """The clip as its reviewer would have it. Audio that is damaged stays rejected."""
        decision = self.decision_for(clip)
        if decision is None or not can_be_kept(clip):
            return clip
        clip = clip.flagged(REVIEWED)
        if decision.action == Action.REJECT:
            detail = f"{decision} To undo that, clear the decision in the report."
            return replace(clip, rejection=Rejection(Reason.REVIEW, detail))
        if decision.sura is None and not decision.text:
            if clip.label:
                return replace(clip, rejection=None)
            decision = self.acceptance(clip) or decision
        label = self._label(clip, decision)
        if label is None:
            detail = (
                f"{decision} That names no ayah that it can hold, in a known numbering. "
                "Relabel it in the report."
            )
            return replace(clip, rejection=Rejection(Reason.NO_LABEL, detail))
        return replace(clip, label=label, rejection=None)

    def acceptance(self, clip: Clip, numbering: Riwaya | None = None) -> Decision | None:
        """The decision that keeps a clip under its label or else its claim, if it has either."""
        said: Label | Claim = clip.label or clip.claim
        common = {"sha256": clip.sha256, "id": clip.id, "action": Action.ACCEPT}
        # A sentence may be a part of the ayah that its numbers name.
        is_sentence = any(
            s.name == clip.source and s.kind == "sentences" for s in self.config.sources
        )
        fields: dict[str, object]
        if said.sura is None or is_sentence:
            if not said.text:
                return None
            fields = {"text": (clip.label and clip.label.text_diacritized) or said.text}
        else:
            fields = {"sura": said.sura, "aya": said.aya, "aya_end": said.aya_end}
            fields["numbering"] = _numbering(clip) or numbering
            if isinstance(said, Label):
                fields |= {"has_basmala": said.has_basmala, "has_istiadha": said.has_istiadha}
        try:
            return Decision.model_validate(common | fields)
        except ValidationError:  # such as a file whose name holds an impossible number
            return None

    def _label(self, clip: Clip, decision: Decision) -> Label | None:
        from tahqiq.labels.compose import label_for

        claim, riwaya = clip.claim, clip.claim.riwaya
        if clip.label and decision.action == Action.ACCEPT:
            current = self.acceptance(clip)
            if current == decision.model_copy(update={"id": clip.id, "note": None}):
                return clip.label
        if decision.text:
            text = " ".join(decision.text.split())
            spell = undiacritized if self.config.text.script == "imlai" else folded
            plain = (riwaya and spell(text)) or text
            label = Label(text=plain, text_diacritized=text if plain != text else None)
            is_claimed = text == " ".join((claim.text or "").split())
        else:
            numbering = decision.numbering or _numbering(clip)
            passage = decision.passage(numbering) if numbering else None
            if not (riwaya and passage and passage.exists):
                return None
            numbers = passage.sura, passage.aya, passage.aya_end
            formulas = decision.has_basmala, decision.has_istiadha
            label = label_for(self.config, riwaya, passage.numbering, *numbers, *formulas)
            is_claimed = numbers == (claim.sura, claim.aya, claim.aya_end or claim.aya)
        repair = Repair(
            sura=claim.sura, aya=claim.aya, aya_end=claim.aya_end, evidence=str(decision)
        )
        return replace(label, is_listened=True, repair=None if is_claimed else repair)


def can_be_kept(clip: Clip) -> bool:
    """Whether a decision has any say over the clip."""
    return clip.sound is not None and (not clip.rejection or clip.rejection.reason in JUDGEMENTS)


def _numbering(clip: Clip) -> Riwaya | None:
    """A Warsh reciter's files may follow either, so theirs is never guessed."""
    if clip.label and clip.label.numbering:
        return clip.label.numbering
    if clip.evidence and clip.evidence.numbering:
        return Riwaya(clip.evidence.numbering)
    return Riwaya.HAFS if clip.claim.riwaya == Riwaya.HAFS else None


def load_review(config: Config, store: Store) -> Review:
    """Empty if the config names no file. A missing one is an error, lest a typo undo a review."""
    location = config.review
    if location is None:
        return Review(config, {})
    try:
        data = store.read(location, size=MAX_REVIEW_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError) as error:
        raise ConfigError(
            f"There is no file {location}, which `review:` names. Move there the file that "
            "the report saved, or remove that line until you have one."
        ) from error
    if len(data) > MAX_REVIEW_BYTES:
        raise ConfigError(f"{location} is over the limit of {MAX_REVIEW_BYTES >> 20} MiB.")
    decisions: dict[str, Decision] = {}
    for decision in _parse(location, data):
        if decisions.setdefault(decision.sha256, decision) != decision:
            raise ConfigError(
                f"{location} has two decisions on {decision.id or decision.sha256}. Remove one."
            )
    return Review(config, decisions)


def _parse(location: str, data: bytes) -> list[Decision]:
    try:
        content = from_json(data.decode("utf-8-sig"))
    except ValueError as error:
        raise ConfigError(
            f"{location} is not JSON in UTF-8 ({error}). Mend it, or save it again from the report."
        ) from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ConfigError(f"{location} was saved by a newer Tahqiq. Upgrade to read it.")
    try:
        return _File.model_validate(content).decisions
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(
            f", decision {part + 1}" if isinstance(part, int) else f", {part}"
            for part in problem["loc"]
            if part != "decisions"
        )
        cause = problem["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{location}{where}: {cause}.") from error
