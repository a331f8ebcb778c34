"""A decision is what a person found in a span of one recording. A review is a log of them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints, model_validator

from tahqiq.config.section import AnyCase, Section
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Origin
from tahqiq.quran.text import Passage

MAX_TEXT_LENGTH = 10_000
SHORTEST_CUT = 0.1

Interval = tuple[float, float]
"""It gives a start and an end, in seconds into a recording."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT_LENGTH)]

_UNDATED = datetime.min.replace(tzinfo=UTC)


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RELABEL = "relabel"
    MOVE = "move"
    """It sets a cut's edges, and leaves any earlier verdict on the cut as it is."""
    CLEAR = "clear"
    """It takes back earlier decisions on its subject, which may lie in other files."""


_DONE = {
    Action.ACCEPT: "accepted it",
    Action.REJECT: "rejected it",
    Action.RELABEL: "relabelled it",
    Action.MOVE: "moved its edges",
    Action.CLEAR: "took back a decision on it",
}


def _in_milliseconds(cut: str) -> str:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?- ?(\d+(?:\.\d+)?)", cut.strip())):
        raise ValueError(f"{cut!r:.40} is not two times in seconds, such as 8.5-11.5")
    return f"{float(match[1]):.3f}-{float(match[2]):.3f}"


class Subject(Section):
    """A subject names the sound that a person heard, by the bytes that it then had."""

    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$"), AnyCase]
    cut: Annotated[str, AfterValidator(_in_milliseconds)] | None = None
    """It gives the seconds of the recording that were heard, unless all of it was."""
    only: Text | None = None
    """It names one of several copies, to spare the others."""

    @staticmethod
    def of(sha256: str | None, origin: Origin | None) -> "Subject":
        """Returns the subject of a decision on a clip or row."""
        if origin is None:
            return Subject.model_construct(sha256=sha256 or "")
        cut = f"{origin.start:.3f}-{origin.end:.3f}"
        return Subject.model_construct(sha256=origin.sha256 or "", cut=cut)

    @property
    def key(self) -> str:
        return " ".join(filter(None, (self.sha256, self.cut, self.only)))

    @property
    def interval(self) -> Interval | None:
        if self.cut is None:
            return None
        start, end = map(float, self.cut.split("-"))
        return start, end


class ReviewDecision(Subject):
    """Holds one decision. The page names the label in an `accept` too, so no model changes it."""

    id: str | None = None
    """It is the clip's id at the time, and so tells where its recording lay."""
    action: Annotated[Action, AnyCase]
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    numbering: Annotated[Numbering, AnyCase] | None = None
    has_basmala: bool = False
    has_istiadha: bool = False
    text: Text | None = None
    """It gives the words of what is not whole ayat. Numbers then say only where they lie."""
    note: Text | None = None
    start: float | None = Field(default=None, ge=0)
    """It moves a cut's edge to this second of its recording, as `end` does."""
    end: float | None = Field(default=None, ge=0)
    clock: Literal["player", "samples"] = "player"
    """With `samples`, the person heard the file's first track with the gaps in it closed."""
    is_audit: bool = False
    """Says that the clip was drawn at random, and so counts towards the error rate."""
    at: AwareDatetime | None = None
    """Where two decisions overlap, the later one counts."""
    since: AwareDatetime | None = None
    """A `clear` that has it spares the decisions that are older."""

    def __str__(self) -> str:
        label = self.text or self.passage(Numbering.HAFS)
        said = f"A reviewer {_DONE[self.action]}" + (f" as {label}." if label else ".")
        return f"{said} Note: {self.note}" if self.note else said

    @property
    def time(self) -> datetime:
        return self.at or _UNDATED

    @property
    def digest(self) -> str:
        return digest_of(self.model_dump_json(exclude_defaults=True))[:16]

    @property
    def edges(self) -> Interval | None:
        """Returns the span that the cut is to have."""
        if (heard := self.interval) is None:
            return None
        start = heard[0] if self.start is None else self.start
        return start, heard[1] if self.end is None else self.end

    @property
    def names_a_label(self) -> bool:
        return self.sura is not None or bool(self.text)

    @property
    def is_moved(self) -> bool:
        return self.edges != self.interval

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
        if self.action == Action.RELABEL and not self.names_a_label:
            raise ValueError("relabel needs sura and aya, or text")
        return self

    @model_validator(mode="after")
    def _possible_edges(self) -> Self:
        heard, edges = self.interval, self.edges
        has_edges = self.start is not None or self.end is not None
        if self.action == Action.MOVE and not has_edges:
            raise ValueError("move needs start or end")
        if has_edges and not heard:
            raise ValueError("only a cut has edges to move: give cut")
        if heard and edges and self.is_moved and overlap(heard, edges) < SHORTEST_CUT:
            raise ValueError(f"the new edges must keep {SHORTEST_CUT} s of the cut {self.cut}")
        return self


def overlap(one: Interval, other: Interval) -> float:
    """Returns the seconds that both hold, or else less than 0 by the gap between them."""
    return round(min(one[1], other[1]) - max(one[0], other[0]), 3)


def without(whole: Interval, holes: Sequence[Interval]) -> list[Interval]:
    """Returns what is left of an interval, in order."""
    left, (start, end) = [], whole
    for first, last in sorted(hole for hole in holes if overlap(hole, whole) > 0):
        left.append((start, first))
        start = max(start, last)
    return [(first, last) for first, last in (*left, (start, end)) if first < last]


def not_taken_back(log: Sequence[ReviewDecision]) -> list[ReviewDecision]:
    """Returns the decisions of a log, which is oldest first, that no `clear` has taken back."""
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, decision in enumerate(log):
        own = places[decision.key]
        if decision.action != Action.CLEAR:
            own.append(place)
            continue
        while own and log[own[-1]].time >= (decision.since or _UNDATED):
            own.pop()
    return [log[place] for place in sorted(place for own in places.values() for place in own)]


def last_decision_on(clip: Clip, log: Sequence[ReviewDecision]) -> ReviewDecision | None:
    """Returns the last that a run has applied to the clip, or that names it and waits for one."""
    applied = clip.review.decisions if clip.review else ()
    keys = {Subject.of(clip.sha256, clip.origin).key}
    if clip.origin and clip.origin.moved_from:
        start, end = clip.origin.moved_from
        keys.add(Subject.of(clip.sha256, replace(clip.origin, start=start, end=end)).key)
    own = (d for d in reversed(not_taken_back(log)) if d.key in keys or d.digest in applied)
    return next(own, None)
