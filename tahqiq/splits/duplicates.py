"""Finding the clips that are one recording."""

from collections.abc import Sequence


def find_copies(fingerprints: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pairs `i < j` that are one recording. An empty fingerprint matches nothing."""
    first: dict[bytes, int] = {}
    pairs = [(first.setdefault(mark, at), at) for at, mark in enumerate(fingerprints) if mark]
    return sorted(pair for pair in pairs if pair[0] != pair[1])
