"""Declares how the stages that label recitations treat speech in any language."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

from tahqiq.config.listen import ListenConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.config.speech import SpeechConfig
from tahqiq.core.clips import Clip, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Check, Evidence
from tahqiq.core.names import comma_separated, counted
from tahqiq.core.results import Note, Result
from tahqiq.labels.limits import longest, within_limits
from tahqiq.labels.pieces import with_pauses
from tahqiq.labels.recitation import LABEL_UNSURE
from tahqiq.labels.speech import given_text, label_speech
from tahqiq.labels.spoken import english_readings, is_english
from tahqiq.labels.word_times import aligned, as_given, speller, words_in
from tahqiq.listen.feed import SoundReader, feed_stretches
from tahqiq.listen.interface import SAMPLE_RATE, AcousticModel
from tahqiq.listen.load import aligner_settings, model_settings, open_aligner
from tahqiq.listen.pauses import window_lengths
from tahqiq.stages.frames import frames_of
from tahqiq.stages.recitations import FOR_CLAIMS
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.stages.stretches import labelling_stretches
from tahqiq.stages.transcribing import transcribe
from tahqiq.store import Store

GivenTimes = Callable[[Store, Sequence[Clip]], Iterator[tuple[Clip, Sequence[TimedWord]]]]

ENGLISH_ALIGNER = "facebook/wav2vec2-base-960h"

_MOST_CHARACTERS_A_SECOND = 50
"""Nobody says more, so such a text is aligned only if the clip is long enough to be cut."""
_WORDS_TO_TELL_A_LANGUAGE = 100
_PIECE_SECONDS = 28
"""A recording with no text is cut into pieces that each fit one of Whisper's windows."""
_BLOCK_SECONDS = 240


def speech_stages(
    given_times: GivenTimes = lambda store, clips: iter(()),
) -> list[Stage[Clip, Clip]]:
    """`given_times` reads the times of words that came with the clips' texts."""
    usual = {stage.name: stage for stage in FOR_CLAIMS}
    return [
        replace(usual["alignments"], run=partial(_time, given_times), settings=_timing_settings),
        replace(usual["transcripts"], run=_transcribe, settings=_transcript_settings),
        replace(
            usual["labels"], run=labelling_stretches(_label), version=usual["labels"].version + 1
        ),
    ]


