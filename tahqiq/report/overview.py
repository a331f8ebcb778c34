"""A dataset's figures come from one pass over its rows."""

import math
from collections import Counter
from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.core.progress import Advance
from tahqiq.core.rows import RecitationRow, SpeechRow
from tahqiq.datasets.published import LISTS, Card, Dataset
from tahqiq.report.ayah_map import AyahMap
from tahqiq.report.sample import RowSampler, partition_of
from tahqiq.stages.partitions import Partition

_MOST_BARS = 45
_ROWS_PER_ADVANCE = 10_000


@dataclass(frozen=True, slots=True)
class LengthBin:
    start: int
    end: int
    clips: int


@dataclass(frozen=True, kw_only=True)
class Overview:
    card: Card
    is_speech: bool
    repaired: int
    lengths: list[LengthBin]
    """They show the lengths of the kept clips, in seconds."""
    maps: dict[str, AyahMap]
    """There is one for the key of each reciter's partition."""


def overview(config: Config, dataset: Dataset, sample: RowSampler, advance: Advance) -> Overview:
    """Counts a dataset's rows, and offers each to `sample`."""
    folders = {source.name for source in config.sources if source.has_reciter_partitions}
    maps: dict[str, AyahMap] = {}
    seconds: Counter[int] = Counter()
    repaired = 0
    for split in LISTS:
        for number, row in enumerate(dataset.records(split), 1):
            sample.offer(dataset.card.name, split, row)
            repaired += isinstance(row, RecitationRow) and row.repair is not None
            if isinstance(row, SpeechRow):
                seconds[int(row.duration)] += 1
            if row.source in folders and (key := partition_of(row)):
                if key not in maps:
                    name = Partition.from_key(config, key).name
                    maps[key] = AyahMap(name if len(folders) == 1 else f"{row.source}/{name}")
                maps[key].add(row)
            if number % _ROWS_PER_ADVANCE == 0:
                advance(_ROWS_PER_ADVANCE)
        advance(dataset.card.counts[split] % _ROWS_PER_ADVANCE)
    return Overview(
        card=dataset.card,
        is_speech=dataset.is_speech,
        repaired=repaired,
        lengths=_bars(seconds),
        maps=dict(sorted(maps.items())),
    )


def _bars(seconds: Counter[int]) -> list[LengthBin]:
    if not seconds:
        return []
    end = max(*seconds, 9) + 1
    width = math.ceil(end / _MOST_BARS)
    return [
        LengthBin(
            start, start + width, sum(seconds[second] for second in range(start, start + width))
        )
        for start in range(0, end, width)
    ]
