"""`duplicates.jsonl` keeps the labels and word times of recitations that are only copies.

Such a clip is of no use in training, but an app that plays its file still needs its timings.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

import msgspec

from tahqiq.core.clips import TimedWord
from tahqiq.core.items import Reason
from tahqiq.core.rows import RecitationRow
from tahqiq.datasets.placing import Placement
from tahqiq.datasets.published import REJECTED, Dataset
from tahqiq.datasets.words import WordSpool

DUPLICATES = "duplicates.jsonl"

_PLACE = "id", "path", "member", "offset", "size", "origin"
"""These fields are taken from the rejected row, whose paths follow a corpus that has moved."""


class _Copy(msgspec.Struct):
    id: str
    fields: dict[str, Any]
    words: list[TimedWord]


def duplicates_jsonl(placed: Iterable[Placement], spool: WordSpool) -> bytes:
    lines = []
    for entry in sorted(placed, key=attrgetter("id")):
        is_a_copy = entry.rejection and entry.rejection.reason == Reason.DUPLICATE
        if is_a_copy and entry.words is not None:
            row = msgspec.json.decode(entry.encoded)
            fields = {name: value for name, value in row.items() if name not in _PLACE}
            lines.append(msgspec.json.encode(_Copy(entry.id, fields, spool.words(entry.words))))
    return b"".join(line + b"\n" for line in lines)


def duplicates_of(dataset: Dataset) -> Iterator[tuple[RecitationRow, list[TimedWord]]]:
    """Yields the row that each copy would have had, and its words, sorted by id."""
    if DUPLICATES not in dataset.card.files:
        return
    places = {
        row["id"]: {name: row[name] for name in _PLACE if name in row}
        for row in dataset.rows(REJECTED)
        if row["reason"] == Reason.DUPLICATE
    }
    for copy in map(msgspec.json.Decoder(_Copy).decode, dataset.lines(DUPLICATES)):
        yield msgspec.convert(copy.fields | places[copy.id], RecitationRow), copy.words
