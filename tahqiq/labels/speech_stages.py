"""Declares how the stages that label recitations treat speech in any language."""

from collections.abc import Sequence
from dataclasses import replace

from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.core.clips import Clip
from tahqiq.core.evidence import Check
from tahqiq.labels.limits import within_limits
from tahqiq.labels.speech import given_text, label_speech
from tahqiq.labels.stages import FOR_CLAIMS
from tahqiq.labels.transcribing import transcribe
from tahqiq.listen.load import model_settings
from tahqiq.stages.stage import Result, Work


def _transcribe(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    source, usable = work.section(SampleTarsConfig), [c for c in clips if not c.rejection]
    needed = {c.id for c in usable if source.check_transcripts or not given_text(c)}
    wanted = [c for c in usable if c.id in needed or work.config.listen.transcribe_all]
    heard = transcribe(work, wanted, source.language)
    heard |= {id_: replace(heard[id_], check=Check.TRANSCRIPT) for id_ in needed}
    return Result([replace(c, evidence=heard.get(c.id, c.evidence)) for c in clips])


def _label(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    rows = [clip if clip.rejection else label_speech(clip, work.config.labels) for clip in clips]
    return within_limits(work, Result(rows))


def _transcript_settings(work: Work) -> object:
    listen, source = work.config.listen, work.section(SampleTarsConfig)
    own = source.language, source.check_transcripts
    return model_settings(listen), listen.transcribe_all, own


_USUAL = {stage.name: stage for stage in FOR_CLAIMS}
FOR_SPEECH = (
    replace(_USUAL["alignments"], run=lambda work, clips: Result(clips), settings=lambda w: None),
    replace(_USUAL["transcripts"], run=_transcribe, settings=_transcript_settings),
    replace(_USUAL["labels"], run=_label),
)
