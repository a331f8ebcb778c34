"""Texts as a prefix tree, so that what they share goes through the decoder once."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

MAX_NODES = 1024
"""Attention grows with the square of this. Texts beyond it go into another tree."""


class PrefixTree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.parents: list[int] = []
        """-1 for a root."""
        self.paths: list[list[int]] = []
        """The nodes of each sequence that was added."""
        self._children: dict[tuple[int, int], int] = {}

    def add(self, sequence: Sequence[int]) -> None:
        node, path = -1, []
        for depth, token in enumerate(sequence):
            parent, node = node, self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(depth)
                self.parents.append(parent)
            path.append(node)
        self.paths.append(path)

    def mask(self) -> NDArray[np.bool_]:
        """[nodes, nodes]: true where the column is the row's own node or an ancestor of it."""
        visible = np.eye(len(self.tokens), dtype=np.bool_)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                visible[node] |= visible[parent]
        return visible


def grow_trees(sequences: Sequence[Sequence[int]]) -> Iterator[PrefixTree]:
    """Trees whose paths, one tree after another, are the sequences."""
    tree = PrefixTree()
    for sequence in sequences:
        if tree.paths and len(tree.tokens) + len(sequence) > MAX_NODES:
            yield tree
            tree = PrefixTree()
        tree.add(sequence)
    if tree.paths:
        yield tree
