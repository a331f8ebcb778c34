"""Giving each clip its split, or its reason to be left out: exclusions, duplicates, the cap."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from tahqiq.clips import Clip
from tahqiq.config.split import SplitConfig
from tahqiq.digests import seeded_fraction
from tahqiq.items import Reason, Split
from tahqiq.splits.speakers import Speakers, bitrate_of
from tahqiq.splits.survey import Survey

_SPLIT_RANK = {Split.TEST: 0, Split.VALID: 1, Split.TRAIN: 2}


@dataclass(slots=True)
class Placed:
    clip: Clip
    partition: str
    split: Split
    """Where the clip goes unless it is rejected."""

    def reject(self, reason: Reason, detail: str) -> None:
        self.clip = self.clip.rejected(reason, detail)


def place(survey: Survey, split_of: Callable[[Clip], Split]) -> list[Placed]:
    """Every clip, under an id of its own, with one copy of each recording still kept."""
    placed = [
        Placed(clip, partition, split_of(clip))
        for partition, clips in survey.clips.items()
        for clip in clips
    ]
    for entry in placed:
        if origin := survey.benchmarks.origin(entry.clip):
            entry.reject(
                Reason.BENCHMARK,
                f"It is a benchmark clip, from {origin} in split.exclude. Do not train on it.",
            )
        elif not (entry.clip.label and entry.clip.sound):
            entry.reject(Reason.NO_LABEL, "It was given no label. Run its partition again.")
    _part_repeated_ids(placed)
    _drop_copies(placed, survey)
    return placed


def cap_hours(placed: Iterable[Placed], config: SplitConfig, speakers: Speakers) -> None:
    """Keeps each speaker's clips in a seeded order until the next one would pass the cap."""
    if config.max_hours_per_reciter is None:
        return
    by_voice = defaultdict(list)
    for entry in placed:
        if entry.clip.speaker and not entry.clip.rejection and entry.split != Split.TEST:
            by_voice[speakers.voice(entry.clip.speaker)].append(entry)
    detail = (
        f"Its reciter already has {config.max_hours_per_reciter:g} hours. "
        "Raise split.max_hours_per_reciter to keep more."
    )
    for entries in by_voice.values():
        seconds_left = config.max_hours_per_reciter * 3600
        for entry in sorted(entries, key=lambda e: seeded_fraction(config.seed, "cap", e.clip.id)):
            seconds_left -= entry.clip.seconds
            if seconds_left < 0:
                entry.reject(Reason.OVER_CAP, detail)


def _part_repeated_ids(placed: Sequence[Placed]) -> None:
    """Two shards cannot see each other's ids, so this is the first place that a repeat shows."""
    taken = {entry.clip.id for entry in placed}
    for first, *repeats in _alike(placed, lambda clip: clip.id):
        spare_ids = (id_ for n in count(2) if (id_ := f"{first.clip.id}~{n}") not in taken)
        for entry in repeats:
            is_same = entry.clip.sha256 == first.clip.sha256
            entry.clip = replace(entry.clip, id=next(spare_ids))
            entry.reject(
                Reason.DUPLICATE,
                f"{first.clip.id} is also in {first.partition}"
                + (". One copy is enough." if is_same else ", with other audio. Rename one."),
            )


def _drop_copies(placed: Sequence[Placed], survey: Survey) -> None:
    barred = {survey.recording(sha256) for sha256 in survey.benchmarks.hashes} | {
        survey.recording(entry.clip.sha256)
        for entry in placed
        if entry.clip.sha256 and survey.benchmarks.origin(entry.clip)
    }

    def recording(clip: Clip) -> str:
        return survey.recording(clip.sha256 or clip.id)

    for entry in placed:
        if recording(entry.clip) in barred:
            entry.reject(
                Reason.DUPLICATE,
                "It is a copy of a clip that split.exclude rules out. Leave it out of training.",
            )
    for first, *copies in _alike((e for e in placed if not e.clip.rejection), recording):
        for entry in copies:
            entry.reject(
                Reason.DUPLICATE,
                f"It is the same recording as {first.clip.id}. One copy is enough.",
            )


def _alike(placed: Iterable[Placed], key: Callable[[Clip], str]) -> list[list[Placed]]:
    """Each group of two or more clips with one key, with the one to keep in front."""
    firsts: dict[str, Placed] = {}
    groups: dict[str, list[Placed]] = {}
    for entry in placed:
        name = key(entry.clip)
        first = firsts.setdefault(name, entry)
        if first is not entry:
            groups.setdefault(name, [first]).append(entry)
    return [sorted(group, key=_preference) for group in groups.values()]


def _preference(entry: Placed) -> tuple[int | str, ...]:
    clip, label = entry.clip, entry.clip.label
    return (
        clip.rejection is not None,
        _SPLIT_RANK[entry.split],
        label is not None and label.repair is not None,
        -bitrate_of(clip.speaker or ""),
        -(clip.sound.sample_rate if clip.sound else 0),
        clip.id,
        entry.partition,
        clip.blob.path,
        clip.blob.member or "",
    )
