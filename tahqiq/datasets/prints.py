"""Finds the clips and speakers that sound like one person."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from tahqiq.core.items import Split
from tahqiq.core.voices import SAME_PERSON, Print, from_bytes, unit
from tahqiq.datasets.placing import Placement

Owner = TypeVar("Owner", bound=Hashable)


class Prints(Generic[Owner]):
    """Holds one print for each owner: the mean of their kept clips', by their lengths."""

    def __init__(self, clips: Iterable[tuple[Placement, Owner]]) -> None:
        sums: defaultdict[Owner, Print | float] = defaultdict(float)
        for clip, owner in clips:
            if clip.voice and clip.text:
                sums[owner] += np.float32(clip.seconds) * from_bytes(clip.voice)
        self.owners = list(sums)
        self._rows = {owner: row for row, owner in enumerate(sums)}
        self._prints = unit(np.array([*sums.values()], np.float32)) if sums else np.zeros((0, 1))

    def like(self, owner: Owner) -> list[Owner]:
        """Returns the others who sound like this one."""
        if (own := self._rows.get(owner)) is None:
            return []
        alike = np.flatnonzero(self._prints @ self._prints[own] >= SAME_PERSON)
        return [self.owners[row] for row in alike.tolist() if row != own]


def group_unnamed_speakers(clips: Sequence[Placement]) -> None:
    """Gives a recording that names nobody the split of the first voice that sounds like it.

    Named speakers come first, and then the recordings in the order of their ids.
    """

    def owner(clip: Placement) -> tuple[bool, str]:
        return not clip.speaker, clip.speaker or (clip.origin or clip).id

    drawn = sorted((c for c in clips if c.split != Split.TEST and not c.given_split), key=owner)
    prints = Prints((clip, owner(clip)) for clip in drawn)
    splits = {owner(clip): clip.split for clip in drawn}
    leaders: dict[tuple[bool, str], tuple[bool, str]] = {}
    for first in prints.owners:
        if leaders.setdefault(first, first) == first:
            for is_unnamed, name in prints.like(first):
                if is_unnamed:
                    leaders.setdefault((is_unnamed, name), first)
    for clip in drawn:
        clip.split = splits[leaders.get(owner(clip), owner(clip))]
