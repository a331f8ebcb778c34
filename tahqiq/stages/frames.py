"""Gives the frames of clips, from the cache or else from the acoustic model."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from typing import NamedTuple

from tahqiq.core.clips import Clip
from tahqiq.core.collector import return_freed_memory
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import read_ahead
from tahqiq.listen.feed import SoundReader, feed, feed_stretches
from tahqiq.listen.frame_cache import FrameCache
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import NUMERICS_VERSION, SAMPLE_RATE, AcousticModel, Wave
from tahqiq.stages.stage import StageContext
from tahqiq.store.containers.blobs import reading_order

PART_SECONDS = 240
"""A long recording is heard and cached in parts, which bounds memory and what a kill loses."""

_CONTEXT_SECONDS = 2
_LOOKUPS_AT_ONCE = 256
_BATCHES_AHEAD = 12
"""The model goes on while its caller aligns, which for a long surah takes as long as so many."""


class _Part(NamedTuple):
    clip: Clip
    number: int

    @property
    def is_last(self) -> bool:
        return self.number == _part_count(self.clip) - 1

    @property
    def samples(self) -> range:
        """The model is given these, which reach a little into the parts on either side."""
        start = max(self.number * PART_SECONDS - _CONTEXT_SECONDS, 0)
        stop = (self.number + (2 if self.is_last else 1)) * PART_SECONDS + _CONTEXT_SECONDS
        return range(start * SAMPLE_RATE, stop * SAMPLE_RATE)

    def own(self, heard: Frames) -> Frames:
        """Leaves out the frames that belong to the parts on either side."""
        start = round(_CONTEXT_SECONDS * heard.rate) if self.number else 0
        return heard[start : None if self.is_last else start + round(PART_SECONDS * heard.rate)]


def frames_of(
    context: StageContext, model: AcousticModel, clips: Sequence[Clip], description: str
) -> Iterator[tuple[Clip, Frames]]:
    """Yields each clip once, in no set order. No sound is heard twice, under any name."""
    copies: dict[str | None, list[Clip]] = defaultdict(list)
    for clip in clips:
        copies[clip.whole.sha256].append(clip)
    distinct = sorted((same[0].whole for same in copies.values()), key=reading_order)
    parts = [_Part(clip, number) for clip in distinct for number in range(_part_count(clip))]
    unfinished: dict[str | None, dict[int, Frames]] = defaultdict(dict)
    with context.progress.task(description, sum(clip.seconds for clip in distinct)) as advance:
        for (clip, number), frames in _Hearing(context, model).frames(parts):
            found, count = unfinished[clip.sha256], _part_count(clip)
            found[number] = frames
            advance(clip.seconds / count)
            if len(found) == count:
                del unfinished[clip.sha256]
                whole = Frames.joined([found[number] for number in range(count)])
                yield from ((copy, _own(whole, copy)) for copy in copies[clip.sha256])


def _own(whole: Frames, clip: Clip) -> Frames:
    """Gives a stretch of a recording its own frames, and at least one."""
    if clip.origin is None:
        return whole
    steps = clip.origin.steps(whole.rate)
    start = min(steps.start, len(whole) - 1)
    return whole[start : max(steps.stop, start + 1)]


class _Hearing:
    def __init__(self, context: StageContext, model: AcousticModel) -> None:
        self._model = model
        self._reader = SoundReader(context.store, context.scratch)
        self._cache = FrameCache(context.store, context.config.output)

    def frames(self, parts: Sequence[_Part]) -> Iterator[tuple[_Part, Frames]]:
        unheard, left = [], iter(parts)
        while some := list(islice(left, _LOOKUPS_AT_ONCE)):
            cached = self._cache.get_many([self._key(part) for part in some])
            for part, frames in zip(some, cached, strict=True):
                if frames is None:
                    unheard.append(part)
                else:
                    yield part, frames
        return_freed_memory()  # Hearing is when a run holds most.
        with (
            self._reader,
            closing(self._batches(unheard)) as batches,
            self._cache.saving() as save,
        ):

            def hear(batch: list[tuple[_Part, Wave]]) -> list[tuple[_Part, Frames]]:
                heard = self._hear(batch)
                save({self._key(part): frames for part, frames in heard})
                return heard

            with closing(read_ahead(map(hear, batches), _BATCHES_AHEAD)) as heard:
                yield from chain.from_iterable(heard)

    def _batches(self, parts: Sequence[_Part]) -> Generator[list[tuple[_Part, Wave]], None, None]:
        """Yields the parts of long clips one by one, and then short clips, which end sooner."""
        long = (part for part in parts if _part_count(part.clip) > 1)
        for clip, own in groupby(long, lambda part: part.clip):
            due = list(own)
            waves = feed_stretches(self._reader, clip, [part.samples for part in due])
            yield from ([pair] for pair in zip(due, waves, strict=True))
        for batch in feed(self._reader, [p.clip for p in parts if _part_count(p.clip) == 1]):
            yield [(_Part(clip, 0), wave) for clip, wave in batch]

    def _hear(self, batch: list[tuple[_Part, Wave]]) -> list[tuple[_Part, Frames]]:
        if len(heard := self._model.frames([wave for _, wave in batch])) != len(batch):
            raise ConfigError(
                f"listen.aligner: {self._model.identity} gave {len(heard)} answers to "
                f"{len(batch)} clips. It must give one for each."
            )
        return [(part, part.own(frames)) for (part, _), frames in zip(batch, heard, strict=True)]

    def _key(self, part: _Part) -> str:
        return digest_of(NUMERICS_VERSION, self._model.identity, part.clip.sound_key, part.number)


def _part_count(clip: Clip) -> int:
    """Counts the parts. The last one is between a half and one and a half of the usual length."""
    return max(round(clip.seconds / PART_SECONDS), 1)
