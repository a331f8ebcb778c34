"""The rows that the report shows are chosen in bounded memory."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass

from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Reason
from tahqiq.core.rows import RecitationRow, RejectedRow, ReleaseRow, Row, SpeechRow
from tahqiq.labels.review import REVIEWED

MAX_SHOWN = 400
REPAIRED, FLAGGED = "repaired", "flagged"

_OF_EACH_KIND = 10
"""So many of each kind are shown however many worse rows there are."""

_WORST_FIRST = (
    Reason.WRONG_LABEL,
    REPAIRED,
    Reason.NO_LABEL,
    Reason.INCOMPLETE,
    Reason.TOO_FAST,
    Reason.DURATION,
    Reason.CHECKSUM,
    Reason.DAMAGED,
    Reason.SILENT,
    Reason.TOO_LARGE,
    Reason.UNRECOGNIZED,
    FLAGGED,
    Reason.OTHER_SPEECH,
    # From here on, nothing is wrong with the data, or someone has already listened.
    Reason.DUPLICATE,
    Reason.FORMULA_ONLY,
    Reason.REVIEW,
    REVIEWED,
    Reason.BENCHMARK,
    Reason.EXCLUDED,
    Reason.OVER_CAP,
)


@dataclass(frozen=True, slots=True)
class SampledRow:
    dataset: str
    split: str
    """It may also be `rejected`."""
    kind: str
    """It is a reason for rejecting, or `repaired`, `flagged` or `reviewed`."""
    row: Row


class RowSampler:
    """Draws the rows of each kind by a hash of the id, so that every reciter has a share."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        """It counts all the rows that could be shown, by kind."""
        self._heaps: defaultdict[tuple[str, str], list[tuple[float, str, SampledRow]]] = (
            defaultdict(list)
        )

    def offer(self, dataset: str, split: str, row: Row) -> None:
        if (kind := _kind_of(row)) is None:
            return
        self.counts[kind] += 1
        heap = self._heaps[kind, dataset]
        entry = (
            seeded_fraction(0, "report", row.id),
            row.id,
            SampledRow(dataset, split, kind, row),
        )
        (heapq.heappush if len(heap) < MAX_SHOWN else heapq.heappushpop)(heap, entry)

    def picks(self) -> list[SampledRow]:
        """Returns at most `MAX_SHOWN` rows, worst first."""
        ranked = sorted(
            ((place >= _OF_EACH_KIND, _severity(pick), place, pick.dataset), pick)
            for heap in self._heaps.values()
            for place, (_, _, pick) in enumerate(sorted(heap, reverse=True))
        )
        chosen = (pick for _, pick in ranked[:MAX_SHOWN])
        return sorted(chosen, key=lambda pick: (_severity(pick), pick.dataset, pick.row.id))


def partition_of(row: Row) -> str:
    """Returns the key of a clip's partition, whether it was kept or not, and else nothing."""
    return row.partition or "" if isinstance(row, SpeechRow | RejectedRow) else ""


def _kind_of(row: Row) -> str | None:
    match row:
        case RejectedRow():
            return row.reason
        case SpeechRow() if REVIEWED in row.flags:
            return REVIEWED
        case RecitationRow() if row.repair:
            return REPAIRED
        case SpeechRow() | ReleaseRow() if row.flags:
            return FLAGGED
    return None


def _severity(pick: SampledRow) -> tuple[int, str]:
    return _WORST_FIRST.index(pick.kind) if pick.kind in _WORST_FIRST else 0, pick.kind
