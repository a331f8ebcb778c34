"""Declares the stages that label clips: three that listen, and one that judges what they heard."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tahqiq.align.confidence import fitted_digest
from tahqiq.config.labels import LabelsConfig
from tahqiq.config.readings import reading_for, text_hashes
from tahqiq.config.recitations import RecitersConfig
from tahqiq.core.clips import Clip
from tahqiq.core.evidence import Check, Evidence
from tahqiq.core.items import Reason
from tahqiq.core.results import Note, Result
from tahqiq.labels import numbering
from tahqiq.labels.contents import contents_of
from tahqiq.labels.coverage import coverage_notes
from tahqiq.labels.limits import longest, within_limits
from tahqiq.labels.recitation import label_recitations, label_sentence
from tahqiq.labels.spans import fit_of
from tahqiq.listen.load import aligner_settings, large_aligner_of, model_settings
from tahqiq.quran.formulas import OPENING
from tahqiq.stages.aligning import align
from tahqiq.stages.riwaya import (
    by_riwaya,
    unless_disputed,
    with_riwaya_settled,
    with_speakers_settled,
)
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.stages.stretches import Run, labelling_stretches
from tahqiq.stages.transcribing import transcribe

ARABIC = "ar"

Settings = Callable[[StageContext], object]


def _usable(clips: Sequence[Clip]) -> list[Clip]:
    return [clip for clip in clips if not clip.rejection]


def _with(clips: Sequence[Clip], heard: Mapping[str, Evidence]) -> list[Clip]:
    return [replace(clip, evidence=heard[clip.id]) if clip.id in heard else clip for clip in clips]


def _hear_openings_and_votes(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    clips, notes = with_riwaya_settled(context, clips)
    if context.config.listen.studio == "none" or not (usable := _usable(clips)):
        return Result(clips, notes)
    firsts = [clip for clip in usable if clip.claim.aya == 1]
    voters = (
        numbering.voters(usable)
        if numbering.needs_vote(context.config, context.partition, clips)
        else []
    )
    asked = list({clip.id: clip for clip in (*firsts, *voters)}.values())
    heard = align(context, asked, numbering.possible(usable), "Listening to openings")
    heard |= {c.id: replace(heard[c.id], vote=numbering.vote_of(c, heard[c.id])) for c in voters}
    clips = _with(clips, heard)
    if firsts:
        opened = sum(any(s.position in OPENING for s in heard[c.id].spans) for c in firsts)
        notes.append(Note("Formulas", f"{opened} of {len(firsts)} first ayat open with one."))
    if numbering.needs_vote(context.config, context.partition, clips):
        notes.append(numbering.vote_note(context.config, context.partition, clips))
    return Result(clips, notes)


def _align_recitations(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    if (
        context.partition.source.has_reciter_partitions
        and not context.config.listen.hears_every_clip
    ):
        return Result(clips)
    chosen = numbering.numbering_of(context.config, context.partition, clips)
    usable = [clip for clip in _usable(clips) if chosen.covers(clip)]
    heard = align(context, usable, [chosen.value], "Aligning")
    for clip in usable:
        heard[clip.id] = replace(heard[clip.id], check=Check.ALIGNMENT, numbering=chosen.of(clip))
    return Result(_with(clips, heard))


def _align_claims(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    settled = with_speakers_settled(context, clips)
    aligned = by_riwaya(_align_recitations)(context, settled.rows)
    return Result(aligned.rows, [*settled.notes, *aligned.notes])


def _transcribe_recitations(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    wanted = _usable(clips)
    if not context.config.listen.transcribe_all:
        wanted = _in_doubt(context, wanted) if context.config.labels.second_opinion else []
    return Result(_with(clips, transcribe(context, wanted, ARABIC)))


def _in_doubt(context: StageContext, clips: Sequence[Clip]) -> list[Clip]:
    """Finds them by the default rules, so that a changed threshold needs no model."""
    rules, is_studio = LabelsConfig(), context.partition.source.has_reciter_partitions
    heard = [clip for clip in clips if clip.evidence and clip.evidence.check]
    chosen, readings = (
        numbering.numbering_of(context.config, context.partition, clips).value,
        partial(reading_for, context.config),
    )
    found = contents_of(heard, chosen, readings, is_studio=is_studio)
    return [c for c in heard if found[c.id].doubt or 0 < fit_of(found[c.id].spans) < rules.sure_fit]


def _label_claims(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    config, partition = context.config, context.partition
    labelled = within_limits(config, partition.source, label_recitations(config, partition, clips))
    return replace(labelled, rows=[unless_disputed(context, row) for row in labelled.rows])


def _label_reciter(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    labelled = _label_claims(context, clips)
    chosen, surahs = (
        numbering.numbering_of(context.config, context.partition, clips),
        context.section(RecitersConfig).surahs,
    )
    rows = [_if_selected(row, surahs) for row in labelled.rows]
    return Result(rows, [*labelled.notes, *coverage_notes(rows, chosen.value, surahs)])


def _if_selected(row: Clip, surahs: Sequence[int]) -> Clip:
    """Applies `surahs` to what was heard, where a file's name could not tell."""
    if surahs and row.label and row.claim.aya is None and row.label.sura not in surahs:
        detail = f"It is of surah {row.label.sura}, which `surahs` does not select."
        return row.rejected(Reason.EXCLUDED, detail)
    return row


