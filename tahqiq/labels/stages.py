"""The stages that label clips: two that listen, and one that judges what they heard."""

from collections.abc import Callable, Sequence

from tahqiq.config.recitations import RecitersConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Check
from tahqiq.labels import audit
from tahqiq.labels.coverage import coverage_notes
from tahqiq.labels.judge import judge
from tahqiq.labels.limits import longest, within_duration, within_frames
from tahqiq.labels.listening import ARABIC, DEFAULT_RULES, Listening
from tahqiq.labels.numbering import configured, needs_vote, numbering_of, vote_note, voters
from tahqiq.labels.options import Ranking
from tahqiq.labels.recitation import label_recitations, label_sentence
from tahqiq.labels.speech import given_text, label_speech
from tahqiq.listen.load import model_settings
from tahqiq.stages.stage import Note, Result, Stage, Work


def _hear_formulas(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    if work.config.listen.studio == "none":
        return Result(clips)
    listening = Listening(work, clips)
    listening.hear_openings([clip for clip in _usable(clips) if clip.claim.aya == 1])
    if not needs_vote(work, clips):
        return Result(listening.clips)
    listening.take_votes(voters(clips))
    return Result(listening.clips, [vote_note(work, listening.clips)])


def _transcripts(
    check: Callable[[Work, Listening], None],
    own_settings: Callable[[Work], object] = lambda work: None,
    language: Callable[[Work], str | None] = lambda work: ARABIC,
) -> Stage[Clip, Clip]:
    def run(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
        listening = Listening(work, clips)
        check(work, listening)
        if work.config.listen.transcribe_all:
            listening.transcribe(_usable(clips), language(work))
        return Result(listening.clips, _listening_notes(listening.clips))

    def settings(work: Work) -> object:
        listen = work.config.listen
        return model_settings(listen), listen.transcribe_all, own_settings(work)

    return Stage(
        name="transcripts",
        description="What the model hears in each clip whose label needs checking, or is missing.",
        record=Clip,
        run=run,
        settings=settings,
        listens=True,
    )


def _check_claims(work: Work, listening: Listening) -> None:
    listening.check_labels(_usable(listening.clips), Numbering.HAFS)


def _check_speech(work: Work, listening: Listening) -> None:
    source = work.section(SampleTarsConfig)
    needed = [c for c in _usable(listening.clips) if source.check_transcripts or not given_text(c)]
    listening.transcribe(needed, source.language, Check.TRANSCRIPT)


def _audit(work: Work, listening: Listening) -> None:
    mode = work.config.listen.studio
    if mode in ("none", "openings"):
        return
    numbering = numbering_of(work, listening.clips)

    def audited() -> list[Clip]:
        return [clip for clip in _usable(listening.clips) if numbering.covers(clip)]

    if mode == "all":
        listening.check_labels(audited(), numbering.value)
        return
    due = audit.suspects(audited(), Ranking(numbering.value, DEFAULT_RULES, audited()))
    asked: set[str] = set()
    reach = 2
    while due:
        listening.check_labels(due, numbering.value)
        asked |= {clip.id for clip in due}
        verdicts = judge(audited(), numbering.value, DEFAULT_RULES, is_studio=True)
        mismatches = {clip.id for clip in due if not verdicts[clip.id].confirms_claim}
        due = [clip for clip in audit.around(mismatches, audited(), reach) if clip.id not in asked]
        reach *= 2  # so that a long run takes few rounds


def _labels(
    label: Callable[[Work, Sequence[Clip]], Sequence[Clip]],
    own_settings: Callable[[Work], object] = lambda work: None,
    notes: Callable[[Work, Sequence[Clip]], list[Note]] = lambda work, clips: [],
) -> Stage[Clip, Clip]:
    def run(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
        rows = [
            before if before.rejection else _within_limits(work, before, after)
            for before, after in zip(clips, label(work, clips), strict=True)
        ]
        return Result(rows, notes(work, rows))

    def settings(work: Work) -> object:
        config = work.config
        limit = longest(config, work.partition.source)
        return config.labels, config.text, config.clips, limit, own_settings(work)

    return Stage(
        name="labels",
        description="Each clip's label, kept, repaired or rejected on the stored evidence.",
        record=Clip,
        run=run,
        settings=settings,
    )


def _label_sentences(work: Work, clips: Sequence[Clip]) -> list[Clip]:
    return [clip if clip.rejection else label_sentence(work.config, clip) for clip in clips]


def _label_speech(work: Work, clips: Sequence[Clip]) -> list[Clip]:
    return [clip if clip.rejection else label_speech(clip, work.config.labels) for clip in clips]


def _missing_ayat(work: Work, clips: Sequence[Clip]) -> list[Note]:
    surahs = work.section(RecitersConfig).surahs
    return coverage_notes(clips, numbering_of(work, clips).value, surahs)


def _within_limits(work: Work, before: Clip, after: Clip) -> Clip:
    """A wrong length outranks whatever else was found, since no label would mend it."""
    measured = within_duration(before, work.config, work.partition.source)
    if measured.rejection:
        return measured
    return within_frames(after, after.label.text) if after.label else after


def _usable(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for clip in clips if not clip.rejection]


def _listening_notes(clips: Sequence[Clip]) -> list[Note]:
    usable = _usable(clips)
    checked = [clip for clip in usable if clip.evidence and clip.evidence.check]
    if not checked:
        return []
    share = sum(clip.seconds for clip in checked) / sum(clip.seconds for clip in usable)
    text = f"{len(checked):,} of {len(usable):,} clips, which hold {share:.0%} of the audio."
    return [Note("Listened to", text)]


def _formulas_settings(work: Work) -> object:
    listen = work.config.listen
    return None if listen.studio == "none" else (model_settings(listen), configured(work))


def _reciter_settings(work: Work) -> object:
    surahs = work.section(RecitersConfig).surahs
    return work.config.listen.studio == "none", configured(work), surahs


def _speech_settings(work: Work) -> object:
    source = work.section(SampleTarsConfig)
    return source.language, source.check_transcripts


FORMULAS: Stage[Clip, Clip] = Stage(
    name="formulas",
    description="Which first ayat open with the isti'adha or the basmala, and the numbering vote.",
    record=Clip,
    run=_hear_formulas,
    settings=_formulas_settings,
    listens=True,
)

FOR_CLAIMS = _transcripts(_check_claims), _labels(label_recitations)
"""These listen to every clip, as its surah and ayah are only claimed."""
FOR_RECITERS = (
    FORMULAS,
    _transcripts(_audit, lambda work: (work.config.listen.studio, configured(work))),
    _labels(label_recitations, _reciter_settings, _missing_ayat),
)
FOR_SENTENCES = _transcripts(lambda work, listening: None), _labels(_label_sentences)
FOR_SPEECH = (
    _transcripts(_check_speech, _speech_settings, lambda w: w.section(SampleTarsConfig).language),
    _labels(_label_speech),
)
