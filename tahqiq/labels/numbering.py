"""Settles whose ayah numbers a reciter's files carry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.core.evidence import Evidence
from tahqiq.core.results import Note
from tahqiq.labels.claims import ayah_words
from tahqiq.quran.formulas import text_among

MAX_VOTERS = 30
FEWEST_VOTES = 3

_VOTER_SECONDS = 2, 25
_LEAST_OVERLAP = 0.75


@dataclass(frozen=True, slots=True)
class ChosenNumbering:
    value: Numbering
    is_settled: bool = True
    """If not, `value` serves only for the clips on which all numberings agree."""

    def of(self, clip: Clip) -> Numbering:
        """Gives the numbering of a clip's rows. Where no file has one, it is the riwaya's own."""
        is_free = not self.is_settled and clip.claim.aya is None
        return clip.claim.riwaya.numbering if is_free and clip.claim.riwaya else self.value

    def covers(self, clip: Clip) -> bool:
        return self.is_settled or not _is_disputed(clip)


def configured(partition: Partition) -> Numbering | None:
    return partition.source.numbering_of(partition.name)


def needs_vote(config: Config, partition: Partition, clips: Sequence[Clip]) -> bool:
    return (
        config.listen.studio != "none"
        and configured(partition) is None
        and len(possible(clips)) > 1
        and any(clip.claim.aya for clip in clips)
    )


def numbering_of(config: Config, partition: Partition, clips: Sequence[Clip]) -> ChosenNumbering:
    """Takes clips of one riwaya. A table's numbers are in its own, and a sentence's in Hafs's."""
    if not partition.source.has_reciter_partitions:
        return ChosenNumbering(possible(clips)[0 if partition.source.has_trusted_text else -1])
    if not needs_vote(config, partition, clips):
        is_free = not any(clip.claim.aya for clip in clips)
        return ChosenNumbering(configured(partition) or possible(clips)[-1 if is_free else 0])
    votes = _votes(clips)
    first, second, *_ = sorted(possible(clips), key=lambda numbering: -votes[numbering])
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


def vote_of(clip: Clip, evidence: Evidence) -> Numbering | None:
    """Gives the one numbering in which the clip's numbers name the words that were heard."""
    said = [span.position for span in evidence.spans if span.position is not None]
    overlaps = {}
    for each in possible([clip]):
        if claim := ayah_words(clip.claim, each):
            heard = {*text_among(said, claim)}
            overlaps[each] = len(heard.intersection(claim)) / len(heard.union(claim))
    best = [each for each, share in overlaps.items() if share == max(overlaps.values())]
    return best[0] if len(best) == 1 and overlaps[best[0]] >= _LEAST_OVERLAP else None


def vote_note(config: Config, partition: Partition, clips: Sequence[Clip]) -> Note:
    votes, numbering = _votes(clips), numbering_of(config, partition, clips)
    first, *rest = ((votes[each], each.title()) for each in reversed(possible(clips)))
    tally = "{} clips fit {} numbers".format(*first)
    tally += "".join(f" and {count} {name} numbers" for count, name in rest)
    if numbering.is_settled:
        return Note("Numbering", f"{numbering.value.title()}: {tally}.")
    text = f"Not settled: {tally}. {how_to_settle(partition, clips)}"
    return Note("Numbering", text, is_warning=True)


def how_to_settle(partition: Partition, clips: Sequence[Clip]) -> str:
    line = f"numbering: {{{partition.name!r}: {possible(clips)[-1]}}}"
    return f"Add `{line}`, or `hafs`, to the source {partition.source.name!r}."


def _votes(clips: Sequence[Clip]) -> Counter[str]:
    return Counter(clip.evidence.vote for clip in clips if clip.evidence and clip.evidence.vote)


def possible(clips: Sequence[Clip]) -> list[Numbering]:
    riwayat = {clip.claim.riwaya or Riwaya.HAFS for clip in clips} or {Riwaya.HAFS}
    return [each for each in Numbering if any(each in riwaya.file_numberings for riwaya in riwayat)]


def _is_disputed(clip: Clip) -> bool:
    return len({ayah_words(clip.claim, numbering) for numbering in possible([clip])}) > 1
