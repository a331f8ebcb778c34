"""Aligns recitations with the Quran, and stores what that shows as their evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.confidence import confidences
from tahqiq.align.decode import STRETCH_SECONDS, decode
from tahqiq.align.features import Features, Heard
from tahqiq.align.graph import forced_path
from tahqiq.align.timing import score_of, timed
from tahqiq.align.transcript import Transcript, quran_transcript
from tahqiq.align.voices import print_of, without_second_voice
from tahqiq.config.readings import reading_for
from tahqiq.core import voices
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Evidence, Span
from tahqiq.labels.belief import believed
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.labels.spans import breaths
from tahqiq.listen.feed import SoundReader
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import AcousticModel
from tahqiq.listen.load import open_aligner
from tahqiq.quran.formulas import basmala, text_among
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.phonemes import phonemes_of, sounds_of, tokens_of, vowelled
from tahqiq.stages.doubts import doubts
from tahqiq.stages.frames import frames_of
from tahqiq.stages.rehearing import large_opener, rehear
from tahqiq.stages.stage import StageContext
from tahqiq.stages.takes import File, Take, takes_of

_NOTED_UNDER = 0.95
"""For a word whose confidence is lower, and for other speech, the evidence says what was heard."""
_MOST_PHONEMES_NOTED = 60
_MOST_SECONDS_WAITING = 3600
"""Takes that are in doubt wait for one another, to give the large model work for all cores."""


@dataclass(frozen=True, slots=True)
class Decoded:
    """Holds a take's spans, and for each word among them what its confidence came from."""

    take: Take
    reading: Reading
    text: Transcript
    spans: list[Span]
    features: Features
    is_reheard: NDArray[np.bool_]
    expected: list[range]
    large_aligner: str | None = None


def arabic_aligner(context: StageContext) -> AcousticModel:
    model = open_aligner(context.config.listen, context.progress)
    if not all(map(model.spell, basmala())):
        raise ConfigError(
            f"listen.aligner: {context.config.listen.aligner} knows no Arabic letters, so it "
            "cannot hear recitation. Name it as the `aligner` of the source that it is meant for."
        )
    return model


def align(
    context: StageContext, clips: Sequence[Clip], numberings: Sequence[Numbering], description: str
) -> dict[str, Evidence]:
    """Returns each clip's evidence by its id. Its numbers may be in any of these numberings."""
    if not clips:
        return {}
    model, heard = arabic_aligner(context), {}
    has_phonemes = model.spell(word := basmala()[0]) == tokens_of(phonemes_of(word))
    for found in decode_all(context, clips, numberings, description):
        frames = found.take.frames
        spans = without_second_voice(frames, [*breaths(found.spans, found.reading)])
        if has_phonemes:
            spans = [_with_phonemes(span, frames) for span in spans]
        for file, own, stretches in found.take.divided(spans, found.text):
            voice = print_of(file.frames, own)
            heard[file.clip.id] = replace(
                file.clip.evidence or Evidence(),
                aligner=model.identity,
                large_aligner=found.large_aligner,
                spans=tuple(own),
                stretches=stretches,
                claim_fit=_claim_fit(file, own, found.text, numberings[0]),
                voice=None if voice is None else voices.to_bytes(voice),
            )
    return heard


def decode_all(
    context: StageContext, clips: Sequence[Clip], numberings: Sequence[Numbering], description: str
) -> Iterator[Decoded]:
    """Decodes each take. One that leaves doubts is heard again there, and decoded anew."""
    if not clips:
        return
    model, open_large = arabic_aligner(context), large_opener(context)
    heard, in_doubt, seconds = frames_of(context, model, clips, description), [], 0.0
    with SoundReader(context.store, context.scratch) as reader:
        takes: Iterator[Take] = (Take([File(clip, frames)]) for clip, frames in heard)
        if context.partition.source.has_reciter_partitions and len(numberings) == 1:
            takes = takes_of(clips, heard, numberings[0], reader)
        for take in takes:
            found = _decoded(context, model, take, numberings)
            if not (open_large and (spans := _doubts_in(found, numberings[0]))):
                yield found
                continue
            in_doubt.append((found, spans))
            if (seconds := seconds + take.seconds) > _MOST_SECONDS_WAITING:
                yield from _reheard(context, open_large(), in_doubt, numberings)
                in_doubt, seconds = [], 0.0
    if open_large and in_doubt:
        yield from _reheard(context, open_large(), in_doubt, numberings)


def _doubts_in(found: Decoded, numbering: Numbering) -> list[Span]:
    spans = believed(found.spans, next(iter(found.expected), range(0)), numbering, found.reading)
    return [*doubts(spans, found.text, found.expected)]


def _reheard(
    context: StageContext,
    large: AcousticModel,
    in_doubt: Sequence[tuple[Decoded, Sequence[Span]]],
    numberings: Sequence[Numbering],
) -> Iterator[Decoded]:
    rehear(context, large, [(first.take, spans) for first, spans in in_doubt])
    fast = arabic_aligner(context)
    for first, _ in in_doubt:
        found = _decoded(context, fast, first.take, numberings, first.spans)
        yield replace(found, large_aligner=large.identity)


def _decoded(
    context: StageContext,
    model: AcousticModel,
    take: Take,
    numberings: Sequence[Numbering],
    earlier: Sequence[Span] = (),
) -> Decoded:
    first, last = take.files[0].clip, take.files[-1].clip
    reading, frames = reading_for(context.config, first), take.frames
    text = quran_transcript(reading, model.spell)
    claims = ((expected_words(c.claim, each) for c in (first, last)) for each in numberings)
    expected = [range(start.start, end.stop) for start, end in claims if start and end]
    words = decode(frames, text, expected)
    spans = timed(frames, words, take.seconds, text)
    is_reheard = take.is_reheard[[word.first for word in words]]
    measured = Heard(frames, words, spans, text).features(expected, earlier) if words else {}
    chances = iter(confidences(measured, is_reheard).round(4).tolist() if words else ())
    spans = [s if s.position is None else replace(s, confidence=next(chances)) for s in spans]
    return Decoded(take, reading, text, spans, measured, is_reheard, expected)


def _with_phonemes(span: Span, frames: Frames) -> Span:
    if (span.confidence or 0) >= _NOTED_UNDER:
        return span
    tokens = frames[round(span.start * frames.rate) : round(span.end * frames.rate)].greedy()
    return replace(span, heard=vowelled(sounds_of(tokens[:_MOST_PHONEMES_NOTED])))


def _claim_fit(
    file: File, spans: Sequence[Span], text: Transcript, numbering: Numbering
) -> float | None:
    """Measures a claim that was not borne out, for the person who asks why."""
    claim = ayah_words(file.clip.claim, numbering)
    if not claim or file.clip.seconds > STRETCH_SECONDS or len(claim) > len(file.frames):
        return None
    said = text_among([span.position for span in spans if span.position is not None], claim)
    if {at for at, _ in text.words(claim)} <= {*said}:
        return None
    path = forced_path(file.frames, text.words(claim))
    return score_of(path.cost, sum(word.tokens for word in path.words)) if path else 0.0
