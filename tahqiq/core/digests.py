"""Stable digests of settings and identities."""

import hashlib

from pydantic_core import to_json


def digest_of(*parts: object) -> str:
    """SHA-256 of plain values, dataclasses and config sections. Sets have no stable order."""
    return hashlib.sha256(to_json(parts, bytes_mode="base64")).hexdigest()


def seeded_fraction(seed: int, purpose: str, identity: str) -> float:
    """A number in [0, 1) that depends on nothing else, so that new data moves no old choice."""
    text = f"{seed}\0{purpose}\0{identity}".encode()
    return (int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 11) / 2**53
