"""Declares how the stages that label recitations treat speech in any language."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tahqiq.config.listen import ListenConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.config.speech import SpeechConfig
from tahqiq.core.clips import Clip, TimedWord
from tahqiq.core.evidence import Check, Evidence
from tahqiq.core.names import comma_separated
from tahqiq.core.results import Note, Result
from tahqiq.labels.limits import longest, within_limits
from tahqiq.labels.recitation import UNSURE
from tahqiq.labels.speech import given_text, label_speech, text_of
from tahqiq.labels.word_times import aligned, as_given, speller, words_in
from tahqiq.listen.load import aligner_settings, model_settings, open_aligner
from tahqiq.stages.frames import frames_of
from tahqiq.stages.recitations import FOR_CLAIMS
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.stages.stretches import labelling_stretches
from tahqiq.stages.transcribing import transcribe
from tahqiq.store import Store

GivenTimes = Callable[[Store, Sequence[Clip]], Iterator[tuple[Clip, Sequence[TimedWord]]]]

_MOST_CHARACTERS_A_SECOND = 50
"""Nobody says more, so such a text is not worth aligning."""


def speech_stages(
    given_times: GivenTimes = lambda store, clips: iter(()),
) -> list[Stage[Clip, Clip]]:
    """`given_times` reads the times of words that came with the clips' texts."""
    usual = {stage.name: stage for stage in FOR_CLAIMS}
    return [
        replace(usual["alignments"], run=partial(_time, given_times), settings=_timing_settings),
        replace(usual["transcripts"], run=_transcribe, settings=_transcript_settings),
        replace(usual["labels"], run=labelling_stretches(_label)),
    ]


def _time(given_times: GivenTimes, context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    """Times the given words of each clip that is to be checked or cut."""
    with_text = [clip for clip in clips if not clip.rejection and given_text(clip)]
    is_checked = _section(context).check_transcripts
    heard = _align(context, with_text if is_checked else [])
    long = [clip for clip in _too_long(context, with_text) if clip.id not in heard]
    for clip, given in given_times(context.store, long):
        if spans := as_given(given, words_in(text_of(clip)), clip.seconds):
            heard[clip.id] = Evidence(spans=tuple(spans))
    heard |= _align(context, [clip for clip in long if clip.id not in heard])
    return Result(_with(clips, heard))


def _align(context: StageContext, clips: Sequence[Clip]) -> dict[str, Evidence]:
    """Passes over a text that is mostly in letters which the aligner lacks."""
    if not (clips and (listen := _with_aligner(context))):
        return {}
    source = _section(context)
    key = f"aligner of the source {source.name!r}" if source.aligner else "listen.aligner"
    model = open_aligner(listen, context.progress, key)
    spell, heard = speller(model), {}

    def can_align(clip: Clip) -> bool:
        if len(text := text_of(clip)) > _MOST_CHARACTERS_A_SECOND * clip.seconds:
            return False
        worded = [bool(spell(word)) for word in words_in(text) if any(map(str.isalpha, word))]
        return 2 * sum(worded) > len(worded)

    for clip, frames in frames_of(context, model, [*filter(can_align, clips)], "Aligning"):
        words = words_in(text_of(clip))
        heard[clip.id] = replace(
            clip.evidence or Evidence(),
            aligner=model.identity,
            check=Check.ALIGNMENT,
            spans=tuple(aligned(frames, words, spell, clip.seconds)),
            unspelled=tuple(at for at, word in enumerate(words) if not spell(word)),
        )
    return heard


def _transcribe(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    source, usable = _section(context), [c for c in clips if not c.rejection]
    unheard = [clip for clip in usable if not (clip.evidence and clip.evidence.check)]
    needed = {c.id for c in unheard if source.check_transcripts or not given_text(c)}
    wanted = [c for c in usable if c.id in needed or context.config.listen.transcribe_all]
    heard = transcribe(context, wanted, source.language)
    heard |= {id_: replace(heard[id_], check=Check.TRANSCRIPT) for id_ in needed}
    machine_made = [clip for clip in _with(usable, heard) if not given_text(clip)]
    return Result(_with(clips, heard | _align(context, _too_long(context, machine_made))))


def _label(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    most, _ = longest(context.config, context.partition.source)
    rows: list[Clip] = []
    for clip in clips:
        rows += [clip] if clip.rejection else label_speech(clip, context.config.labels, most)
    return within_limits(
        context.config, context.partition.source, Result(rows, [*_notes(context, clips, rows)])
    )


def _notes(context: StageContext, clips: Sequence[Clip], rows: Sequence[Clip]) -> Iterator[Note]:
    given = [clip for clip in clips if not clip.rejection and given_text(clip)]
    checks = Counter(clip.evidence and clip.evidence.check for clip in given)
    if given:
        text = (
            f"Of {len(given):,} given transcripts, {checks[None]:,} were trusted unheard, "
            f"{checks[Check.ALIGNMENT]:,} aligned word by word, and "
            f"{checks[Check.TRANSCRIPT]:,} compared with the listener's."
        )
        if checks[None]:
            text += " Set `check_transcripts` to have them all heard."
        yield Note("Trusted text", text)
    least = context.config.labels.min_fit
    doubts = [
        f"{row.id} ({' '.join(w.text for w in row.label.words if w.score < least) or 'a gap'})"
        for row in rows
        if row.label and UNSURE in row.flags
    ]
    if doubts:
        yield Note("Words in doubt", f"These are kept as {UNSURE}: {comma_separated(doubts)}.")
    if uncut := [c.id for c in _too_long(context, rows) if c.label and not c.label.words]:
        why = "cannot be cut without word times. Name the source's `aligner`."
        yield Note("Long samples", f"{comma_separated(uncut)} {why}", is_warning=True)


def _section(context: StageContext) -> SampleTarsConfig | SpeechConfig:
    source = context.partition.source
    return source if isinstance(source, SpeechConfig) else context.section(SampleTarsConfig)


def _with(clips: Sequence[Clip], heard: Mapping[str, Evidence]) -> list[Clip]:
    return [replace(clip, evidence=heard[clip.id]) if clip.id in heard else clip for clip in clips]


def _too_long(context: StageContext, clips: Sequence[Clip]) -> list[Clip]:
    most, _ = longest(context.config, context.partition.source)
    return [clip for clip in clips if clip.seconds > most]


def _with_aligner(context: StageContext) -> ListenConfig | None:
    """Returns `listen` with the source's aligner. Tahqiq's own, a file, hears only recitation."""
    name = _section(context).aligner or context.config.listen.aligner
    if name is None or Path(name).suffix == ".safetensors" or Path(name).is_file():
        return None
    return context.config.listen.model_copy(update={"aligner": name})


def _timing_settings(context: StageContext) -> object:
    listen, source = _with_aligner(context), _section(context)
    most, _ = longest(context.config, source)
    return listen and aligner_settings(listen), source.check_transcripts, most


def _transcript_settings(context: StageContext) -> object:
    listen, language = context.config.listen, _section(context).language
    return model_settings(listen), listen.transcribe_all, language, _timing_settings(context)
