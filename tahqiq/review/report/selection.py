"""A selection is what the page's filters ask for."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import numpy as np
import pyarrow.compute as pc

from tahqiq.datasets.published import REJECTED
from tahqiq.review.report.index import Mask, Numbers, RowIndex
from tahqiq.review.report.spellings import needles

MAX_SEARCH_TERMS = 16
"""Further words of a pasted text would only slow the search."""
KEPT = "kept"


class SortOrder(StrEnum):
    DOUBT = "doubt"
    ID = "id"
    LONGEST = "longest"
    SHORTEST = "shortest"
    RANDOM = "random"


@dataclass(frozen=True, kw_only=True)
class RowFilter:
    """An empty value lets every row through."""

    q: str = ""
    dataset: str = ""
    partition: str = ""
    tag: str = ""
    listed: str = ""
    """It is a split, `kept` or `rejected`."""
    sort: SortOrder = SortOrder.DOUBT


class RowFinder:
    def __init__(self, index: RowIndex) -> None:
        self.index = index
        self._order = cache(self._sorted)

    def matching(self, wanted: RowFilter) -> Mask:
        index = self.index
        mask = np.ones(len(index), bool)
        for column, value in ("dataset", wanted.dataset), ("partition", wanted.partition):
            if value:
                mask &= index.among(column, [value])
        if wanted.listed == KEPT:
            mask &= ~index.among("listed", [REJECTED])
        elif wanted.listed:
            mask &= index.among("listed", [wanted.listed])
        if wanted.tag:
            mask &= index.holding("tags", f" {wanted.tag} ")
        for needle in needles(wanted.q)[:MAX_SEARCH_TERMS]:
            mask &= (
                index.holding("words", needle)
                | index.holding("names", needle)
                | index.holding("tags", needle)
            )
        return mask

    def mask_of(self, numbers: Collection[int]) -> Mask:
        mask = np.zeros(len(self.index), bool)
        mask[list(numbers)] = True
        return mask

    def ordered(self, mask: Mask, sort: SortOrder) -> Numbers:
        order = self._order(sort)
        return order[mask[order]]

    def beside(self, number: int, mask: Mask, sort: SortOrder) -> tuple[Numbers, Numbers]:
        """Returns the rows before and after one, which need not match any longer itself."""
        order = self._order(sort)
        place = np.argmax(order == number)
        earlier, later = order[:place], order[place + 1 :]
        return earlier[mask[earlier]], later[mask[later]]

    def _sorted(self, sort: SortOrder) -> Numbers:
        columns = self.index.columns
        if sort == SortOrder.ID:
            return np.asarray(pc.sort_indices(columns["id"]), np.intp)
        if sort == SortOrder.RANDOM:  # A hash is as good as a shuffle, and is the same every time.
            return np.asarray(pc.sort_indices(columns["sha256"]), np.intp)
        by_id = self._order(SortOrder.ID)
        values = columns["doubt" if sort == SortOrder.DOUBT else "seconds"].to_numpy()[by_id]
        sign = 1 if sort == SortOrder.SHORTEST else -1
        return by_id[np.argsort(sign * values, kind="stable")]
