"""What a check is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tahqiq.config import Config
from tahqiq.core.items import Split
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
    def briefs(self) -> list[RowSummary]:
        """Of all four lists, read once however many checks ask."""
        return [
            RowSummary(
                split,
                row["id"],
                row["sha256"],
                row.get("reciter") or row.get("channel"),
                row.get("text", ""),
            )
            for split in (*Split, None)
            for row in self.dataset.rows(split or REJECTED)
        ]


@dataclass(frozen=True, kw_only=True)
class DatasetCheck:
    """Reads the written files, and stops the dataset from being published if it finds a problem."""

    name: str
    description: str
    problems: Callable[[StagedVersion], list[str]]
    """Sentences that name the items, and say what to do."""
