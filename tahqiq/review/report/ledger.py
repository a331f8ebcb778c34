"""The ledger sets each decision beside the rows that it is on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tahqiq.labels.decisions import Action, Decisions, ReviewDecision
from tahqiq.review.report.index import ListedRow, RowIndex
from tahqiq.review.report.standing import Standing, standing_of

_Z_OF_95_PERCENT = 1.959964
_MOST_PRESSING_FIRST = Standing.WAITING, Standing.IN_FORCE, Standing.OVERRULED


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    decision: ReviewDecision
    standing: Standing
    rows: list[ListedRow]
    """No other decision comes before it on these."""

    def to_dict(self) -> dict[str, Any]:
        decision = self.decision.model_dump(mode="json", exclude_defaults=True)
        return {"decision": decision, "standing": self.standing}


@dataclass(frozen=True, slots=True)
class ErrorRate:
    """A person found so many of a random sample of the kept clips to be wrong."""

    checked: int
    wrong: int

    @property
    def interval(self) -> tuple[float, float]:
        """Returns Wilson's 95% interval, which holds for few errors and for none."""
        square = _Z_OF_95_PERCENT**2
        right = self.checked - self.wrong
        spread = _Z_OF_95_PERCENT * math.sqrt(self.wrong * right / self.checked + square / 4)
        centre, weight = self.wrong + square / 2, self.checked + square
        return max((centre - spread) / weight, 0), min((centre + spread) / weight, 1)

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"{self.wrong:,} wrong of {self.checked:,} checked: an error rate of "
            f"{self.wrong / self.checked:.1%}, and between {low:.1%} and {high:.1%} "
            "with 95% confidence."
        )


class Ledger:
    def __init__(self, index: RowIndex) -> None:
        self._index = index
        self._looked_up: set[str] = set()
        self._rows: dict[str, dict[int, ListedRow]] = {}

    def entries(self, decisions: Decisions) -> dict[str, LedgerEntry]:
        self._look_up({decision.sha256 for decision in decisions.values()} - self._looked_up)
        live = {key for key, decision in decisions.items() if decision.action != Action.CLEAR}

        def entry(key: str, decision: ReviewDecision) -> LedgerEntry:
            matched = self._rows.get(key, {}).values()
            rows = [row for row in matched if next((k for k in row.keys if k in live), key) == key]
            found = {standing_of(decision, listed.row) for listed in rows}
            usual = Standing.IN_FORCE if matched or key not in live else Standing.UNMATCHED
            standing = next((s for s in _MOST_PRESSING_FIRST if s in found), usual)
            return LedgerEntry(decision, standing, rows if key in live else [])

        return {key: entry(key, decision) for key, decision in sorted(decisions.items())}

    def _look_up(self, hashes: set[str]) -> None:
        if hashes:
            for row in self._index.with_hashes(hashes):
                for key in row.keys:
                    self._rows.setdefault(key, {})[row.number] = row
            self._looked_up |= hashes


def error_rates(entries: Iterable[LedgerEntry]) -> dict[str, ErrorRate]:
    """Returns the audit's result for each dataset. Mending a clip does not take back its error."""
    verdicts: dict[str, list[bool]] = {}
    for entry in entries:
        if (decision := entry.decision).is_audit and entry.rows:
            is_wrong = decision.action != Action.ACCEPT or decision.has_edges
            verdicts.setdefault(entry.rows[0].dataset.card.name, []).append(is_wrong)
    return {name: ErrorRate(len(found), sum(found)) for name, found in verdicts.items()}
