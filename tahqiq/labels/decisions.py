"""Reads the file of decisions that the report saves."""

from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, model_validator
from pydantic_core import from_json

from tahqiq.config.section import AnyCase, Section
from tahqiq.core.clips import Numbering
from tahqiq.core.errors import ConfigError
from tahqiq.quran.text import Passage
from tahqiq.store import Store
from tahqiq.store.reading import text_of

FORMAT_VERSION = 1
MAX_REVIEW_BYTES = 64 << 20
MAX_TEXT_LENGTH = 10_000

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH)]


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RELABEL = "relabel"


class ReviewDecision(Section):
    """Holds one decision. The report names the label in an `accept` too, so no model changes it."""

    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$"), AnyCase]
    id: str | None = None
    """It is for people to read. The hash alone finds the clip."""
    action: Annotated[Action, AnyCase]
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    numbering: Annotated[Numbering, AnyCase] | None = None
    has_basmala: bool = False
    has_istiadha: bool = False
    text: Text | None = None
    """Stands in for the numbers, for what is not a whole ayah."""
    note: Text | None = None

    def __str__(self) -> str:
        done = {"accept": "accepted", "reject": "rejected", "relabel": "relabelled"}[self.action]
        label = self.text or self.passage(Numbering.HAFS)
        said = f"A reviewer {done} it" + (f" as {label}." if label else ".")
        return f"{said} Note: {self.note}" if self.note else said

    def passage(self, numbering: Numbering) -> Passage | None:
        """Returns the passage that it names, in `numbering` unless it names its own."""
        if self.sura is None or self.aya is None:
            return None
        last = self.aya if self.aya_end is None else self.aya_end
        return Passage(self.numbering or numbering, self.sura, self.aya, last)

    @model_validator(mode="after")
    def _one_possible_label(self) -> Self:
        passages = [passage for numbering in Numbering if (passage := self.passage(numbering))]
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
    decisions: list[ReviewDecision] = Field(fail_fast=True)


def read_decisions(store: Store, location: str) -> Mapping[str, ReviewDecision]:
    """Returns them by SHA-256. A missing file is an error, lest a typing error undo a review."""
    try:
        data = store.read(location, size=MAX_REVIEW_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError) as error:
        raise ConfigError(
            f"There is no file {location}, which `review:` names. Move there the file that "
            "the report saved, or remove that line until you have one."
        ) from error
    if len(data) > MAX_REVIEW_BYTES:
        raise ConfigError(f"{location} is over the limit of {MAX_REVIEW_BYTES >> 20} MiB.")
    return _by_hash(location, data)


@lru_cache(maxsize=1)  # Each partition asks for the same file.
def _by_hash(location: str, data: bytes) -> Mapping[str, ReviewDecision]:
    decisions: dict[str, ReviewDecision] = {}
    for decision in _parse(location, data):
        if decisions.setdefault(decision.sha256, decision) != decision:
            raise ConfigError(
                f"{location} has two decisions on {decision.id or decision.sha256}. Remove one."
            )
    return decisions


def _parse(location: str, data: bytes) -> list[ReviewDecision]:
    try:
        content = from_json(text_of(data))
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
