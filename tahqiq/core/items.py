"""Defines what every input has: an id, a place, and perhaps a reason to be left out."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self


class Split(StrEnum):
    TRAIN = "train"
    VALID = "valid"
    TEST = "test"


class Reason(StrEnum):
    """Says why an item is in `rejected.jsonl`."""

    BENCHMARK = "benchmark"
    """It is among the benchmark clips that `split.exclude` names."""
    CHECKSUM = "checksum"
    """It does not match its listed checksum, or its bytes changed while its size and dates did
    not."""
    DAMAGED = "damaged"
    """It cannot be read or decoded to its end."""
    DUPLICATE = "duplicate"
    """It is a copy of another item."""
    DURATION = "duration"
    """It is too short or too long."""
    EXCLUDED = "excluded"
    """Its publisher or the config says to skip it."""
    FILTERED = "filtered"
    """A rule under `filter` drops it."""
    FORMULA_ONLY = "formula_only"
    """It holds only a formula, such as the basmala."""
    INCOMPLETE = "incomplete"
    """It lacks a part, such as one camera."""
    NO_LABEL = "no_label"
    """No text can be given to it."""
    OTHER_SPEECH = "other_speech"
    """It holds speech that is not the text, such as a translation."""
    OVER_CAP = "over_cap"
    """Its speaker already has `split.max_hours_per_reciter`."""
    REVIEW = "review"
    """A person rejected it."""
    SILENT = "silent"
    """It holds no voice."""
    TEST_VOICE = "test_voice"
    """It may be in the voice of a speaker who is in test."""
    TOO_FAST = "too_fast"
    """It has more text than a CTC model could align."""
    TOO_LARGE = "too_large"
    """It is past one of the [limits](limits.md) on size."""
    UNRECOGNIZED = "unrecognized"
    """Its name or content is not what this kind of source holds."""
    UNSURE = "unsure"
    """Its confidence is under `labels.min_confidence`, so a word may not be as its text has it."""
    WRONG_LABEL = "wrong_label"
    """The model did not hear the text that is claimed."""


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: Reason
    detail: str
    """Says in a sentence what is wrong and what to do."""


@dataclass(frozen=True, slots=True)
class Blob:
    """Says where an item's bytes lie: a file, a tar member or a Parquet row."""

    path: str
    """It is absolute, or a URL."""
    member: str | None = None
    """Gives the name inside a tar, or `row/N` inside a Parquet file."""
    offset: int | None = None
    """Says where a tar member's bytes start in the uncompressed tar."""
    size: int | None = None

    @property
    def position(self) -> tuple[str, int, int, str]:
        """This key sorts blobs as they lie in their containers, so `row/9` precedes `row/10`."""
        member = self.member or ""
        return self.path, self.offset or 0, len(member), member


@dataclass(frozen=True, slots=True, kw_only=True)
class Stretch:
    """Is a part of an item's sound."""

    id: str
    path: str
    member: str | None
    sha256: str | None
    start: float
    """It is in seconds, as `end` is."""
    end: float

    def steps(self, rate: float) -> range:
        """Returns the stretch in samples or frames, of which a second has `rate`."""
        return range(round(self.start * rate), round(self.end * rate))


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin(Stretch):
    """A piece was cut from this stretch of another item."""

    pause_before: float = 0.0
    """These seconds since the piece before it, or since the item's start, are in no piece.

    They are negative where two rows of a table overlap.
    """
    pause_after: float = 0.0
    """Only the last piece has any."""
    whole: float = 0.0
    """The length of the item, which its pieces and their pauses add up to."""
    moved_from: tuple[float, ...] = ()
    """Where a person's decision has moved the piece's edges, these are the model's."""
    taken_before: Stretch | None = None
    """Where its publisher cut too late, the piece starts with this stretch of another file."""
    taken_after: Stretch | None = None
    """Likewise, the piece ends with this. The other file counts such seconds among its pauses."""

    @property
    def lead(self) -> float:
        """Returns the second of the piece at which its own file's stretch starts."""
        return self.taken_before.end - self.taken_before.start if self.taken_before else 0.0

    @property
    def zero(self) -> float:
        """Returns the second of its own file from which the piece's times count."""
        return self.start - self.lead

    @property
    def taken(self) -> float:
        """Returns the seconds that the piece has from other files."""
        after = self.taken_after
        return self.lead + (after.end - after.start if after else 0.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """An item passes through every stage, rejected or not, so that nothing vanishes."""

    id: str
    source: str
    blob: Blob
    sha256: str | None = None
    flags: tuple[str, ...] = ()
    rejection: Rejection | None = None
    origin: Origin | None = None

    @property
    def seconds(self) -> float:
        """Returns how long it plays, where that is known."""
        return 0.0

    @property
    def is_heard(self) -> bool:
        """Tells whether a model has aligned or transcribed it."""
        return False

    def rejected(self, reason: Reason, detail: str) -> Self:
        """Returns a rejected copy. The first rejection stands, as it is nearest to the cause."""
        return self if self.rejection else replace(self, rejection=Rejection(reason, detail))

    def stretch(self, start: float, end: float) -> Origin:
        """Returns the origin of a piece that is cut from this item."""
        path, member = self.blob.path, self.blob.member
        return Origin(
            id=self.id, path=path, member=member, sha256=self.sha256, start=start, end=end
        )

    def flagged(self, *flags: str) -> Self:
        return replace(self, flags=tuple(sorted({*self.flags, *flags}))) if flags else self
