"""Joins things that are linked, directly or through a chain."""

from collections.abc import Iterable


def leaders(links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Maps each name in a link to the least name that a chain of links leads to."""
    parents: dict[str, str] = {}

    def leader(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parents[name]
        return name

    for one, other in links:
        least, greatest = sorted((leader(one), leader(other)))
        parents[greatest] = least
    return {name: leader(name) for name in parents}
