"""The `durations` stage: decodes each clip once, and keeps what that shows."""

from collections.abc import Sequence
from dataclasses import replace

from tahqiq.audio.measure import measure
from tahqiq.clips import Clip
from tahqiq.containers.blobs import BlobReader
from tahqiq.errors import ItemError
from tahqiq.stage import Result, Stage, Work


def _run(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    def measured(clip: Clip) -> Clip:
        try:
            found = measure(reader.read(clip.blob))
        except ItemError as error:
            return replace(clip, rejection=error.rejection)
        return replace(clip, sound=found.sound).flagged(*found.flags)

    with BlobReader(work.store, whole=True) as reader:
        return Result([clip if clip.rejection else measured(clip) for clip in clips])


DURATIONS: Stage[Clip, Clip] = Stage(
    name="durations",
    description="Each clip decoded to its end: length, level, stereo phase and fingerprint.",
    record=Clip,
    run=_run,
)
