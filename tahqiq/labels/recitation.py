"""From verdicts on recitations to labels, repairs, rejections and flags."""

from collections.abc import Sequence
from dataclasses import replace

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Numbering, Repair, Riwaya
from tahqiq.core.items import Reason
from tahqiq.labels.candidates import numbered, quoted
from tahqiq.labels.compose import label_of
from tahqiq.labels.judge import judge
from tahqiq.labels.limits import within_frames
from tahqiq.labels.numbering import how_to_settle, numbering_of
from tahqiq.labels.verdict import Finding, Verdict
from tahqiq.quran.text import ayah_count
from tahqiq.stages.stage import Work

_REVIEW = "Listen to it in the report, where you can accept or relabel it."
_FAULTS = {
    Finding.NOTHING_FITS: "It holds neither {claim} nor an ayah beside it: {grounds}. " + _REVIEW,
    Finding.LACKS_WORDS: "It holds only a part of {best}. Replace it with the whole recording.",
    Finding.GOES_ON: "It holds {best} and then goes on. Cut it where the ayah ends.",
}
_NOT_IN_QURAN = "Its text is not in the Quran. Correct the text, if it should be."


def label_recitations(work: Work, clips: Sequence[Clip]) -> list[Clip]:
    """Labels the clips of a reciter or a crowd shard, and passes rejected ones through."""
    numbering = numbering_of(work, clips)
    judged = [clip for clip in clips if not clip.rejection and numbering.covers(clip)]
    is_studio = work.partition.source.has_reciter_partitions
    verdicts = judge(judged, numbering.value, work.config.labels, is_studio=is_studio)
    unsettled = f"Its ayah depends on the numbering, which is not settled. {how_to_settle(work)}"
    labelled = [
        _labelled(work.config, clip, verdicts[clip.id], numbering.value)
        if clip.id in verdicts
        else clip.rejected(Reason.NO_LABEL, unsettled)
        for clip in clips
    ]
    return [clip.flagged(*["numbering_unsure"] * (not numbering.is_settled)) for clip in labelled]


def label_sentence(config: Config, clip: Clip) -> Clip:
    """Its text is trusted, so it needs only to be found."""
    words = quoted(clip.claim)
    if words is None:
        return clip.rejected(Reason.NO_LABEL, _NOT_IN_QURAN)
    labelled = replace(clip, label=label_of(config, Riwaya.HAFS, words))
    return labelled.flagged("part_of_ayah") if words.part else labelled


def _labelled(config: Config, clip: Clip, verdict: Verdict, numbering: Numbering) -> Clip:
    claim, best, riwaya = verdict.claim, verdict.best, clip.claim.riwaya or Riwaya.HAFS
    if verdict.finding == Finding.FORMULA_ONLY:
        detail = "It holds a formula and no ayah. Replace it with a recording of the ayah."
        return clip.rejected(Reason.FORMULA_ONLY, detail)
    if not (verdict.is_kept and best):
        if verdict.finding in (Finding.UNHEARD, Finding.NOTHING_FITS):
            if claim is None:
                return clip.rejected(Reason.NO_LABEL, _why_no_claim(clip, numbering))
            clip = within_frames(clip, label_of(config, riwaya, claim).text)
        detail = _FAULTS[verdict.finding].format(
            claim=claim and claim.passage, best=best and best.passage, grounds=verdict.grounds
        )
        return clip.rejected(Reason.WRONG_LABEL, detail)
    said = clip.claim
    repair = Repair(sura=said.sura, aya=said.aya, aya_end=said.aya_end, evidence=verdict.grounds)
    if claim and claim.passage and said.aya is None:
        found = claim.passage
        repair = replace(repair, sura=found.sura, aya=found.aya, aya_end=found.aya_end)
    label = replace(
        label_of(config, riwaya, best),
        is_listened=verdict.finding != Finding.UNHEARD,
        repair=None if verdict.is_as_claimed else repair,
    )
    flags = {"label_unsure": verdict.is_unsure, "part_of_ayah": best.part}
    return replace(clip, label=label).flagged(*(flag for flag, is_set in flags.items() if is_set))


def _why_no_claim(clip: Clip, numbering: Numbering) -> str:
    passage = numbered(clip.claim, numbering)
    if passage is None:
        return _NOT_IN_QURAN
    count = ayah_count(passage.sura, numbering)
    fact = f"that surah has {count} ayat in the {numbering.title()} numbering"
    return (
        f"There is no {passage}: {fact if count else 'there are 114 surahs'}. Correct its numbers."
    )
