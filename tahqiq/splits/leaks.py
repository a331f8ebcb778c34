"""The checks that read a speech dataset's written files, and stop one that leaks."""

from collections.abc import Callable

from tahqiq.clips import Clip
from tahqiq.datasets.draft import Check, Gathered
from tahqiq.datasets.published import Brief, Dataset
from tahqiq.items import Split
from tahqiq.splits.speakers import Speakers
from tahqiq.splits.survey import survey


def _test_speakers_elsewhere(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    speakers = Speakers(gathered.config.split)
    return [
        f"{row.id} is in {row.split}, but {row.speaker} is a speaker of split.test_reciters. "
        "It belongs in test."
        for row in dataset.briefs
        if speakers.is_test(row.speaker) and row.split in (Split.TRAIN, Split.VALID)
    ]


def _recordings_in_two_splits(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    recording = gathered.once(survey).recording
    return [
        f"{one.id} in {one.split} and {other.id} in {other.split} are one recording. Remove one."
        for one, other in _parted(dataset, lambda row: row.sha256 and recording(row.sha256))
    ]


def _benchmark_clips(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    benchmarks = gathered.once(survey).benchmarks
    return [
        f"{row.id} is in {row.split}, but is a benchmark clip from {origin}. Remove it."
        for row in dataset.briefs
        if row.split and (origin := benchmarks.origin(row))
    ]


def _channels_in_two_splits(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    return [
        f"The channel {one.speaker} has {one.id} in {one.split} and {other.id} in {other.split}. "
        "It belongs in one split."
        for one, other in _parted(dataset, lambda row: row.speaker)
    ]


def _parted(dataset: Dataset, group_of: Callable[[Brief], str | None]) -> list[tuple[Brief, Brief]]:
    """For each group that lies in more than one split, two rows that show it."""
    firsts: dict[str, Brief] = {}
    parted: dict[str, tuple[Brief, Brief]] = {}
    for row in dataset.briefs:
        if row.split and (group := group_of(row)):
            first = firsts.setdefault(group, row)
            if first.split != row.split:
                parted.setdefault(group, (first, row))
    return list(parted.values())


TEST_SPEAKERS_HELD_OUT: Check[Clip] = Check(
    name="test_speakers_held_out",
    description="No speaker of split.test_reciters is in train or valid, under any name.",
    problems=_test_speakers_elsewhere,
)
RECORDINGS_IN_ONE_SPLIT: Check[Clip] = Check(
    name="recordings_in_one_split",
    description="No recording is in two splits, in the same bytes or re-encoded.",
    problems=_recordings_in_two_splits,
)
NO_BENCHMARK_CLIPS: Check[Clip] = Check(
    name="no_benchmark_clips",
    description="No clip of split.exclude is in any split, by hash, sound or id.",
    problems=_benchmark_clips,
)
CHANNELS_IN_ONE_SPLIT: Check[Clip] = Check(
    name="channels_in_one_split",
    description="No channel is in two splits.",
    problems=_channels_in_two_splits,
)
