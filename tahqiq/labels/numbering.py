"""Whose ayah numbers a reciter's files carry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.core.clips import Clip, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.labels.candidates import Candidate, claimed
from tahqiq.stages.stage import Note, Work

MAX_VOTERS = 30
FEWEST_VOTES = 3

_VOTER_SECONDS = 2, 25


@dataclass(frozen=True, slots=True)
class Numbering:
    value: Riwaya
    is_settled: bool = True
    """If not, `value` serves only for the clips on which both numberings agree."""

    def covers(self, clip: Clip) -> bool:
        return self.is_settled or not _is_disputed(clip)


def configured(work: Work) -> Riwaya | None:
    return work.partition.source.numbering_of(work.partition.name)


def needs_vote(work: Work, clips: Sequence[Clip]) -> bool:
    return (
        work.config.listen.studio != "none"
        and configured(work) is None
        and any(clip.claim.riwaya == Riwaya.WARSH for clip in clips)
    )


def numbering_of(work: Work, clips: Sequence[Clip]) -> Numbering:
    if not needs_vote(work, clips):
        return Numbering(configured(work) or Riwaya.HAFS)
    votes = _votes(clips)
    if votes.total() < FEWEST_VOTES or votes[Riwaya.HAFS] == votes[Riwaya.WARSH]:
        return Numbering(Riwaya.HAFS, is_settled=False)
    return Numbering(max(Riwaya, key=lambda numbering: votes[numbering]))


def voters(clips: Sequence[Clip]) -> list[Clip]:
    shortest, longest = _VOTER_SECONDS
    able = [
        clip
        for clip in clips
        if not clip.rejection and shortest <= clip.seconds <= longest and _is_disputed(clip)
    ]
    return sorted(able, key=lambda clip: seeded_fraction(0, "vote", clip.id))[:MAX_VOTERS]


def ballot(clip: Clip) -> dict[Riwaya, Candidate]:
    """The clip's claim in each numbering that has such an ayah."""
    return {each: claim for each in Riwaya if (claim := claimed(clip.claim, each))}


def vote_note(work: Work, clips: Sequence[Clip]) -> Note:
    votes, numbering = _votes(clips), numbering_of(work, clips)
    tally = f"{votes[Riwaya.WARSH]} clips fit Warsh numbers and {votes[Riwaya.HAFS]} Hafs numbers"
    if numbering.is_settled:
        return Note("Numbering", f"{numbering.value.title()}: {tally}.")
    return Note("Numbering", f"Not settled: {tally}. {how_to_settle(work)}", is_warning=True)


def how_to_settle(work: Work) -> str:
    line = f"numbering: {{{work.partition.name!r}: warsh}}"
    return f"Add `{line}`, or `hafs`, to the source {work.partition.source.name!r}."


def _votes(clips: Sequence[Clip]) -> Counter[str]:
    return Counter(clip.evidence.vote for clip in clips if clip.evidence and clip.evidence.vote)


def _is_disputed(clip: Clip) -> bool:
    hafs, warsh = (claimed(clip.claim, numbering) for numbering in Riwaya)
    return (hafs and hafs.positions) != (warsh and warsh.positions)
