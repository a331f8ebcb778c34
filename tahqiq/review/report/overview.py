"""A dataset's figures come from one pass over its rows."""

import math
from collections import Counter
from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.rows import RejectedRow, Row, SpeechRow
from tahqiq.datasets.published import Dataset
from tahqiq.review.report.ayah_map import AyahMap
from tahqiq.review.report.terms import tags_of

_MOST_BARS = 45


@dataclass(frozen=True, slots=True)
class LengthBin:
    start: int
    end: int
    clips: int


class Overview:
    def __init__(self, config: Config, dataset: Dataset) -> None:
        self.card, self.is_speech = dataset.card, dataset.is_speech
        self.flags: Counter[str] = Counter()
        """It counts the tags of the kept rows."""
        self.maps: dict[str, AyahMap] = {}
        """There is one for the key of each reciter's partition."""
        self._config = config
        self._folders = {s.name for s in config.sources if s.has_reciter_partitions}
        self._seconds: Counter[int] = Counter()

    def add(self, row: Row) -> None:
        if not isinstance(row, RejectedRow) and (tags := tags_of(row)):
            self.flags.update(tags)
        if isinstance(row, SpeechRow):
            self._seconds[int(row.duration)] += 1
        if row.source in self._folders and (key := partition_of(row)):
            if key not in self.maps:
                name = Partition.from_key(self._config, key).name
                shown = f"{row.source}/{name}" if len(self._folders) > 1 else name
                self.maps[key] = AyahMap(self._config, shown)
            self.maps[key].add(row)

    @property
    def lengths(self) -> list[LengthBin]:
        """Counts the kept clips by their seconds."""
        if not (seconds := self._seconds):
            return []
        end = max(*seconds, 9) + 1
        width = math.ceil(end / _MOST_BARS)
        return [
            LengthBin(start, start + width, sum(seconds[s] for s in range(start, start + width)))
            for start in range(0, end, width)
        ]


def partition_of(row: Row) -> str:
    """Returns the key of a clip's partition, whether it was kept or not, and else nothing."""
    return row.partition or "" if isinstance(row, SpeechRow | RejectedRow) else ""
