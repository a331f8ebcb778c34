"""The stages that label clips: two that listen, and one that judges what they heard."""

from collections.abc import Sequence

from tahqiq.config.recitations import CrowdConfig, RecitersConfig, SentencesConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.core.clips import Clip, Riwaya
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


def _hear_the_rest(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    listening, source, usable = Listening(work, clips), work.partition.source, _usable(clips)
    language: str | None = ARABIC
    if isinstance(source, RecitersConfig):
        _audit(work, listening)
    elif isinstance(source, CrowdConfig):
        listening.check_labels(usable, Riwaya.HAFS)
    elif isinstance(source, SampleTarsConfig):
        language = source.language
        needed = [clip for clip in usable if source.check_transcripts or not given_text(clip)]
        listening.transcribe(needed, language, Check.TRANSCRIPT)
    if work.config.listen.transcribe_all:
        listening.transcribe(usable, language)
    return Result(listening.clips, _listening_notes(listening.clips))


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


def _judge(work: Work, clips: Sequence[Clip]) -> Result[Clip]:
    config, source = work.config, work.partition.source
    if isinstance(source, SampleTarsConfig):
        labelled = [clip if clip.rejection else label_speech(clip, config.labels) for clip in clips]
    elif isinstance(source, SentencesConfig):
        labelled = [clip if clip.rejection else label_sentence(config, clip) for clip in clips]
    else:
        labelled = label_recitations(work, clips)
    rows = [
        before if before.rejection else _within_limits(work, before, after)
        for before, after in zip(clips, labelled, strict=True)
    ]
    if not isinstance(source, RecitersConfig):
        return Result(rows)
    return Result(rows, coverage_notes(rows, numbering_of(work, clips).value, source.surahs))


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


def _transcripts_settings(work: Work) -> object:
    listen, source = work.config.listen, work.partition.source
    own: object = None
    if isinstance(source, RecitersConfig):
        own = listen.studio, configured(work)
    elif isinstance(source, SampleTarsConfig):
        own = source.language, source.check_transcripts
    return model_settings(listen), listen.transcribe_all, own


def _labels_settings(work: Work) -> object:
    config, source = work.config, work.partition.source
    own: object = None
    if isinstance(source, RecitersConfig):
        own = config.listen.studio == "none", configured(work), source.surahs
    return config.labels, config.text, config.clips, longest(config, source), own


FORMULAS: Stage[Clip, Clip] = Stage(
    name="formulas",
    description="Which first ayat open with the isti'adha or the basmala, and the numbering vote.",
    record=Clip,
    run=_hear_formulas,
    settings=_formulas_settings,
    listens=True,
)

TRANSCRIPTS: Stage[Clip, Clip] = Stage(
    name="transcripts",
    description="What the model hears in each clip whose label needs checking, or that has none.",
    record=Clip,
    run=_hear_the_rest,
    settings=_transcripts_settings,
    listens=True,
)

LABELS: Stage[Clip, Clip] = Stage(
    name="labels",
    description="Each clip's label, kept, repaired or rejected on the stored evidence.",
    record=Clip,
    run=_judge,
    settings=_labels_settings,
)
