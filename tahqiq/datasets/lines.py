"""The rows of a manifest, encoded as soon as they are made: as dicts they are thrice the size."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json, to_json

from tahqiq.core.items import Item, Split
from tahqiq.datasets.published import Row

# JSON allows these in a string, but `str.splitlines` would cut a row at them.
_LINE_BREAKS = {mark.encode(): b"\\u%04x" % ord(mark) for mark in "\x85\u2028\u2029"}


@dataclass(frozen=True, slots=True)
class Line:
    split: Split | None
    """None for a rejected item."""
    id: str
    encoded: bytes

    @classmethod
    def kept(cls, item: Item, split: Split, **fields: Any) -> Self:
        return cls(split, item.id, encode_row(item, fields))

    @classmethod
    def rejected(cls, item: Item, **fields: Any) -> Self:
        if item.rejection is None:
            raise ValueError(f"{item.id} has no rejection")
        why = {"reason": item.rejection.reason, "detail": item.rejection.detail}
        return cls(None, item.id, encode_row(item, why | fields))

    def row(self) -> Row:
        row: Row = from_json(self.encoded)
        return row


def encode_row(item: Item, fields: Row) -> bytes:
    """The fields that every row has, then `fields`, and the end of the line."""
    blob = item.blob
    row: Row = {"id": item.id, "source": item.source, "path": blob.path, "member": blob.member}
    if blob.offset is not None:
        row |= {"offset": blob.offset, "size": blob.size}
    row["sha256"] = item.sha256
    row |= fields
    encoded = to_json(row, inf_nan_mode="null")
    for mark, escaped in _LINE_BREAKS.items():
        if mark[0] in encoded:  # a far quicker search than that for the whole mark
            encoded = encoded.replace(mark, escaped)
    return encoded + b"\n"
