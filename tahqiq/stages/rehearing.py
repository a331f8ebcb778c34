"""Has the large model hear again the stretches that the fast one is unsure of."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.digests import digest_of
from tahqiq.core.evidence import Span
from tahqiq.listen.feed import SECONDS_PER_CORE, SoundReader, feed_stretches
from tahqiq.listen.frame_cache import FrameCache
from tahqiq.listen.frames import BLANK, Frames, runs_of
from tahqiq.listen.interface import NUMERICS_VERSION, AcousticModel, Wave
from tahqiq.listen.load import large_aligner_of, open_aligner
from tahqiq.stages.stage import StageContext
from tahqiq.stages.takes import Take

_MARGIN_SECONDS = 1.6
"""So much is heard on either side. The two models' frames are joined in its outer half."""


class _Doubt(NamedTuple):
    take: Take
    frames: range

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.take.frames.rate


def large_opener(context: StageContext) -> Callable[[], AcousticModel] | None:
    """Gives what opens the large model, if the config has one for its aligner."""
    if (large := large_aligner_of(context.config.listen)) is None:
        return None
    return partial(open_aligner, large, context.progress, "listen.large_aligner")


def rehear(
    context: StageContext, model: AcousticModel, takes: Sequence[tuple[Take, Sequence[Span]]]
) -> None:
    """Puts the model's frames in place of each take's own, around these spans."""
    cache = FrameCache(context.store, context.config.output)

    def key(stretch: _Doubt) -> str:
        parts = stretch.take.samples(stretch.frames)
        sound = [(clip.sound_key, own.start, own.stop) for clip, own in parts]
        return digest_of(NUMERICS_VERSION, model.identity, sound)

    stretches = [each for take, spans in takes for each in _stretches(take, spans)]
    unheard = []
    for stretch, frames in zip(stretches, cache.get_many([*map(key, stretches)]), strict=True):
        if frames is None:
            unheard.append(stretch)
        else:
            _splice(stretch, frames)
    seconds = sum(stretch.seconds for stretch in unheard)
    with (
        context.progress.task("Listening again", seconds) as advance,
        SoundReader(context.store, context.scratch) as reader,
        cache.saving() as save,
    ):
        for batch in _batches(reader, unheard):
            heard = model.frames([wave for _, wave in batch])
            for (stretch, _), frames in zip(batch, heard, strict=True):
                save({key(stretch): frames})
                _splice(stretch, frames)
                advance(stretch.seconds)


def _stretches(take: Take, spans: Sequence[Span]) -> Iterator[_Doubt]:
    rate, is_due = take.frames.rate, np.zeros(len(take.frames), np.bool_)
    step, margin = round(SECONDS_PER_CORE * rate), round(_MARGIN_SECONDS * rate)
    for span in spans:
        is_due[max(round(span.start * rate) - margin, 0) : round(span.end * rate) + margin] = True
    for own in runs_of(is_due):
        # Whatever is long is heard in parts, which bounds memory and what a kill loses.
        for first in range(0, max(len(own) - margin, 1), step):
            yield _Doubt(take, own[first : first + step + margin])


def _waves(reader: SoundReader, stretches: Sequence[_Doubt]) -> Iterator[Wave]:
    """Gives each stretch its sound, across any seams, and reads each recording once."""
    parts = [[*stretch.take.samples(stretch.frames)] for stretch in stretches]
    groups = ([*own] for _, own in groupby(chain(*parts), lambda part: part[0].id))
    waves = chain.from_iterable(
        feed_stretches(reader, own[0][0], [samples for _, samples in own]) for own in groups
    )
    return (np.concatenate([*islice(waves, len(own))]) for own in parts)


def _batches(
    reader: SoundReader, stretches: Sequence[_Doubt]
) -> Iterator[list[tuple[_Doubt, Wave]]]:
    batch: list[tuple[_Doubt, Wave]] = []
    for pair in zip(stretches, _waves(reader, stretches), strict=True):
        batch.append(pair)
        if sum(stretch.seconds for stretch, _ in batch) > SECONDS_PER_CORE:
            yield batch
            batch = []
    if batch:
        yield batch


def _splice(stretch: _Doubt, heard: Frames) -> None:
    """Changes over where neither model hears a token, as each may place one a frame apart."""
    take, zero = stretch.take, stretch.frames.start
    size = min(len(stretch.frames), len(heard))
    old, new = take.frames[zero : zero + size], heard[:size]
    is_blank = (old.costs[:, BLANK] == 0) & (new.costs[:, BLANK] == 0)
    edge = min(round(_MARGIN_SECONDS * old.rate / 2), size // 2)
    start = _calmest(is_blank[:edge]) if zero else 0
    is_last = stretch.frames.stop == len(take.frames)
    stop = size if is_last else size - _calmest(is_blank[::-1][:edge])
    old.costs[start:stop], old.voice[start:stop] = new.costs[start:stop], new.voice[start:stop]
    take.is_reheard[zero + start : zero + stop] = True


def _calmest(is_blank: NDArray[np.bool_]) -> int:
    longest = max(runs_of(is_blank), key=len, default=range(len(is_blank)))
    return (longest.start + longest.stop) // 2
