"""Digests depend on values alone, so they outlive changes to the code that holds those values."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json

SIGNING = "signing"
"""In this serialization context, a config section leaves out new keys that are at their default."""


def digest_of(*parts: object) -> str:
    """Returns the SHA-256 of plain values, dataclasses and config sections, but not of sets."""
    return hashlib.sha256(to_json(parts, bytes_mode="base64", context=SIGNING)).hexdigest()


def digest_rows(
    record: type, rows: Iterable[object], rewrite: Callable[[bytes], bytes] = bytes
) -> str:
    """Returns the SHA-256 of a table. Defaults are left out, so a new column changes nothing."""
    digest, adapter = hashlib.sha256(), _row_adapter(record)
    for row in rows:
        digest.update(rewrite(adapter.dump_json((row,), exclude_defaults=True)))
    return digest.hexdigest()


@cache
def _row_adapter(record: type) -> TypeAdapter[Any]:
    # pydantic takes a config for a tuple of dataclasses, but not for a dataclass.
    config = ConfigDict(ser_json_bytes="base64", ser_json_inf_nan="constants")
    return TypeAdapter(tuple[record], config=config)  # type: ignore[valid-type]


def seeded_fraction(seed: int, purpose: str, identity: str) -> float:
    """Returns a number in [0, 1) that depends on nothing else, so new data moves no old choice."""
    text = f"{seed}\0{purpose}\0{identity}".encode()
    return (int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 11) / 2**53
