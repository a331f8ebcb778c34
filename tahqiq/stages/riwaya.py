"""Checks a folder's riwaya by the words on which the riwayat differ."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, islice, takewhile
from typing import NamedTuple

from tahqiq.align.decode import decode
from tahqiq.align.readings import Likelihoods, posterior, telling_words
from tahqiq.align.transcript import quran_transcript
from tahqiq.config.readings import available, how_to_supply, reading_of, text_hashes
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Reason
from tahqiq.core.names import comma_separated
from tahqiq.core.results import Note, Result
from tahqiq.labels.claims import expected_words
from tahqiq.listen.frames import Tokens
from tahqiq.listen.interface import AcousticModel
from tahqiq.quran.formulas import said_at
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.riwaya_names import may_be_a_surname
from tahqiq.quran.text import Passage, Word
from tahqiq.stages.aligning import arabic_aligner
from tahqiq.stages.frames import frames_of
from tahqiq.stages.rehearing import large_opener
from tahqiq.stages.stage import StageContext
from tahqiq.stages.stretches import Run

MAX_WITNESSES = 40
MAX_WITNESS_SECONDS = 900

_UNSURE = "riwaya_unsure"
_SURE = 0.9
"""A riwaya needs this confidence."""


class _Settled(NamedTuple):
    riwaya: Riwaya
    other: Riwaya | None
    """It could not be ruled out."""


def with_riwaya_settled(
    context: StageContext, clips: Sequence[Clip]
) -> tuple[list[Clip], list[Note]]:
    """Gives a reciter's clips their riwaya and its edition, or rejects them for want of a text."""
    claimed = next((clip.claim.riwaya for clip in clips if clip.claim.riwaya), Riwaya.HAFS)
    if claimed not in available(context.config):
        return _without_a_text(context, clips, claimed)
    heard = [] if context.config.listen.studio == "none" else [c for c in clips if not c.rejection]
    chances = _listen(context, {"": heard}, claimed)[""]
    verdict = _verdict(chances, claimed)
    notes = [_note(context, chances, claimed, verdict)] if len(chances) > 1 else []
    if context.partition.source.riwaya_of(context.partition.name):
        verdict = _Settled(claimed, None)
    edition = text_hashes(context.config, context.store).get(verdict.riwaya)
    settled = (replace(clip, claim=replace(clip.claim, edition=edition)) for clip in clips)
    return [_in(clip, verdict) for clip in settled], notes