def _time(given_times: GivenTimes, context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    """Times the given words of each clip that is to be checked or cut."""
    with_text = [clip for clip in clips if not clip.rejection and given_text(clip)]
    source, english = _section(context), _in_english(context, with_text)
    is_named = bool(_with_aligner(context, is_in_english=False))
    alignable = [clip for clip in with_text if is_named or clip.id in english]
    heard = _align(context, [] if source.check_transcripts is False else alignable, english)
    long = [clip for clip in _too_long(context, with_text) if clip.id not in heard]
    for clip, given in given_times(context.store, long):
        if spans := as_given(given, words_in(given_text(clip)), clip.seconds):
            heard[clip.id] = Evidence(spans=tuple(spans))
    if source.check_transcripts is False:
        uncut = [clip for clip in _too_long(context, alignable) if clip.id not in heard]
        heard |= _align(context, uncut, english)
    return Result(_with(clips, heard))


def _in_english(context: StageContext, clips: Sequence[Clip]) -> set[str]:
    """Returns the ids of the clips whose text is English.

    One sentence is too little to tell by, so a speaker who says little counts with the partition.
    """
    if language := _section(context).language:
        is_named = re.fullmatch(r"(en|eng|english)([-_].*)?", language.strip(), re.IGNORECASE)
        return {clip.id for clip in clips if is_named}
    texts = defaultdict(list)
    for clip in clips:
        texts[clip.speaker].append(given_text(clip))
    said = {speaker: " ".join(own) for speaker, own in texts.items()}
    few = {speaker for speaker in said if said[speaker].count(" ") < _WORDS_TO_TELL_A_LANGUAGE}
    speakers = {speaker for speaker in said.keys() - few if is_english(said[speaker])}
    if few and is_english(" ".join(said.values())):
        speakers |= few
    return {clip.id for clip in clips if clip.speaker in speakers}


def _align(context: StageContext, clips: Sequence[Clip], english: set[str]) -> dict[str, Evidence]:
    """Passes over a text that is mostly in letters which the aligner lacks."""
    if not (clips and (listen := _with_aligner(context, is_in_english=True))):
        return {}
    model = _open(context, listen)
    spell, heard = speller(model), {}
    most, _ = longest(context.config, context.partition.source)

    def can_align(clip: Clip) -> bool:
        text = given_text(clip)
        if clip.seconds <= min(most, len(text) / _MOST_CHARACTERS_A_SECOND):
            return False
        worded = [bool(spell(word)) for word in words_in(text) if any(map(str.isalpha, word))]
        return 2 * sum(worded) > len(worded) or (clip.id in english and not worded)

    for clip, frames in frames_of(context, model, [*filter(can_align, clips)], "Aligning"):
        readings = english_readings if clip.id in english else None
        evidence = aligned(frames, clip.claim.text or "", spell, clip.seconds, readings)
        heard[clip.id] = replace(evidence, aligner=model.identity)
    return heard


def _open(context: StageContext, listen: ListenConfig) -> AcousticModel:
    source = _section(context)
    if _with_aligner(context, is_in_english=False):
        key = f"aligner of the source {source.name!r}" if source.aligner else "listen.aligner"
        return open_aligner(listen, context.progress, key)
    try:
        return open_aligner(listen, context.progress, f"the English text of {source.name!r}")
    except ConfigError as error:
        raise ConfigError(
            f"To check {error} To fetch it beforehand, run `hf download {ENGLISH_ALIGNER}`. To do "
            "without it, give the source `check_transcripts: false`; `tahqiq init` writes a config."
        ) from error


def _transcribe(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    clips = _cut_where_there_is_no_text(context, clips)
    source, usable = _section(context), [c for c in clips if not c.rejection]
    unheard = [clip for clip in usable if not (clip.evidence and clip.evidence.check)]
    needed = {c.id for c in unheard if source.check_transcripts or not given_text(c)}
    wanted = [c for c in usable if c.id in needed or context.config.listen.transcribe_all]
    heard = transcribe(context, wanted, source.language)
    heard |= {id_: replace(heard[id_], check=Check.TRANSCRIPT) for id_ in needed}
    return Result(_with(clips, heard))


def _cut_where_there_is_no_text(context: StageContext, clips: Sequence[Clip]) -> Sequence[Clip]:
    """Cuts each long recording at its quietest moments, so that each piece is heard by itself."""
    long = {c.id for c in _too_long(context, clips) if not (c.rejection or given_text(c))}
    if not long:
        return clips
    # Rounding its edges to milliseconds must not take a piece over the limit.
    seconds = min(longest(context.config, context.partition.source)[0] - 0.002, _PIECE_SECONDS)

    def pieces(clip: Clip) -> Iterator[Clip]:
        end = round(clip.seconds, 3)
        origin = clip.origin or replace(clip.stretch(0, end), whole=end)
        samples, size = origin.steps(SAMPLE_RATE), _BLOCK_SECONDS * SAMPLE_RATE
        blocks = [samples[at : at + size] for at in range(0, len(samples), size)]
        *lengths, _ = window_lengths(feed_stretches(reader, clip.whole, blocks), seconds)
        starts = [round(at / SAMPLE_RATE, 3) for at in accumulate(lengths, initial=samples.start)]
        bare = replace(clip, sha256=None, sound=None, origin_sound=clip.whole.sound)
        for start, end in pairwise([*starts, origin.end]):
            id_ = f"{clip.id}/{round(1000 * (start - origin.start)):08}"
            yield replace(bare, id=id_, origin=replace(origin, start=start, end=end))

    with SoundReader(context.store, context.scratch) as reader:
        return with_pauses([p for c in clips for p in (pieces(c) if c.id in long else [c])])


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
            text += " Set `check_transcripts: true` to have them all heard."
        yield Note("Trusted text", text)
    words = Counter({clip.id: len(given_text(clip).split()) for clip in given})
    for row in rows:
        words[(row.origin or row).id] -= len(_text_of(row).split())
    if unsaid := [f"{id_} ({counted(count, 'word')})" for id_, count in words.items() if count > 0]:
        yield Note(
            "Unspoken text", f"Text that nobody says is left out of {comma_separated(unsaid)}."
        )
    least = context.config.labels.min_fit
    doubts = [
        f"{row.id} ({' '.join(w.text for w in row.label.words if w.score < least) or 'a gap'})"
        for row in rows
        if row.label and LABEL_UNSURE in row.flags
    ]
    if doubts:
        yield Note(
            "Words in doubt", f"These are kept as {LABEL_UNSURE}: {comma_separated(doubts)}."
        )
    if uncut := [c.id for c in _too_long(context, rows) if c.label and not c.label.words]:
        why = "cannot be cut without word times. Name the source's `aligner`."
        yield Note("Long samples", f"{comma_separated(uncut)} {why}", is_warning=True)


def _text_of(row: Clip) -> str:
    return row.label.text if row.label else given_text(row)


def _section(context: StageContext) -> SampleTarsConfig | SpeechConfig:
    source = context.partition.source
    return source if isinstance(source, SpeechConfig) else context.section(SampleTarsConfig)


def _with(clips: Sequence[Clip], heard: Mapping[str, Evidence]) -> list[Clip]:
    return [replace(clip, evidence=heard[clip.id]) if clip.id in heard else clip for clip in clips]


def _too_long(context: StageContext, clips: Sequence[Clip]) -> list[Clip]:
    most, _ = longest(context.config, context.partition.source)
    return [clip for clip in clips if clip.seconds > most]


def _with_aligner(context: StageContext, is_in_english: bool) -> ListenConfig | None:
    """Returns `listen` with the source's aligner. Tahqiq's own, a file, hears only recitation."""
    source = _section(context)
    name = source.aligner or context.config.listen.aligner
    if name is None or Path(name).suffix == ".safetensors" or Path(name).is_file():
        name = ENGLISH_ALIGNER if is_in_english and source.check_transcripts is not False else None
    return context.config.listen.model_copy(update={"aligner": name}) if name else None


def _timing_settings(context: StageContext) -> object:
    listen, source = _with_aligner(context, is_in_english=True), _section(context)
    most, _ = longest(context.config, source)
    return listen and aligner_settings(listen), source.check_transcripts, source.language, most


def _transcript_settings(context: StageContext) -> object:
    listen = context.config.listen
    return model_settings(listen), listen.transcribe_all, _timing_settings(context)
