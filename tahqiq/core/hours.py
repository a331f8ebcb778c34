"""Counts where the hours of a partition or a dataset went."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, Self

from tahqiq.core.items import Origin, Rejection

_KEPT, _PAUSES, _HEARD = "kept", "pauses", "heard"


class Timed(Protocol):
    """An item has these, and so has whatever keeps a part of one."""

    @property
    def seconds(self) -> float: ...

    @property
    def is_heard(self) -> bool: ...

    @property
    def rejection(self) -> Rejection | None: ...

    @property
    def origin(self) -> Origin | None: ...


@dataclass(frozen=True, kw_only=True)
class Hours:
    """The hours that were found are kept, lost, or pauses. A file that does not decode has none."""

    found: float = 0.0
    heard: float = 0.0
    """These were aligned or transcribed."""
    kept: float = 0.0
    lost: dict[str, float] = field(default_factory=dict)
    """They go by reason, the most first."""
    pauses: float = 0.0
    """These lie between cuts, and hold no speech."""

    @classmethod
    def of(cls, items: Iterable[Timed]) -> Self:
        spent: Counter[str] = Counter()  # Whole microseconds add up alike in any order.
        for item in items:
            own, origin = round(item.seconds * 1e6), item.origin
            pauses = 0
            if origin:
                pauses = round((origin.pause_before + origin.pause_after - origin.taken) * 1e6)
            spent[item.rejection.reason if item.rejection else _KEPT] += own
            spent[_PAUSES] += pauses
            if item.is_heard:
                spent[_HEARD] += own + pauses
        heard = _hours(spent.pop(_HEARD, 0))
        found = _hours(spent.total())
        kept, between = _hours(spent.pop(_KEPT, 0)), _hours(spent.pop(_PAUSES, 0))
        worst_first = sorted((+spent).items(), key=lambda pair: (-pair[1], pair[0]))
        lost = {str(reason): _hours(amount) for reason, amount in worst_first}
        return cls(found=found, heard=heard, kept=kept, lost=lost, pauses=between)

    @property
    def all_lost(self) -> float:
        return sum(self.lost.values())

    def __str__(self) -> str:
        reasons = ", ".join(f"{in_words(hours)} {reason}" for reason, hours in self.lost.items())
        parts = [f"{in_words(self.kept)} kept"]
        if reasons:
            parts.append(f"{in_words(self.all_lost)} lost ({reasons})")
        if self.pauses:
            parts.append(f"{in_words(self.pauses)} of pauses between cuts")
        return f"{in_words(self.found)} found, {in_words(self.heard)} heard: {', '.join(parts)}"


def in_words(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.1f} min" if hours >= 1 / 60 else f"{hours * 3600:.0f} s"


def _hours(microseconds: int) -> float:
    return round(microseconds / 3.6e9, 6)
