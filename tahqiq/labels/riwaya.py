"""Checks a folder's riwaya by the words on which the riwayat differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile

from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.labels.claims import expected_words
from tahqiq.quran.formulas import said_at
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.stages.stage import Note, Work

MAX_WITNESSES = 40
MAX_WITNESS_SECONDS = 900

_LEAD_TO_DOUBT, _LEAD_TO_OVERRULE = 3, 7
_SHARE_TO_OVERRULE = 0.65


def witnesses(clips: Sequence[Clip]) -> list[Clip]:
    """Draws clips that may hold a word on which the riwayat differ."""
    drawn = sorted(clips, key=lambda clip: seeded_fraction(0, "riwaya", clip.id))
    able = [clip for clip, _ in zip(filter(_may_differ, drawn), range(MAX_WITNESSES), strict=False)]
    starts = accumulate((clip.seconds for clip in able), initial=0.0)
    return able[: len([*takewhile(lambda start: start < MAX_WITNESS_SECONDS, starts)])]


def _may_differ(clip: Clip) -> bool:
    words = expected_words(clip.claim, Numbering.HAFS)
    readings = (tuple(map(phonemes_of, said_at(words or (), riwaya))) for riwaya in Riwaya)
    return not words or len(set(readings)) > 1


def with_heard_riwaya(work: Work, clips: Sequence[Clip]) -> tuple[list[Clip], list[Note]]:
    """Gives the clips the riwaya that was clearly heard, unless the config names theirs."""
    votes = Counter(v for clip in clips if clip.evidence for v in clip.evidence.riwaya_votes)
    claimed = next((clip.claim.riwaya for clip in clips if clip.claim.riwaya), Riwaya.HAFS)
    rival = max((each for each in Riwaya if each != claimed), key=lambda each: votes[each])
    lead, source, name = votes[rival] - votes[claimed], work.partition.source, work.partition.name
    tally = (
        f"The words on which the riwayat differ give {votes[claimed]} votes to "
        f"{claimed.title()} and {votes[rival]} to {rival.title()}."
    )
    if lead < _LEAD_TO_DOUBT:
        return list(clips), [Note("Riwaya", tally)] if votes else []
    setting = f"`riwaya: {{{name!r}: {claimed}}}` in the source {source.name!r}"
    if source.riwaya_of(name):
        outcome = f"It keeps {claimed.title()}'s text, because of {setting}. Listen to it."
    elif lead < _LEAD_TO_OVERRULE or votes[rival] < _SHARE_TO_OVERRULE * votes.total():
        outcome = f"It keeps {claimed.title()}'s text. Listen to it, and correct or set {setting}."
        clips = [clip.flagged("riwaya_unsure") for clip in clips]
    else:
        outcome = f"So it gets {rival.title()}'s text. To undo that, set {setting}."
        clips = [replace(clip, claim=replace(clip.claim, riwaya=rival)) for clip in clips]
    return list(clips), [Note("Riwaya", f"{tally} {outcome}", is_warning=True)]
