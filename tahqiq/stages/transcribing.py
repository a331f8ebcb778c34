"""Has the listener transcribe clips, and never the same sound twice."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Evidence
from tahqiq.listen.feed import SoundReader, feed
from tahqiq.listen.interface import NUMERICS_VERSION
from tahqiq.stages.stage import StageContext
from tahqiq.store.cache import Cache


def transcribe(
    context: StageContext, clips: Sequence[Clip], language: str | None
) -> dict[str, Evidence]:
    """Returns each clip's evidence with its transcript, by its id. No clips need no model."""
    if not clips:
        return {}
    listener = context.listener()
    cache = Cache(context.store, context.config.output, "transcripts", str)

    def key(clip: Clip) -> str:
        model = NUMERICS_VERSION, listener.identity, language
        stretch = (clip.origin.start, clip.origin.end) if clip.origin else (0, None)
        return digest_of(model, clip.whole.sound_key, stretch, ())

    distinct = {key(clip): clip for clip in clips}
    texts = dict(zip(distinct, cache.get_many(list(distinct)), strict=True))
    unheard = [distinct[key] for key, text in texts.items() if text is None]
    with (
        context.progress.task("Transcribing", sum(clip.seconds for clip in unheard)) as advance,
        SoundReader(context.store, context.scratch) as reader,
        closing(feed(reader, unheard)) as batches,
        cache.saving() as save,
    ):
        for batch in batches:
            heard = listener.transcribe([wave for _, wave in batch], language)
            if len(heard) != len(batch):
                raise ConfigError(
                    f"listen.model: {listener.identity} gave {len(heard)} answers to "
                    f"{len(batch)} clips. A listener must give one for each."
                )
            new = {key(clip): text for (clip, _), text in zip(batch, heard, strict=True)}
            save(new)
            texts.update(new)
            advance(sum(clip.seconds for clip, _ in batch))
    return {
        clip.id: replace(
            clip.evidence or Evidence(), model=listener.identity, transcript=texts[key(clip)]
        )
        for clip in clips
    }
