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

_FEWEST_VOTES = 4
_SHARE_TO_OVERRULE = 0.6
_SHARE_TO_DOUBT = 0.35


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
    share = votes[rival] / max(votes.total(), 1)
    tally = f"Of {votes.total()} words on which the riwayat differ, "
    if votes[rival] < _FEWEST_VOTES / 2 or share < _SHARE_TO_DOUBT:
        text = f"{tally}{votes[claimed]} are read as in {claimed.title()}."
        return list(clips), [Note("Riwaya", text)] if votes else []
    tally += f"{votes[rival]} are read as in {rival.title()}."
    source, name = work.partition.source, work.partition.name
    setting = f"`riwaya: {{{name!r}: {claimed}}}` of the source {source.name!r}"
    if source.riwaya_of(name) or votes[rival] < _FEWEST_VOTES or share < _SHARE_TO_OVERRULE:
        text = (
            f"{tally} It keeps the text of {claimed.title()}. Listen, and correct or set {setting}."
        )
        flagged = [clip.flagged("riwaya_unsure") for clip in clips] * (not source.riwaya_of(name))
        return flagged or list(clips), [Note("Riwaya", text, is_warning=True)]
    text = (
        f"{tally} So it gets that text, and not {claimed.title()}'s. To undo that, set {setting}."
    )
    moved = [replace(clip, claim=replace(clip.claim, riwaya=rival)) for clip in clips]
    return moved, [Note("Riwaya", text, is_warning=True)]
