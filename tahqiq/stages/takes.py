"""A take is what was recorded in one go: a file, or several whose sound runs on into the next."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import cast

import numpy as np

from tahqiq.align import seams
from tahqiq.align.transcript import Transcript
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Span
from tahqiq.core.items import Stretch
from tahqiq.core.sound import AudioInfo
from tahqiq.labels.claims import ayah_words
from tahqiq.listen.feed import SoundReader, feed_stretches
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import SAMPLE_RATE

_MOST_FILES_BEFORE_A_SURAH, _MOST_FILES = 200, 500
"""These bound a take's memory. No surah has as many ayat as lie between the two."""
_SPANS_BESIDE_A_SEAM = 8


@dataclass(slots=True)
class File:
    clip: Clip
    frames: Frames
    start: float = 0.0
    """The take has the file's sound from this second to `end`, without an encoder's padding."""
    end: float = field(init=False)

    def __post_init__(self) -> None:
        self.end = self.clip.seconds

    @property
    def steps(self) -> slice:
        is_trimmed, rate = self.end < self.clip.seconds, self.frames.rate
        return slice(round(self.start * rate), round(self.end * rate) if is_trimmed else None)

    def stretch(self, start: float, end: float) -> Stretch:
        clip, times = self.clip, {"start": round(start, 3), "end": round(end, 3)}
        return Stretch(
            id=clip.id, path=clip.blob.path, member=clip.blob.member, sha256=clip.sha256, **times
        )


class Take:
    def __init__(self, files: Sequence[File]) -> None:
        self.files = files
        lengths = [len(file.frames.voice[file.steps]) / file.frames.rate for file in files[:-1]]
        self.starts = [*accumulate(lengths, initial=0.0)]
        """Each file's sound starts at this second of the take."""
        self.seconds = self.starts[-1] + files[-1].end - files[-1].start
        self.frames = seams.joined([file.frames[file.steps] for file in files])
        self.is_reheard = np.zeros(len(self.frames), np.bool_)
        """It says for each frame whether the large model gave it."""

    def samples(self, frames: range) -> Iterator[tuple[Clip, range]]:
        """Yields the recordings, and their samples, that some of the take's frames are of."""
        rate, hop = self.frames.rate, round(SAMPLE_RATE / self.frames.rate)
        edges = [*(round(start * rate) for start in self.starts), len(self.frames)]
        for file, (first, stop) in zip(self.files, pairwise(edges), strict=True):
            own = range(max(first, frames.start), min(stop, frames.stop))
            origin, is_trimmed = file.clip.origin, file.end < file.clip.seconds
            zero = round((file.start + (origin.start if origin else 0)) * SAMPLE_RATE)
            start, end = (zero + (edge - first) * hop for edge in (own.start, own.stop))
            if own:
                ends_file = is_trimmed and own.stop == stop
                yield (
                    file.clip.whole,
                    range(start, round(file.end * SAMPLE_RATE) if ends_file else end),
                )

    def divided(
        self, spans: Sequence[Span], text: Transcript
    ) -> Iterator[tuple[File, list[Span], tuple[Stretch, ...]]]:
        """Gives each file its spans and, if a seam beside it moves, the sound that they are on."""
        moves, edges, middles = [0.0], [0], [(span.start + span.end) / 2 for span in spans]
        for (before, after), seam in zip(pairwise(self.files), self.starts[1:], strict=True):
            at = bisect_left(middles, seam)
            near = spans[max(at - _SPANS_BESIDE_A_SEAM, 0) : at + _SPANS_BESIDE_A_SEAM]
            parting = seams.parting_for(seam, near, text, self.frames)
            giver = before if parting.words < seam else after
            if max(abs(each - seam) for each in parting) >= (giver.end - giver.start) / 2:
                parting = seams.Parting(seam, seam)
            moves.append(parting.sound - seam)
            edges.append(bisect_left(middles, parting.words))
        moves, edges = [*moves, 0.0], [*edges, len(spans)]
        cuts = [*map(sum, zip([*self.starts, self.seconds], moves, strict=True))]
        for at, file in enumerate(self.files):
            stretches = self._stretches(at, moves[at], moves[at + 1])
            zero = cuts[at] if moves[at] else cuts[at] - file.start
            length = sum(s.end - s.start for s in stretches) or file.clip.seconds
            own = spans[edges[at] : edges[at + 1]]
            yield file, [_from(span, zero, length) for span in own], stretches

    def _stretches(self, at: int, early: float, late: float) -> tuple[Stretch, ...]:
        if not (early or late):
            return ()
        file = self.files[at]
        start = file.start + max(early, 0) if early else 0.0
        stretches = [file.stretch(start, file.end + min(late, 0) if late else file.clip.seconds)]
        if early < 0:
            before = self.files[at - 1]
            stretches.insert(0, before.stretch(before.end + early, before.end))
        if late > 0:
            after = self.files[at + 1]
            stretches.append(after.stretch(after.start, after.start + late))
        return tuple(stretches)


def takes_of(
    clips: Sequence[Clip],
    heard: Iterable[tuple[Clip, Frames]],
    numbering: Numbering,
    reader: SoundReader,
) -> Iterator[Take]:
    """Joins a reciter's files. `heard` has the frames of each of the clips, in any order."""
    waiting: dict[str, Frames] = {}
    files: list[File] = []
    heard = iter(heard)
    for clip in sorted(clips, key=lambda c: (c.claim.sura or 0, c.claim.aya or 0, c.id)):
        while clip.id not in waiting:
            other, frames = next(heard)
            waiting[other.id] = frames
        file = File(clip, waiting.pop(clip.id))
        most = _MOST_FILES_BEFORE_A_SURAH if clip.claim.aya == 1 else _MOST_FILES
        if 0 < len(files) < most and _runs_on(files[-1], file, numbering):
            files[-1].end -= _padding(reader, files[-1].clip, is_at_the_end=True)
            file.start = _padding(reader, clip, is_at_the_end=False)
        elif files:
            yield Take(files)
            files = []
        files.append(file)
    next(heard, None)  # It saves the last frames as it ends.
    if files:
        yield Take(files)


def _runs_on(before: File, after: File, numbering: Numbering) -> bool:
    one, other = before.clip, after.clip
    if one.origin or other.origin or min(one.seconds, other.seconds) < 4 * seams.EDGE_SECONDS:
        return False
    first, second = (ayah_words(clip.claim, numbering) for clip in (one, other))
    rates = {cast(AudioInfo, clip.sound).sample_rate for clip in (one, other)}
    is_next = first and second and first.stop == second.start
    return bool(is_next and len(rates) == 1 and seams.runs_on(before.frames, after.frames))


def _padding(reader: SoundReader, clip: Clip, *, is_at_the_end: bool) -> float:
    size = round(seams.EDGE_SECONDS * SAMPLE_RATE)
    start = round(clip.seconds * SAMPLE_RATE) - size if is_at_the_end else 0
    (edge,) = feed_stretches(reader, clip, [range(start, start + size)])
    return seams.padding(edge[::-1] if is_at_the_end else edge)


def _from(span: Span, zero: float, length: float) -> Span:
    start, end = (round(min(max(time - zero, 0), length), 3) for time in (span.start, span.end))
    return replace(span, start=start, end=end)
