"""The ledger sets each decision beside the rows that it is on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from tahqiq.config import Config
from tahqiq.datasets.placing import id_in_partition
from tahqiq.labels.decisions import Action, ReviewDecision, not_taken_back
from tahqiq.pipeline.applied import applied_decisions
from tahqiq.review.report.index import ListedRow, RowIndex
from tahqiq.review.report.overview import partition_of
from tahqiq.store import Store

_Z_OF_95_PERCENT = 1.959964


class DecisionStatus(StrEnum):
    IN_FORCE = "in_force"
    WAITING = "waiting"
    """The next run will apply it."""
    OVERRULED = "overruled"
    """The clip is left out all the same, as a duplicate is."""
    UNMATCHED = "unmatched"


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    decision: ReviewDecision
    status: DecisionStatus
    rows: list[ListedRow]
    counts: bool
    """It is false for a `clear`, and for what that has taken back."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.decision.model_dump(mode="json", exclude_defaults=True),
            "status": self.status,
            "clips": [row.address for row in self.rows],
        }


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
    """It reads the tables once, so each run needs a new one."""

    def __init__(self, config: Config, store: Store, index: RowIndex) -> None:
        self._config, self._store, self._index = config, store, index
        self._looked_up: set[str] = set()
        self._by_key: defaultdict[str, dict[int, ListedRow]] = defaultdict(dict)

    def entries(self, log: Sequence[ReviewDecision]) -> list[LedgerEntry]:
        self._look_up({decision.sha256 for decision in log} - self._looked_up)
        counting = set(not_taken_back(log))
        applied = {decision: self._applied.get(decision.digest, []) for decision in log}
        undone = {d.key: applied[d] for d in log if applied[d] and d not in counting}

        def entry(decision: ReviewDecision) -> LedgerEntry:
            if decision not in counting:
                rows = undone.get(decision.key, [])
                status = DecisionStatus.WAITING if rows else DecisionStatus.IN_FORCE
            elif rows := applied[decision]:
                keeps = decision.action in (Action.ACCEPT, Action.RELABEL)
                is_overruled = keeps and not any(row.is_kept for row in rows)
                status = DecisionStatus.OVERRULED if is_overruled else DecisionStatus.IN_FORCE
            else:
                rows = [*self._by_key.get(decision.key, {}).values()]
                is_there = decision.sha256 in self._by_key
                status = DecisionStatus.WAITING if is_there else DecisionStatus.UNMATCHED
            return LedgerEntry(decision, status, rows, decision in counting)

        return [*map(entry, log)]

    @cached_property
    def _applied(self) -> dict[str, list[ListedRow]]:
        partitions = filter(None, self._index.columns["partition"].dictionary.to_pylist())
        applied = applied_decisions(self._config, self._store, partitions)
        ids = {id_ for clips in applied.values() for _, id_ in clips}
        # Publishing adds `~2` to an id that another shard has too.
        named = self._index.among("id", ids) | self._index.holding("id", "~")
        found = {
            (partition_of(listed.row), id_in_partition(listed.row.id)): listed
            for listed in self._index.rows(named)
        }
        return {
            digest: [found[clip] for clip in sorted(clips) if clip in found]
            for digest, clips in applied.items()
        }

    def _look_up(self, hashes: set[str]) -> None:
        for listed in self._index.with_hashes(hashes) if hashes else ():
            whole = (listed.origin or listed.row).sha256
            for key in {listed.subject.key, listed.row.sha256 or "", whole or ""}:
                self._by_key[key][listed.number] = listed
        self._looked_up |= hashes


def error_rates(entries: Iterable[LedgerEntry]) -> dict[str, ErrorRate]:
    """Returns the audit's result for each dataset. Mending a clip does not take back its error."""
    audited: defaultdict[tuple[str, int], list[ReviewDecision]] = defaultdict(list)
    for entry in entries:
        if entry.counts and entry.decision.is_audit and entry.rows:
            audited[entry.rows[0].dataset.card.name, entry.rows[0].number].append(entry.decision)
    verdicts: defaultdict[str, list[bool]] = defaultdict(list)
    for (name, _), own in audited.items():
        verdicts[name].append(own[-1].action != Action.ACCEPT or any(d.is_moved for d in own))
    return {name: ErrorRate(len(found), sum(found)) for name, found in verdicts.items()}
