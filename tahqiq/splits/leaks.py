"""The checks that read a speech dataset's written files, and stop one that leaks."""

from tahqiq.clips import Clip
from tahqiq.datasets.draft import Check, Gathered
from tahqiq.datasets.published import Dataset
from tahqiq.items import Split
from tahqiq.splits.speakers import Speakers
from tahqiq.splits.survey import survey


def _test_speakers_elsewhere(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    speakers = Speakers(gathered.config.split)
    return [
        f"{row['id']} is in {split}, but {row['reciter']} is a speaker of split.test_reciters. "
        "It belongs in test."
        for split in (Split.TRAIN, Split.VALID)
        for row in dataset.rows(split)
        if speakers.is_test(row["reciter"])
    ]


def _recordings_in_two_splits(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    recording = gathered.once(survey).recording
    seen: dict[str, tuple[Split, str]] = {}
    problems = []
    for split, row in dataset.kept():
        first_split, first_id = seen.setdefault(recording(row["sha256"]), (split, row["id"]))
        if first_split != split:
            problems.append(
                f"{first_id} in {first_split} and {row['id']} in {split} are one recording. "
                "Remove one."
            )
    return problems


def _benchmark_clips(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    benchmarks = gathered.once(survey).benchmarks
    return [
        f"{row['id']} is in {split}, but is a benchmark clip from {origin}. Remove it."
        for split, row in dataset.kept()
        if (origin := benchmarks.origin(row["source"], row["id"], row["sha256"]))
    ]


def _channels_in_two_splits(dataset: Dataset, gathered: Gathered[Clip]) -> list[str]:
    splits: dict[str, dict[Split, str]] = {}
    for split, row in dataset.kept():
        if row["channel"]:
            splits.setdefault(row["channel"], {}).setdefault(split, row["id"])
    return [
        f"The channel {channel} has "
        + " and ".join(f"{id_} in {split}" for split, id_ in examples.items())
        + ". It belongs in one split."
        for channel, examples in splits.items()
        if len(examples) > 1
    ]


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
