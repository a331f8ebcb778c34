"""Gives a group of items its split, by a seeded hash of its name."""

from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Split


def split_of(group: str, *, seed: int, valid_fraction: float, test_fraction: float = 0) -> Split:
    """Fills valid and test from opposite ends, so changing one fraction leaves the other split."""
    position = seeded_fraction(seed, "split", group)
    if position >= 1 - test_fraction:
        return Split.TEST
    return Split.VALID if position < valid_fraction else Split.TRAIN
