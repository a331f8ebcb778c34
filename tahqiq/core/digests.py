"""Digests depend on values alone, so they outlive changes to the code that holds those values."""

import hashlib
from typing import IO, Any, cast

from pydantic_core import to_json


def digest_of(*parts: object) -> str:
    """Returns the SHA-256 of plain values, dataclasses and config sections, but not of sets.

    A section counts with all its values, so a default that changes makes its users stale.
    """
    return hashlib.sha256(to_json(parts, bytes_mode="base64")).hexdigest()


def sha256_of(stream: IO[bytes]) -> str:
    """Hashes a stream to its end, and closes it."""
    with stream:
        return hashlib.file_digest(cast(Any, stream), "sha256").hexdigest()


def seeded_fraction(seed: int, purpose: str, identity: str) -> float:
    """Returns a number in [0, 1) that depends on nothing else, so new data moves no old choice."""
    text = f"{seed}\0{purpose}\0{identity}".encode()
    return (int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 11) / 2**53
