"""Puts a dataset's clips and words back into the recordings that they came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from tahqiq.core.clips import TimedWord
from tahqiq.core.items import Origin, Reason
from tahqiq.core.rows import RecitationRow, RejectedRow, SpeechRow
from tahqiq.datasets.published import REJECTED, Dataset
from tahqiq.export.utterances import words_of

_TimedClip = tuple[SpeechRow, Sequence[TimedWord]]


class SpokenWord(Struct, kw_only=True):
    text: str
    word: int | None
    start: float
    end: float
    score: float
    is_repeat: bool


class Segment(Struct, kw_only=True):
    type: Literal["ayah", "formula", "speech", "rejected"]
    start: float
    end: float
    sura: int | None = None
    aya: int | None = None
    text: str = ""
    reason: str | None = None
    clips: list[str]
    words: list[SpokenWord] = []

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


def timelines(dataset: Dataset) -> Iterator[Timeline]:
    """Yields one for each recording with a timed word, and holds no other's words meanwhile."""
    rows = sorted((row for _, row in dataset.kept(SpeechRow)), key=attrgetter("id"))
    left_out = defaultdict(list)
    for cut in dataset.records(REJECTED):
        if isinstance(cut, RejectedRow) and cut.origin:
            left_out[cut.origin.id].append(_left_out(cut, cut.origin))
    counts = Counter(_origin(row).id for row in rows)
    begun: dict[str, list[_TimedClip]] = defaultdict(list)
    for row, words in zip(rows, words_of(dataset, (row.id for row in rows)), strict=True):
        id_ = _origin(row).id
        begun[id_].append((row, words))
        if len(begun[id_]) == counts[id_]:
            clips = sorted(begun.pop(id_), key=lambda clip: _origin(clip[0]).start)
            if any(words for _, words in clips):
                yield _timeline(clips, left_out[id_])


def _origin(row: SpeechRow) -> Origin:
    """Takes a file that was not cut for the one piece of itself."""
    end = round(row.duration, 3)
    return row.origin or Origin(
        id=row.id, path=row.path, member=row.member, sha256=row.sha256, start=0, end=end, whole=end
    )


def _left_out(row: RejectedRow, at: Origin) -> Segment:
    kind: Literal["formula", "rejected"]
    kind = "formula" if row.reason == Reason.FORMULA_ONLY else "rejected"
    return Segment(type=kind, start=at.start, end=at.end, reason=row.reason, clips=[row.id])


def _timeline(clips: Sequence[_TimedClip], left_out: Sequence[Segment]) -> Timeline:
    said: set[object] = set()
    found = [segment for row, words in clips for segment in _segments(row, words, said)]
    segments: list[Segment] = []
    for segment in sorted([*found, *left_out], key=attrgetter("start")):
        if segments and _goes_on(last := segments[-1], segment):
            last.end, last.text = segment.end, f"{last.text} {segment.text}"
            last.clips += segment.clips
            last.words += segment.words
        else:
            segments.append(segment)
    row = clips[0][0]
    origin, recited = _origin(row), row if isinstance(row, RecitationRow) else None
    return Timeline(
        id=origin.id,
        path=origin.path,
        member=origin.member,
        sha256=origin.sha256,
        duration=origin.whole,
        speaker=row.speaker,
        riwaya=recited.riwaya if recited else None,
        numbering=recited.numbering if recited else None,
        segments=segments,
    )


def _segments(row: SpeechRow, words: Sequence[TimedWord], said: set[object]) -> Iterator[Segment]:
    """Divides a clip by ayah, and adds its words to those that the recording has `said`."""
    at, sura = _origin(row), row.sura if isinstance(row, RecitationRow) else None
    if not words:
        yield Segment(type="speech", start=at.start, end=at.end, text=row.text, clips=[row.id])
    for aya, own in groupby(words, attrgetter("aya")):
        spoken = []
        for word in own:
            place = sura, aya, word.word, word.text  # One word may be written as two.
            start, end = (min(round(at.start + time, 3), at.end) for time in (word.start, word.end))
            facts = {"start": start, "end": end, "score": round(word.score, 3)}
            is_repeat = bool(aya) and place in said
            spoken.append(SpokenWord(text=word.text, word=word.word, is_repeat=is_repeat, **facts))
            said.add(place)
        yield Segment(
            type="ayah" if aya else "formula" if sura else "speech",
            start=spoken[0].start,
            end=spoken[-1].end,
            sura=sura if aya else None,
            aya=aya,
            text=" ".join(word.text for word in spoken) if sura else row.text,
            clips=[row.id],
            words=spoken,
        )


def _goes_on(before: Segment, after: Segment) -> bool:
    """Tells whether they are two cuts of one ayah."""
    return bool(before.aya) and (before.sura, before.aya) == (after.sura, after.aya)
