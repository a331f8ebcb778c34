"""These checks read a speech dataset's written files, and stop one that leaks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

from tahqiq.core.items import Split
from tahqiq.datasets.checks import RowSummary, StagedVersion, check
from tahqiq.datasets.splits.speakers import Speakers


@check("No test speaker is in train or valid, under a like name or with a shared recording.")
def test_speakers_held_out(staged: StagedVersion) -> list[str]:
    speakers = Speakers(staged.config.split)
    return [
        f"{row.id} is in {row.split}, but may be in the voice of a test speaker. Leave it out."
        for row in staged.rows
        if row.split in (Split.TRAIN, Split.VALID)
        and (speakers.is_test(row.speaker) or row.id in staged.held_out)
    ]


@check("No recording is in two splits, in the same bytes or re-encoded.")
def recordings_in_one_split(staged: StagedVersion) -> list[str]:
    return [
        f"{one.id} in {one.split} and {other.id} in {other.split} are one recording. Remove one."
        for one, other in (*_parted(staged, staged.recordings.of), *_parted_pieces(staged))
    ]


@check("No clip of split.exclude is in any split, by hash, sound or id.")
def no_benchmark_clips(staged: StagedVersion) -> list[str]:
    barred = staged.recordings.barred(staged.rows)
    return [
        f"{row.id} is in {row.split}, but is a clip of split.exclude, or a copy of one. Remove it."
        for row in staged.rows
        if row.split and staged.recordings.of(row) in barred
    ]


@check("No channel is in two splits.")
def channels_in_one_split(staged: StagedVersion) -> list[str]:
    return [
        f"The channel {one.speaker} has {one.id} in {one.split} and {other.id} in {other.split}. "
        "It belongs in one split."
        for one, other in _parted(staged, lambda row: row.speaker)
    ]


def _parted_pieces(staged: StagedVersion) -> Iterator[tuple[RowSummary, RowSummary]]:
    """Yields rows in two splits that come from two copies of a recording that was cut up."""
    whole_of = staged.recordings.of_whole
    cut = {whole_of(row) for row in staged.rows if row.origin}
    shown: defaultdict[str, dict[tuple[str, Split], RowSummary]] = defaultdict(dict)
    for row in staged.rows:
        if row.split and (whole := whole_of(row)) in cut:
            shown[whole][(row.origin or row).id, row.split] = row
    for rows in shown.values():
        pairs = combinations(rows, 2)
        if pair := next(((a, b) for a, b in pairs if a[0] != b[0] and a[1] != b[1]), None):
            yield rows[pair[0]], rows[pair[1]]


def _parted(
    staged: StagedVersion, group_of: Callable[[RowSummary], str | None]
) -> list[tuple[RowSummary, RowSummary]]:
    """Returns, for each group that lies in more than one split, two rows that show it."""
    firsts: dict[str, RowSummary] = {}
    parted: dict[str, tuple[RowSummary, RowSummary]] = {}
    for row in staged.rows:
        if row.split and (group := group_of(row)):
            first = firsts.setdefault(group, row)
            if first.split != row.split:
                parted.setdefault(group, (first, row))
    return list(parted.values())
