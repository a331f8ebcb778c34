"""The checks that read a speech dataset's written files, and stop one that leaks."""

from collections.abc import Callable

from tahqiq.core.items import Split
from tahqiq.datasets.checks import DatasetCheck, RowSummary, StagedVersion
from tahqiq.splits.speakers import Speakers


def _test_speakers_elsewhere(written: StagedVersion) -> list[str]:
    speakers = Speakers(written.config.split)
    return [
        f"{row.id} is in {row.split}, but {row.speaker} is a speaker of split.test_reciters. "
        "It belongs in test."
        for row in written.briefs
        if speakers.is_test(row.speaker) and row.split in (Split.TRAIN, Split.VALID)
    ]


def _recordings_in_two_splits(written: StagedVersion) -> list[str]:
    return [
        f"{one.id} in {one.split} and {other.id} in {other.split} are one recording. Remove one."
        for one, other in _parted(written, written.recordings.of)
    ]


def _benchmark_clips(written: StagedVersion) -> list[str]:
    barred = written.recordings.barred(written.briefs)
    return [
        f"{row.id} is in {row.split}, but is a clip of split.exclude, or a copy of one. Remove it."
        for row in written.briefs
        if row.split and written.recordings.of(row) in barred
    ]


def _channels_in_two_splits(written: StagedVersion) -> list[str]:
    return [
        f"The channel {one.speaker} has {one.id} in {one.split} and {other.id} in {other.split}. "
        "It belongs in one split."
        for one, other in _parted(written, lambda row: row.speaker)
    ]


def _parted(
    written: StagedVersion, group_of: Callable[[RowSummary], str | None]
) -> list[tuple[RowSummary, RowSummary]]:
    """For each group that lies in more than one split, two rows that show it."""
    firsts: dict[str, RowSummary] = {}
    parted: dict[str, tuple[RowSummary, RowSummary]] = {}
    for row in written.briefs:
        if row.split and (group := group_of(row)):
            first = firsts.setdefault(group, row)
            if first.split != row.split:
                parted.setdefault(group, (first, row))
    return list(parted.values())


TEST_SPEAKERS_HELD_OUT = DatasetCheck(
    name="test_speakers_held_out",
    description="No speaker of split.test_reciters is in train or valid, under any name.",
    problems=_test_speakers_elsewhere,
)
RECORDINGS_IN_ONE_SPLIT = DatasetCheck(
    name="recordings_in_one_split",
    description="No recording is in two splits, in the same bytes or re-encoded.",
    problems=_recordings_in_two_splits,
)
NO_BENCHMARK_CLIPS = DatasetCheck(
    name="no_benchmark_clips",
    description="No clip of split.exclude is in any split, by hash, sound or id.",
    problems=_benchmark_clips,
)
CHANNELS_IN_ONE_SPLIT = DatasetCheck(
    name="channels_in_one_split",
    description="No channel is in two splits.",
    problems=_channels_in_two_splits,
)
