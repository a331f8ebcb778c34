"""Sums up a stage's table in a few figures, for people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from tahqiq.core.hours import Hours
from tahqiq.core.items import Item, Reason

EXAMPLES = 10
LONGEST_BIN = 60

_EXPECTED = (Reason.FORMULA_ONLY, Reason.EXCLUDED, Reason.DURATION)


@dataclass(frozen=True, slots=True)
class RejectedItem:
    id: str
    reason: Reason
    detail: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    found: int = 0
    kept: int = 0
    seconds: float = 0.0
    """Counts only the kept items."""
    hours: Hours = field(default_factory=Hours)
    rejections: dict[str, int] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)
    worst: tuple[RejectedItem, ...] = ()
    lengths: tuple[int, ...] = ()
    """Counts kept clips in bins of one second. The last bin also holds all longer ones."""


def summarize(rows: Sequence[object]) -> Summary:
    items = [row for row in rows if isinstance(row, Item)]
    kept = [item for item in items if not item.rejection]
    rejected = [
        RejectedItem(i.id, i.rejection.reason, i.rejection.detail) for i in items if i.rejection
    ]
    rejected.sort(key=lambda e: (e.reason in _EXPECTED, e.reason != Reason.CHECKSUM, e.id))
    bins = Counter(min(int(item.seconds), LONGEST_BIN) for item in kept if item.seconds)
    return Summary(
        found=len(rows),
        kept=len(rows) - len(rejected),
        seconds=sum(item.seconds for item in kept),
        hours=Hours.of(items),
        rejections=dict(Counter(example.reason for example in rejected).most_common()),
        flags=dict(Counter(flag for item in kept for flag in item.flags).most_common()),
        worst=tuple(rejected[:EXAMPLES]),
        lengths=tuple(bins[second] for second in range(max(bins, default=-1) + 1)),
    )