def _label_sentences(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    rows = [clip if clip.rejection else label_sentence(context.config, clip) for clip in clips]
    trusted = Note("Trusted text", "A sentence that does not say its given text is rejected.")
    return within_limits(context.config, context.partition.source, Result(rows, [trusted]))


def _hearing_settings(context: StageContext) -> object:
    listen, source = context.config.listen, context.partition.source
    large = large_aligner_of(listen)
    models = aligner_settings(listen), large and aligner_settings(large), fitted_digest()
    if not source.has_reciter_partitions:
        return models
    if listen.studio == "none":
        return None
    name = context.partition.name
    given = source.riwaya_of(name), source.numbering_of(name)
    return models, listen.hears_every_clip, given


def _first_hearing_settings(context: StageContext) -> object:
    """Covers every text, as any may be needed. Later stages see their own in the rows."""
    return _hearing_settings(context), text_hashes(context.config, context.store)


def _recitation_transcript_settings(context: StageContext) -> object:
    listen, asked = context.config.listen, context.config.labels.second_opinion
    return (
        (model_settings(listen), listen.transcribe_all) if listen.transcribe_all or asked else None
    )


def _reciter_settings(context: StageContext) -> object:
    surahs = context.section(RecitersConfig).surahs
    return context.config.listen.studio == "none", numbering.configured(context.partition), surahs


def _listening(name: str, description: str) -> Callable[[Run, Settings], Stage[Clip, Clip]]:
    return lambda run, settings: Stage(
        name=name,
        description=description,
        record=Clip,
        run=run,
        settings=settings,
        version=5,
        listens=True,
    )


_formulas = _listening(
    "formulas", "Which first ayat open with a formula, and the votes on riwaya and numbering."
)
_alignments = _listening(
    "alignments", "Every frame of each clip, given to a word, a pause or other speech."
)
_transcripts = _listening(
    "transcripts", "What the listener hears in each clip that has no text, or is asked about."
)


def _labels(run: Run, own_settings: Settings = lambda context: None) -> Stage[Clip, Clip]:
    def settings(context: StageContext) -> object:
        config = context.config
        limit = longest(config, context.partition.source)
        rules = config.labels, config.text, config.clips, limit
        return rules, own_settings(context)

    return Stage(
        name="labels",
        description="Each clip's label, kept, repaired, cut up or rejected on the stored evidence.",
        record=Clip,
        run=labelling_stretches(run),
        settings=settings,
        version=5,
    )


FOR_CLAIMS = (
    _alignments(_align_claims, _first_hearing_settings),
    _transcripts(by_riwaya(_transcribe_recitations), _recitation_transcript_settings),
    _labels(by_riwaya(_label_claims)),
)
"""These listen to every clip, as its surah and ayah are only claimed."""
FOR_RECITERS = (
    _formulas(_hear_openings_and_votes, _first_hearing_settings),
    _alignments(_align_recitations, _hearing_settings),
    _transcripts(_transcribe_recitations, _recitation_transcript_settings),
    _labels(_label_reciter, _reciter_settings),
)
FOR_SENTENCES = (_labels(by_riwaya(_label_sentences)),)
