"""A decision is what a person found of one clip, and a review file holds many."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import PurePath
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from tahqiq.config.section import AnyCase, Section
from tahqiq.core.clips import Numbering
from tahqiq.core.items import Blob, Origin
from tahqiq.quran.text import Passage

MAX_TEXT_LENGTH = 10_000
SHORTEST_CUT = 0.1

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH)]

_UNDATED = datetime.min.replace(tzinfo=UTC)


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RELABEL = "relabel"
    MOVE = "move"
    """It sets a cut's edges, and leaves the rest to the model."""
    CLEAR = "clear"
    """It takes back an earlier decision, which may lie in another file."""


_DONE = {
    Action.ACCEPT: "accepted it",
    Action.REJECT: "rejected it",
    Action.RELABEL: "relabelled it",
    Action.MOVE: "moved its edges",
    Action.CLEAR: "took back a decision on it",
}


class Subject(Section):
    """A subject is the clip that a decision is on. Its hash finds it, under any name."""

    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$"), AnyCase]
    """For a cut, it is that of the whole recording, which no move of an edge changes."""
    cut: Annotated[str, StringConstraints(pattern=r"^\d+\.\d{3}-\d+\.\d{3}$")] | None = None
    """It gives the seconds at which the model cut the piece."""
    only: Text | None = None
    """It names one of several copies, to spare the others."""

    @property
    def key(self) -> str:
        return " ".join(filter(None, (self.sha256, self.cut, self.only)))


class ReviewDecision(Subject):
    """Holds one decision. The page names the label in an `accept` too, so no model changes it."""

    id: str | None = None
    """It is for people to read."""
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
    start: float | None = Field(default=None, ge=0)
    """It moves a cut's edge to this second of its recording, as `end` does."""
    end: float | None = Field(default=None, ge=0)
    is_audit: bool = False
    """Says that the clip was drawn at random, and so counts towards the error rate."""
    at: AwareDatetime | None = None
    """Of two decisions on one subject, the later stands."""

    def __str__(self) -> str:
        label = self.text or self.passage(Numbering.HAFS)
        said = f"A reviewer {_DONE[self.action]}" + (f" as {label}." if label else ".")
        return f"{said} Note: {self.note}" if self.note else said

    @property
    def time(self) -> datetime:
        return self.at or _UNDATED

    @property
    def has_edges(self) -> bool:
        return self.start is not None or self.end is not None

    def passage(self, numbering: Numbering) -> Passage | None:
        """Returns the passage that it names, in `numbering` unless it names its own."""
        if self.sura is None or self.aya is None:
            return None
        last = self.aya if self.aya_end is None else self.aya_end
        return Passage(self.numbering or numbering, self.sura, self.aya, last)

    @model_validator(mode="after")
    def _one_possible_label(self) -> Self:
        if (self.sura is None or self.aya is None) and {self.sura, self.aya, self.aya_end} != {
            None
        }:
            raise ValueError("give both sura and aya")
        named = self.passage(Numbering.HAFS)
        if named and not any(p.exists for p in map(self.passage, Numbering) if p):
            raise ValueError(f"there is no ayah {named}")
        if named and self.text:
            raise ValueError("give either sura and aya, or text")
        if self.action == Action.RELABEL and not (named or self.text):
            raise ValueError("relabel needs sura and aya, or text")
        return self

    @model_validator(mode="after")
    def _possible_edges(self) -> Self:
        if not self.has_edges:
            if self.action == Action.MOVE:
                raise ValueError("move needs start or end")
            return self
        if self.cut is None:
            raise ValueError("only a cut has edges to move: give cut")
        first, last = map(float, self.cut.split("-"))
        start, end = first if self.start is None else self.start, self.end or last
        if round(min(end, last) - max(start, first), 3) < SHORTEST_CUT or self.end == 0:
            raise ValueError(f"the new edges must keep {SHORTEST_CUT} s of the cut {self.cut}")
        return self


Decisions = Mapping[str, ReviewDecision]
"""They are keyed on their subjects."""


def subjects_of(id_: str, sha256: str | None, blob: Blob, origin: Origin | None) -> list[Subject]:
    """Returns each way to name a clip or its row, in pairs: this copy alone, then every copy."""
    whole = origin or blob
    # Publishing adds `~2` to an id that another shard has too.
    name = re.sub(r"~\d+$", "", origin.id if origin else id_)
    only = f"{name} in {PurePath(whole.path).name}" + f":{whole.member}" * bool(whole.member)
    named: list[tuple[str | None, str | None]] = [(sha256, None)]
    if origin:
        start, end = origin.moved_from or (origin.start, origin.end)
        named.insert(0, (origin.sha256, f"{start:.3f}-{end:.3f}"))
    return [
        Subject.model_construct(sha256=hash_, cut=cut, only=copy)
        for hash_, cut in named
        if hash_
        for copy in (only, None)
    ]
