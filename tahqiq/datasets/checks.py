"""What a check is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tahqiq.config import Config
from tahqiq.core.items import Split
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.published import REJECTED, Dataset
from tahqiq.splits.recordings import Recordings


class RowSummary(NamedTuple):
    """The part of a row that most checks look at."""

    split: Split | None
    """None for a rejected item."""
    id: str
    sha256: str | None
    speaker: str | None
    """The reciter or channel."""
    text: str


@dataclass(frozen=True)
class StagedVersion:
    """A version whose files are written, and that is not yet published."""

    dataset: Dataset
    config: Config
    recordings: Recordings

    @cached_property
    def rows(self) -> list[RowSummary]:
        """Reads all four lists, once however many checks ask."""
        return [
            RowSummary(
                split,
                row.id,
                row.sha256,
                row.speaker,
                row.text if isinstance(row, SpeechRow) else "",
            )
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
