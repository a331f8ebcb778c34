"""A check reads a version's files before they are published."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tahqiq.config import Config
from tahqiq.core.items import Origin, Split
from tahqiq.core.rows import Row
from tahqiq.datasets.published import REJECTED, Dataset
from tahqiq.datasets.splits.recordings import Recordings


class RowSummary(NamedTuple):
    """Most checks look at only this much of a row."""

    split: Split | None
    """A rejected item has None."""
    id: str
    sha256: str | None
    speaker: str | None
    """This is the reciter or the channel."""
    text: str
    partition: str
    seconds: float
    origin: Origin | None

    @classmethod
    def of(cls, row: Row, split: Split | None) -> "RowSummary":
        return cls(
            split,
            row.id,
            row.sha256,
            row.speaker,
            getattr(row, "text", ""),
            sys.intern(getattr(row, "partition", None) or ""),
            getattr(row, "duration", None) or 0.0,
            getattr(row, "origin", None) or None,
        )


@dataclass(frozen=True)
class StagedVersion:
    """This version's files are written, but it is not yet published."""

    dataset: Dataset
    config: Config
    recordings: Recordings
    held_out: Collection[str]
    """These are the ids of the clips that may be in the voice of a test speaker."""

    @cached_property
    def rows(self) -> list[RowSummary]:
        """Reads all four lists, once however many checks ask."""
        return [
            RowSummary.of(row, split)
            for split in (*Split, None)
            for row in self.dataset.records(split or REJECTED)
        ]


FindProblems = Callable[[StagedVersion], list[str]]


class DatasetCheck(NamedTuple):
    """A check reads the written files, and any problem stops the dataset from being published."""

    name: str
    description: str
    problems: FindProblems
    """It returns sentences that name the items, and say what to do."""


def check(description: str) -> Callable[[FindProblems], DatasetCheck]:
    """Makes a function a check of the same name."""
    return lambda problems: DatasetCheck(problems.__name__, description, problems)
