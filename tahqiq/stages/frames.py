"""Gives the frames of clips, from the cache or else from the acoustic model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import map_ahead
from tahqiq.core.progress import Advance
from tahqiq.listen.feed import feed, feed_stretches
from tahqiq.listen.frames import Frames, PackedFrames
from tahqiq.listen.interface import NUMERICS_VERSION, SAMPLE_RATE, AcousticModel, Wave
from tahqiq.stages.stage import StageContext
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import BlobReader, reading_order

PART_SECONDS = 240
"""A long recording is heard and cached in parts, which bounds memory and what a kill loses."""

_CONTEXT_SECONDS = 2
_LOOKUPS_AT_ONCE = 256


def frames_of(
    context: StageContext, model: AcousticModel, clips: Sequence[Clip], description: str
) -> Iterator[tuple[Clip, Frames]]:
    """Yields each clip once, in no set order. No sound is heard twice, under any name."""
    by_content: dict[str | None, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_content[clip.sha256].append(clip)
    distinct = sorted((copies[0] for copies in by_content.values()), key=reading_order)
    with context.progress.task(description, sum(clip.seconds for clip in distinct)) as advance:
        for clip, frames in _FrameCache(context, model, advance).frames(distinct):
            yield from ((copy, frames) for copy in by_content[clip.sha256])


class _FrameCache:
    def __init__(self, context: StageContext, model: AcousticModel, advance: Advance) -> None:
        self._store, self._model, self._advance = context.store, model, advance
        self._cache = Cache(context.store, context.config.output, "frames", PackedFrames)

    def frames(self, clips: Sequence[Clip]) -> Iterator[tuple[Clip, Frames]]:
        short = [clip for clip in clips if _parts(clip) == 1]
        unheard = []
        for start in range(0, len(short), _LOOKUPS_AT_ONCE):
            some = short[start : start + _LOOKUPS_AT_ONCE]
            for clip, packed in zip(
                some, self._cache.get_many([*map(self._key, some)]), strict=True
            ):
                if packed:
                    self._advance(clip.seconds)
                    yield clip, packed.unpacked()
                else:
                    unheard.append(clip)
        yield from self._hear_short(unheard)
        with BlobReader(self._store, whole=True) as reader:
            yield from ((c, self._hear_long(reader, c)) for c in clips if _parts(c) > 1)

    def _hear_short(self, clips: Sequence[Clip]) -> Iterator[tuple[Clip, Frames]]:
        def hear(batch: list[tuple[Clip, Wave]]) -> list[tuple[Clip, Frames]]:
            heard = self._listen([wave for _, wave in batch])
            return [(clip, frames) for (clip, _), frames in zip(batch, heard, strict=True)]

        saved: Iterable[None] = ()
        with (
            closing(feed(self._store, clips)) as batches,
            # The model goes on while a batch is aligned and saved, which in a bucket takes long.
            ThreadPoolExecutor(1) as listener,
            ThreadPoolExecutor(REQUESTS_AT_ONCE) as savers,
        ):
            for batch in map_ahead(listener, hear, batches, ahead=1):
                list(saved)  # This raises what went wrong in saving the batch before.
                keys = [self._key(clip) for clip, _ in batch]
                saved = savers.map(self._cache.put, keys, [PackedFrames.of(f) for _, f in batch])
                self._advance(sum(clip.seconds for clip, _ in batch))
                yield from batch
            list(saved)

    def _hear_long(self, reader: BlobReader, clip: Clip) -> Frames:
        count = _parts(clip)
        found = self._cache.get_many([self._key(clip, part) for part in range(count)])
        parts = {part: packed.unpacked() for part, packed in enumerate(found) if packed}
        self._advance(clip.seconds * len(parts) / count)
        if unheard := [part for part in range(count) if part not in parts]:
            stretches = [_samples(part, is_last=part == count - 1) for part in unheard]
            with closing(feed_stretches(reader, clip, stretches)) as waves:
                for part, wave in zip(unheard, waves, strict=True):
                    (frames,) = self._listen([wave])
                    own = frames[round(_CONTEXT_SECONDS * frames.rate) if part else 0 :]
                    parts[part] = own[
                        : round(PART_SECONDS * own.rate) if part < count - 1 else None
                    ]
                    self._cache.put(self._key(clip, part), PackedFrames.of(parts[part]))
                    self._advance(clip.seconds / count)
        return Frames.joined([parts[part] for part in range(count)])

    def _listen(self, waves: Sequence[Wave]) -> list[Frames]:
        if len(heard := self._model.frames(waves)) != len(waves):
            raise ConfigError(
                f"listen.aligner: {self._model.identity} gave {len(heard)} answers to "
                f"{len(waves)} clips. It must give one for each."
            )
        return heard

    def _key(self, clip: Clip, part: int = 0) -> str:
        return digest_of(NUMERICS_VERSION, self._model.identity, clip.sha256, part)


def _parts(clip: Clip) -> int:
    """Counts the parts. The last one is between a half and one and a half of the usual length."""
    return max(round(clip.seconds / PART_SECONDS), 1)


def _samples(part: int, *, is_last: bool) -> range:
    start = max(part * PART_SECONDS - _CONTEXT_SECONDS, 0)
    stop = (part + 1 + is_last) * PART_SECONDS + _CONTEXT_SECONDS
    return range(start * SAMPLE_RATE, stop * SAMPLE_RATE)