def with_speakers_settled(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    """Does the same for each speaker of a crowd whose table does not give their riwaya."""

    def speaker_of(clip: Clip) -> str | None:
        is_open = not (clip.rejection or clip.claim.is_riwaya_given)
        return (clip.speaker or clip.id) if is_open and clip.claim.riwaya == Riwaya.HAFS else None

    speakers = defaultdict(list)
    for clip in clips if not context.partition.source.has_trusted_text else ():
        if speaker := speaker_of(clip):
            speakers[speaker].append(clip)
    heard = _listen(context, speakers, Riwaya.HAFS)
    verdicts = {speaker: _verdict(chances, Riwaya.HAFS) for speaker, chances in heard.items()}
    rows = [_in(c, v) if (v := verdicts.get(speaker_of(c) or "")) else c for c in clips]
    changed = [
        f"{speaker} ({f'perhaps {v.other.title()}' if v.other else v.riwaya.title()})"
        for speaker, v in sorted(verdicts.items())
        if v != (Riwaya.HAFS, None)
    ]
    text = (
        f"These do not sound like Hafs: {comma_separated(changed)}. Where that is not certain, the "
        "ayat that differ are left out. To settle it, give their rows a column `riwaya`."
    )
    return Result(rows, [Note("Riwaya", text, is_warning=True)] if changed else [])


def _in(clip: Clip, verdict: _Settled) -> Clip:
    claim = replace(clip.claim, riwaya=verdict.riwaya, other_riwaya=verdict.other)
    return replace(clip, claim=claim).flagged(*([_UNSURE] if verdict.other else []))


def by_riwaya(run: Run) -> Run:
    """Runs a stage on each riwaya's clips apart, as the rows of one table may be of several."""

    def run_each(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
        groups: defaultdict[Riwaya, list[Clip]] = defaultdict(list)
        for clip in clips:
            groups[clip.claim.riwaya or Riwaya.HAFS].append(clip)
        rows: list[Clip] = []
        notes: list[Note] = []
        for riwaya, own in sorted(groups.items()):
            if riwaya not in available(context.config):
                rows += (clip.rejected(Reason.UNRECOGNIZED, how_to_supply(riwaya)) for clip in own)
                notes.append(Note(riwaya.title(), how_to_supply(riwaya), is_warning=True))
                continue
            if edition := text_hashes(context.config, context.store).get(riwaya):
                own = [replace(clip, claim=replace(clip.claim, edition=edition)) for clip in own]
            result = run(context, own)
            rows += result.rows
            notes += (note for note in result.notes if note not in notes)
        return Result(rows, notes)

    return run_each


def unless_disputed(context: StageContext, row: Clip) -> Clip:
    """Rejects a row whose words depend on a riwaya that listening could not settle."""
    label, own, other = row.label, row.claim.riwaya, row.claim.other_riwaya
    if not (own and other and label and label.numbering and label.sura and label.aya):
        return row
    words = Passage(label.numbering, label.sura, label.aya, label.aya_end or label.aya).positions
    if not _differ(words, reading_of(context.config, own), reading_of(context.config, other)):
        return row
    return row.rejected(
        Reason.NO_LABEL,
        f"Its words differ between {own.title()} and {other.title()}, and listening did not settle "
        f"which is recited. Listen to it, and set {_setting(context, own)}, or `{other}`.",
    )


@lru_cache(1 << 14)
def _differ(words: range, one: Reading, other: Reading) -> bool:
    first, second = ([*map(phonemes_of, said_at(words, reading))] for reading in (one, other))
    return first != second


def _without_a_text(
    context: StageContext, clips: Sequence[Clip], claimed: Riwaya
) -> tuple[list[Clip], list[Note]]:
    """Rejects the clips, unless only a surname speaks for the riwaya. Then they get a flag."""
    name, remedy = context.partition.name, how_to_supply(claimed)
    if not context.partition.source.riwaya_of(name):
        remedy += f" If its name misleads, set {_setting(context, Riwaya.HAFS)}."
        if may_be_a_surname(claimed, name):
            as_hafs = [replace(c, claim=replace(c.claim, riwaya=Riwaya.HAFS)) for c in clips]
            settled, notes = with_riwaya_settled(context, as_hafs)
            doubt = f"{name} may be in {claimed.title()}, or that may be a surname. {remedy}"
            flagged = [clip.flagged(_UNSURE) for clip in settled]
            return flagged, [Note("Riwaya by its name", doubt, is_warning=True), *notes]
    detail = f"{name} is taken for {claimed.title()}. {remedy}"
    rejected = [clip.rejected(Reason.UNRECOGNIZED, detail) for clip in clips]
    return rejected, [Note("Riwaya", detail, is_warning=True)]


def _listen(
    context: StageContext, speakers: Mapping[str, Sequence[Clip]], claimed: Riwaya
) -> dict[str, Likelihoods]:
    """Gives each speaker's probability of each riwaya. The large model settles any doubt."""
    heard = _listen_with(context, partial(arabic_aligner, context), speakers, claimed)
    in_doubt = {name: own for name, own in speakers.items() if _verdict(heard[name], claimed).other}
    if open_large := large_opener(context):
        heard |= _listen_with(context, open_large, in_doubt, claimed)
    return heard


def _listen_with(
    context: StageContext,
    open_model: Callable[[], AcousticModel],
    speakers: Mapping[str, Sequence[Clip]],
    claimed: Riwaya,
) -> dict[str, Likelihoods]:
    readings = {riwaya: reading_of(context.config, riwaya) for riwaya in available(context.config)}
    witnesses = {
        clip.id: (clip, speaker)
        for speaker, clips in speakers.items()
        for drawn in [sorted(clips, key=lambda clip: seeded_fraction(0, "riwaya", clip.id))]
        for rival in readings.keys() - {claimed}
        for clip in _witnesses(drawn, readings[claimed], readings[rival])
    }
    told: dict[str, list[tuple[frozenset[Tokens], Likelihoods]]] = defaultdict(list)
    if witnesses:
        model = open_model()
        texts = {r: quran_transcript(reading, model.spell) for r, reading in readings.items()}
        numberings = dict.fromkeys([Numbering.HAFS, Numbering.WARSH, claimed.numbering])
        hamza, heard = model.spell(Word("ء", "ء", "ء")), [clip for clip, _ in witnesses.values()]
        for clip, frames in frames_of(context, model, heard, "Checking the riwaya"):
            expected = [words for each in numberings if (words := expected_words(clip.claim, each))]
            said = decode(frames, texts[claimed], expected)
            told[witnesses[clip.id][1]] += telling_words(frames, said, texts, hamza)
    return {speaker: posterior(told[speaker], claimed) for speaker in speakers}


def _witnesses(clips: Sequence[Clip], claimed: Reading, rival: Reading) -> list[Clip]:
    """Takes the first clips that may hold a word on which the two differ."""

    def may_differ(clip: Clip) -> bool:
        words = expected_words(clip.claim, Numbering.HAFS)
        return not words or _differ(words, claimed, rival)

    able = [*islice(filter(may_differ, clips), MAX_WITNESSES)]
    starts = accumulate((clip.seconds for clip in able), initial=0.0)
    return able[: len([*takewhile(lambda start: start < MAX_WITNESS_SECONDS, starts)])]


def _verdict(chances: Likelihoods, claimed: Riwaya) -> _Settled:
    best, *rest = sorted(filter(None, chances), key=lambda riwaya: -chances[riwaya])
    if chances[best] >= _SURE:
        return _Settled(best, None)
    return _Settled(claimed, best) if rest[0] == claimed else _Settled(best, rest[0])


def _note(context: StageContext, chances: Likelihoods, claimed: Riwaya, verdict: _Settled) -> Note:
    best = max(chances, key=chances.__getitem__)
    name = best.title() if best else "a third riwaya, such as Qalun, which `text_files` can supply"
    text = f"The words on which the riwayat differ speak for {name}, with a confidence of "
    text += f"{min(chances[best], 0.999):.3f}."
    if verdict == (claimed, None):
        return Note("Riwaya", text)
    riwaya, other = verdict
    if context.partition.source.riwaya_of(context.partition.name):
        text += f" It keeps {claimed.title()}'s text, because of {_setting(context, claimed)}."
    elif other:
        likelier, rival = sorted([riwaya, other], key=lambda each: -chances[each])
        text += (
            f" The ayat on which {riwaya.title()} and {other.title()} differ are left out until "
            f"you listen and set {_setting(context, likelier)}, or `{rival}`."
        )
    else:
        text += f" So it gets that text. To undo that, set {_setting(context, claimed)}."
    return Note("Riwaya", text, is_warning=True)


def _setting(context: StageContext, riwaya: Riwaya) -> str:
    partition = context.partition
    if not partition.source.has_reciter_partitions:
        return f"its column `riwaya` to `{riwaya}`"
    return f"`riwaya: {{{partition.name!r}: {riwaya}}}` in the source {partition.source.name!r}"
