"""Defines the one record that every audio source yields, and that each stage adds to."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Blob, Item, Split
from tahqiq.core.sound import AudioInfo, sound_key


class Numbering(StrEnum):
    """A numbering divides the surahs into ayat. Each is named for the riwaya that is printed in it.

    They agree in pairs: Hafs and Shu'ba, Warsh and Qalun, Duri and Susi, Bazzi and Qunbul.
    """

    HAFS = "hafs"
    WARSH = "warsh"
    SHUBA = "shuba"
    QALUN = "qalun"
    DURI = "duri"
    SUSI = "susi"
    BAZZI = "bazzi"
    QUNBUL = "qunbul"


class Riwaya(StrEnum):
    """A riwaya is one transmitted reading of the Quran's words."""

    HAFS = "hafs"
    WARSH = "warsh"
    SHUBA = "shuba"
    QALUN = "qalun"
    DURI = "duri"
    SUSI = "susi"
    BAZZI = "bazzi"
    QUNBUL = "qunbul"

    @property
    def numbering(self) -> Numbering:
        """Its own printed edition follows this numbering."""
        return Numbering(self)

    @property
    def file_numberings(self) -> tuple[Numbering, ...]:
        """Its recordings may carry any of these, as many publishers number them all as Hafs."""
        is_kufan = self in (Riwaya.HAFS, Riwaya.SHUBA)
        return (self.numbering,) if is_kufan else (Numbering.HAFS, self.numbering)


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """Holds what the source says that a clip holds. The numbers may be impossible ones."""

    riwaya: Riwaya | None = None
    """It is None for speech that is not recitation."""
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    text: str | None = None
    edition: str | None = None
    """It is the SHA-256 of the riwaya's text file, so that a new text outdates only its clips."""
    is_riwaya_given: bool = False
    """A table states it, which outranks what is heard."""
    other_riwaya: Riwaya | None = None
    """Listening could not rule out that the folder is in this riwaya."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Repair:
    """Holds the claim that a label replaced, and why."""

    sura: int | None
    aya: int | None
    aya_end: int | None
    evidence: str


@dataclass(frozen=True, slots=True, kw_only=True)
class TimedWord:
    """One word of a label's text, as it was spoken."""

    text: str
    aya: int | None = None
    word: int | None = None
    """It counts from 1 in its ayah. A formula's words have no numbers."""
    start: float
    """It is in seconds into the clip, as `end` is."""
    end: float
    score: float
    sura: int | None = None
    confidence: float | None = None
    """It is the chance that the sound is just this word."""


class MistakeKind(StrEnum):
    LEFT_OUT = "left_out"
    ADDED = "added"
    REPLACED = "replaced"
    REPEATED = "repeated"


@dataclass(frozen=True, slots=True, kw_only=True)
class Mistake:
    """Is a place where a recitation seems to differ from the Quran's text."""

    sura: int
    aya: int
    word: int
    kind: MistakeKind
    expected: str
    """It is that word as it is printed. Something that was added comes after it."""
    heard: str | None
    """These are the phonemes that the model heard there, as vowelled Arabic."""
    start: float
    """It is in seconds into the recording, as `end` is."""
    end: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    """Says what a clip was judged to hold."""

    text: str
    text_diacritized: str | None = None
    text_spoken: str | None = None
    """If the text has numbers or abbreviations, this has them as they were said."""
    numbering: Numbering | None = None
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    has_basmala: bool = False
    has_istiadha: bool = False
    is_listened: bool = False
    repair: Repair | None = None
    word: int | None = None
    """For a part of an ayah, this is its first word in `aya`."""
    word_end: int | None = None
    """For a part of an ayah, this is its last word in `aya_end`."""
    fit: float | None = None
    """How well the sound bears out the text, from 0 to 1."""
    words: tuple[TimedWord, ...] = ()
    confidence: float | None = None
    """It is the chance that the text is exactly what is said."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ClipReview:
    """Tells the later stages what people's decisions made of a clip."""

    decisions: tuple[str, ...] = ()
    """These are the digests of the decisions that are on it, from the oldest."""
    fingerprint: bytes | None = None
    """If its recording was encoded anew, this is how the clip sounded to its reviewer."""
    rules_out_copies: bool = False
    """A person rejected its sound, and not just this copy of it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Clip(Item):
    claim: Claim = Claim()
    speaker: str | None = None
    """Names a reciter's folder, a crowd speaker or a channel, where one is known."""
    sample_id: str | None = None
    members: tuple[Blob, ...] = ()
    """Holds every feature of a sample from a tar, the audio among them."""
    split: Split | None = None
    """It is set where the source itself decides the split."""
    is_filed_under_train: bool = False
    """Its table or folder is named `train`. That sets no `split`, as valid is drawn from there."""
    sound: AudioInfo | None = None
    evidence: Evidence | None = None
    label: Label | None = None
    origin_sound: AudioInfo | None = None
    """A piece has that of the whole recording, by which it is decoded and its copies are found."""
    review: ClipReview | None = None
    mistakes: tuple[Mistake, ...] = ()

    @property
    def seconds(self) -> float:
        if self.sound:
            return self.sound.seconds
        return self.origin.end - self.origin.start + self.origin.taken if self.origin else 0.0

    @property
    def sound_key(self) -> str:
        return sound_key(self.sha256, is_as_played=bool(self.sound and self.sound.is_as_played))

    @property
    def whole(self) -> Self:
        """Returns the recording of a piece that has no file of its own yet, or else the clip."""
        if self.sound or not self.origin:
            return self
        sha256, sound = self.origin.sha256, self.origin_sound
        return replace(self, sha256=sha256, sound=sound, origin=None, origin_sound=None)

    @property
    def is_heard(self) -> bool:
        return bool(self.evidence and (self.evidence.aligner or self.evidence.model))
