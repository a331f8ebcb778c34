"""Whose ayah numbers a reciter's files carry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.labels.candidates import Candidate, claimed
from tahqiq.stages.stage import Note, Work

MAX_VOTERS = 30
FEWEST_VOTES = 3

_VOTER_SECONDS = 2, 25


@dataclass(frozen=True, slots=True)
class ChosenNumbering:
    value: Numbering
    is_settled: bool = True
    """If not, `value` serves only for the clips on which all numberings agree."""

    def covers(self, clip: Clip) -> bool:
        return self.is_settled or not _is_disputed(clip)


def configured(work: Work) -> Numbering | None:
    return work.partition.source.numbering_of(work.partition.name)


def needs_vote(work: Work, clips: Sequence[Clip]) -> bool:
    return (
        work.config.listen.studio != "none"
        and configured(work) is None
        and len(_possible(clips)) > 1
    )


def numbering_of(work: Work, clips: Sequence[Clip]) -> ChosenNumbering:
    if not needs_vote(work, clips):
        return ChosenNumbering(configured(work) or Numbering.HAFS)
    votes = _votes(clips)
    first, second, *_ = sorted(_possible(clips), key=lambda numbering: -votes[numbering])
    if votes.total() < FEWEST_VOTES or votes[first] == votes[second]:
        return ChosenNumbering(Numbering.HAFS, is_settled=False)
    return ChosenNumbering(first)


def voters(clips: Sequence[Clip]) -> list[Clip]:
    shortest, longest = _VOTER_SECONDS
    able = [
        clip
        for clip in clips
        if not clip.rejection and shortest <= clip.seconds <= longest and _is_disputed(clip)
    ]
    return sorted(able, key=lambda clip: seeded_fraction(0, "vote", clip.id))[:MAX_VOTERS]


def ballot(clip: Clip) -> dict[Numbering, Candidate]:
    """The clip's claim in each numbering that has such an ayah."""
    return {each: claim for each in _possible([clip]) if (claim := claimed(clip.claim, each))}


def vote_note(work: Work, clips: Sequence[Clip]) -> Note:
    votes, numbering = _votes(clips), numbering_of(work, clips)
    first, *rest = ((votes[each], each.title()) for each in reversed(_possible(clips)))
    tally = "{} clips fit {} numbers".format(*first)
    tally += "".join(f" and {count} {name} numbers" for count, name in rest)
    if numbering.is_settled:
        return Note("Numbering", f"{numbering.value.title()}: {tally}.")
    return Note("Numbering", f"Not settled: {tally}. {how_to_settle(work)}", is_warning=True)


def how_to_settle(work: Work) -> str:
    line = f"numbering: {{{work.partition.name!r}: warsh}}"
    return f"Add `{line}`, or `hafs`, to the source {work.partition.source.name!r}."


def _votes(clips: Sequence[Clip]) -> Counter[str]:
    return Counter(clip.evidence.vote for clip in clips if clip.evidence and clip.evidence.vote)


def _possible(clips: Sequence[Clip]) -> list[Numbering]:
    riwayat = {clip.claim.riwaya or Riwaya.HAFS for clip in clips}
    return [each for each in Numbering if any(each in riwaya.file_numberings for riwaya in riwayat)]


def _is_disputed(clip: Clip) -> bool:
    claims = (claimed(clip.claim, numbering) for numbering in _possible([clip]))
    return len({claim and claim.positions for claim in claims}) > 1
