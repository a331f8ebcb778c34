"""Says what changed between two versions of a dataset, and why."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from tahqiq.datasets.published import LISTS, REJECTED, Dataset
from tahqiq.datasets.settings import with_defaults
from tahqiq.store.roots import Relocation

_NAMES_IN_A_LINE = 3


class ChangeKind(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    REJECTED = "rejected"
    RESTORED = "restored"
    MOVED = "moved"
    RELABELLED = "relabelled"
    CHANGED = "changed"


@dataclass(frozen=True, slots=True)
class Change:
    id: str
    kind: ChangeKind
    before: str | None
    """It names the list that held the item, as `after` names the one that holds it."""
    after: str | None
    partition: str
    """Robot data has its source here."""
    why: str


@dataclass(frozen=True, kw_only=True)
class Diff:
    dataset: str
    old: str
    new: str
    settings: dict[str, tuple[Any, Any]]
    """It gives the old and new value of each key that differs. None is a key left unset."""
    changes: list[Change]

    def of_kind(self, kind: ChangeKind) -> list[Change]:
        return [change for change in self.changes if change.kind == kind]

    def __str__(self) -> str:
        """Sums it up in one line, which names what went."""
        parts = []
        for kind in ChangeKind:
            if own := self.of_kind(kind):
                went = kind in (ChangeKind.REMOVED, ChangeKind.REJECTED)
                parts.append(f"{len(own):,} {kind}" + (f" ({_names(own)})" if went else ""))
        cause = f"; changed {', '.join(self.settings)}" if self.settings else ""
        what = ", ".join(parts) or "the same rows"
        return f"{self.dataset}: {self.old} → {self.new}: {what}{cause}."


class _Line(NamedTuple):
    id: str
    is_new: bool
    list: str
    data: bytes


class _Identified(msgspec.Struct):
    id: str


def diff(old: Dataset, new: Dataset) -> Diff:
    """Compares rows by id, holding only those that differ. A moved corpus is no change."""
    lists = [_lines(d, name, is_new) for is_new, d in ((False, old), (True, new)) for name in LISTS]
    changes = []
    for _, lines in groupby(heapq.merge(*lists), attrgetter("id")):
        by_age = {line.is_new: line for line in lines}
        if change := _change(by_age.get(False), by_age.get(True)):
            changes.append(change)
    before, after = _settings(old), _settings(new)
    keys = (key for key in sorted({*before, *after}) if before.get(key) != after.get(key))
    return Diff(
        dataset=new.card.name,
        old=old.card.version,
        new=new.card.version,
        settings={key: (before.get(key), after.get(key)) for key in keys},
        changes=changes,
    )


def _lines(dataset: Dataset, name: str, is_new: bool) -> Iterator[_Line]:
    to_names = Relocation.to_names(dataset.card.roots)
    for line in dataset.lines_as_written(f"{name}.jsonl"):
        try:
            id_ = msgspec.json.decode(line, type=_Identified).id
        except ValueError:  # The file's hash is wrong, which is raised after its last line.
            continue
        yield _Line(id_, is_new, name, to_names.json(line))


def _change(old: _Line | None, new: _Line | None) -> Change | None:
    if old and new and (old.list, old.data) == (new.list, new.data):
        return None
    before, after = _row(old), _row(new)
    was, now = (line.list if line else None for line in (old, new))
    if not (verdict := _verdict(was, now, before, after)):
        return None
    (kind, why), row = verdict, after or before
    if old and new and before["sha256"] != after["sha256"] and after["sha256"]:
        why = f"Its content was replaced. {why}"
    return Change(row["id"], kind, was, now, row.get("partition") or row["source"], why.strip())


def _row(line: _Line | None) -> dict[str, Any]:
    return dict(json.loads(line.data)) if line else {}


def _verdict(
    was: str | None, now: str | None, before: Mapping[str, Any], after: Mapping[str, Any]
) -> tuple[ChangeKind, str] | None:
    if now is None:
        return ChangeKind.REMOVED, "It is no longer in the sources."
    rejection = f"{after['reason']}: {after['detail']}" if now == REJECTED else ""
    if was is None:
        return ChangeKind.ADDED, f"It is new. {rejection}"
    if was != now:
        if REJECTED not in (was, now):
            return ChangeKind.MOVED, "Its split was drawn or set anew."
        if rejection:
            return ChangeKind.REJECTED, rejection
        return ChangeKind.RESTORED, f"It is no longer rejected as {before['reason']}."
    # A field that only one of the two versions stores says nothing about the item.
    fields = [key for key in after if key in before and before[key] != after[key]]
    if "text" in fields:
        evidence = (after.get("repair") or {}).get("evidence", "")
        return ChangeKind.RELABELLED, f"{before['text']!r} is now {after['text']!r}. {evidence}"
    return (ChangeKind.CHANGED, f"It differs in {', '.join(fields)}.") if fields else None


def _settings(dataset: Dataset) -> dict[str, Any]:
    """Returns the settings and models by dotted key, with no place in them."""
    settings = with_defaults(dataset.card.placeless().settings)
    sources = {source["name"]: {**source, "path": None} for source in settings["sources"]}
    return dict(_flat({**settings, "sources": sources, "models": dataset.card.models}))


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _names(changes: Sequence[Change]) -> str:
    if len(changes) <= _NAMES_IN_A_LINE:
        return ", ".join(change.id for change in changes)
    counts = Counter(change.partition for change in changes).most_common()
    if len(counts) > _NAMES_IN_A_LINE:
        return f"of {len(counts):,} partitions, which `tahqiq diff --json` lists"
    return ", ".join(f"{count:,} of {key}" for key, count in counts)
