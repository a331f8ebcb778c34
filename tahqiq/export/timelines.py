"""Puts clips and their words back into the recording that they came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from tahqiq.core.clips import TimedWord
from tahqiq.core.items import Origin, Reason
from tahqiq.labels.pieces import SHORTEST_BREATH
from tahqiq.labels.spans import confidence_of


class Letter(Struct):
    """Is one printed letter with its marks. A silent one ends where it starts."""

    text: str
    start: float
    end: float


class TimedClip(NamedTuple):
    id: str
    origin: Origin
    sura: int | None
    text: str
    text_diacritized: str | None
    words: Sequence[TimedWord]
    letters: Sequence[Sequence[Letter]] = ()
    """If letters were timed, these are each word's."""


class SpokenWord(Struct, kw_only=True):
    text: str
    text_diacritized: str | None
    """Where `text` writes a printed word as two, the first has all of it, and the second none."""
    word: int | None
    start: float
    end: float
    score: float
    confidence: float | None
    is_repeat: bool
    letters: list[Letter]

    @property
    def shown(self) -> str:
        return self.text if self.text_diacritized is None else self.text_diacritized


class Breath(Struct):
    """Is a run of words with no pause between them."""

    start: float
    end: float
    text: str


class Segment(Struct, kw_only=True):
    type: Literal["ayah", "formula", "speech", "rejected"]
    start: float
    end: float
    sura: int | None = None
    aya: int | None = None
    text: str = ""
    text_diacritized: str | None = None
    confidence: float | None = None
    reason: str | None = None
    clips: list[str]
    words: list[SpokenWord] = []
    breaths: list[Breath] = []

    @property
    def title(self) -> str:
        return f"{self.sura}:{self.aya}" if self.aya else self.reason or self.type


class Timeline(Struct, kw_only=True):
    """This is the JSON of one recording. Raise its version if a field goes or changes its sense."""

    format_version: int = 1
    id: str
    path: str
    member: str | None
    sha256: str | None
    duration: float
    speaker: str | None
    riwaya: str | None
    numbering: str | None
    segments: list[Segment]


def left_out(id_: str, reason: str, at: Origin) -> Segment:
    kind: Literal["formula", "rejected"]
    kind = "formula" if reason == Reason.FORMULA_ONLY else "rejected"
    return Segment(type=kind, start=at.start, end=at.end, reason=reason, clips=[id_])


def timeline_of(
    clips: Sequence[TimedClip],
    others: Sequence[Segment],
    *,
    speaker: str | None,
    riwaya: str | None,
    numbering: str | None,
) -> Timeline:
    """Takes the clips of one recording in order, and the stretches of it that have no words."""
    said: set[object] = set()
    found = [segment for clip in clips for segment in _segments(clip, said)]
    segments: list[Segment] = []
    for segment in sorted([*found, *others], key=attrgetter("start")):
        if segments and _goes_on(last := segments[-1], segment):
            last.end, last.text = segment.end, f"{last.text} {segment.text}"
            last.clips += segment.clips
            last.words += segment.words
        else:
            segments.append(segment)
    for segment in segments:
        _sum_up(segment)
    origin = clips[0].origin
    return Timeline(
        id=origin.id,
        path=origin.path,
        member=origin.member,
        sha256=origin.sha256,
        duration=origin.whole,
        speaker=speaker,
        riwaya=riwaya,
        numbering=numbering,
        segments=segments,
    )


def printed_words(clip: TimedClip) -> Sequence[str | None]:
    """Gives each timed word its `text_diacritized`, if the clip has one that fits them."""
    printed, words = (clip.text_diacritized or "").split(), clip.words
    if len(printed) == len(words):
        return printed
    are_halves = [False]
    for before, word in pairwise(words):
        is_same = word.word is not None and (before.aya, before.word) == (word.aya, word.word)
        are_halves.append(is_same and before.text != word.text and not are_halves[-1])
    if are_halves.count(False) != len(printed):
        return [None] * len(words)
    left = iter(printed)
    return ["" if is_half else next(left) for is_half in are_halves]


def _segments(clip: TimedClip, said: set[object]) -> Iterator[Segment]:
    """Divides a clip by ayah, and adds its words to those that the recording has `said`."""
    at, sura = clip.origin, clip.sura
    if not clip.words:
        yield Segment(type="speech", start=at.start, end=at.end, text=clip.text, clips=[clip.id])
        return

    def in_recording(time: float) -> float:
        """What a mended clip has taken from the files beside it lies outside its own."""
        return min(max(round(at.zero + time, 3), at.start), at.end)

    words = zip_longest(clip.words, printed_words(clip), clip.letters)
    for aya, own in groupby(words, lambda each: each[0].aya):
        spoken = []
        for word, printed, letters in own:
            place = sura, aya, word.word, word.text  # One word may be written as two.
            spoken.append(
                SpokenWord(
                    text=word.text,
                    text_diacritized=printed,
                    word=word.word,
                    start=in_recording(word.start),
                    end=in_recording(word.end),
                    score=round(word.score, 3),
                    confidence=None if word.confidence is None else round(word.confidence, 4),
                    is_repeat=bool(aya) and place in said,
                    letters=[
                        Letter(each.text, in_recording(each.start), in_recording(each.end))
                        for each in letters or ()
                    ],
                )
            )
            said.add(place)
        yield Segment(
            type="ayah" if aya else "formula" if sura else "speech",
            start=spoken[0].start,
            end=spoken[-1].end,
            sura=sura if aya else None,
            aya=aya,
            text=" ".join(word.text for word in spoken) if sura else clip.text,
            clips=[clip.id],
            words=spoken,
        )


def _goes_on(before: Segment, after: Segment) -> bool:
    """Tells whether they are two cuts of one ayah."""
    return bool(before.aya) and (before.sura, before.aya) == (after.sura, after.aya)


def _sum_up(segment: Segment) -> None:
    """Fills in what follows from a segment's words."""
    if not (words := segment.words):
        return
    if all(word.text_diacritized is not None for word in words):
        segment.text_diacritized = _shown(words)
    segment.confidence = confidence_of(words)
    pauses = (
        at for at, (a, b) in enumerate(pairwise(words), 1) if b.start - a.end >= SHORTEST_BREATH
    )
    groups = (words[first:stop] for first, stop in pairwise([0, *pauses, len(words)]))
    segment.breaths = [Breath(own[0].start, own[-1].end, _shown(own)) for own in groups]


def _shown(words: Iterable[SpokenWord]) -> str:
    return " ".join(word.shown for word in words if word.shown)
