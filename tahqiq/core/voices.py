"""A voice print is a short vector that points the same way whenever one person recites."""

import numpy as np
from numpy.typing import NDArray

Print = NDArray[np.float32]

SAME_PERSON = 0.65
"""Prints of two sets of recordings that are this alike are taken for one person's."""


def likeness(one: Print, other: Print) -> float:
    """Gives the cosine of the two, which is 1 for the same sound and near 0 for strangers."""
    return float(unit(one) @ unit(other))


def unit(prints: Print) -> Print:
    scaled: Print = prints / np.linalg.norm(prints, axis=-1, keepdims=True).clip(min=1e-9)
    return scaled


def to_bytes(voice: Print) -> bytes:
    return np.rint(127 * unit(voice)).astype(np.int8).tobytes()


def from_bytes(stored: bytes) -> Print:
    return unit(np.frombuffer(stored, np.int8).astype(np.float32))
