"""Finds where in a long text some sounds may lie, for the aligner to look there closely."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tahqiq.core.parallel import core_count, map_threads
from tahqiq.listen.frames import BLANK, STEPS_PER_NAT, Costs, Frames, Indices

_SOUNDS_AT_ONCE = 48
_FEWEST_SOUNDS = 4
_HITS = 8
_SPREAD = 10 * STEPS_PER_NAT
"""A place that is this much less likely than the best is no hit."""
_STRAY = 5 * STEPS_PER_NAT
_HOPELESS = 4 * STEPS_PER_NAT
"""Nor is one that costs this much for each sound."""


class _Sounds(NamedTuple):
    """Holds a few seconds of speech, as `match_costs` takes them."""

    heard_as: Costs
    unheard: Costs
    stray: Costs


def likeliest_places(parts: Iterable[Frames], text: Indices) -> Iterator[range]:
    """Yields a few stretches of `text`, which is tokens, for each few seconds of speech.

    It weighs every token that a sound might be, as a poor recording hides the right one.
    """
    queries = chain.from_iterable(map(_in_groups, parts))
    return chain.from_iterable(map_threads(partial(_hits, text), queries, core_count()))


def _in_groups(frames: Frames) -> Iterator[_Sounds]:
    spikes = frames.spikes()
    if len(spikes) < _FEWEST_SOUNDS:
        return
    costs = frames.costs.astype(np.int16)
    heard_as = costs[spikes].T
    stray = heard_as[BLANK].clip(max=_STRAY)
    costs[spikes] = costs.max()
    unheard = np.minimum.reduceat(costs, spikes).T
    for some in np.array_split(np.arange(len(spikes)), -(-len(spikes) // _SOUNDS_AT_ONCE)):
        yield _Sounds(heard_as.take(some, 1), unheard.take(some, 1), stray[some])


def _hits(text: Indices, sounds: _Sounds) -> list[range]:
    from tahqiq.align.kernels import match_costs

    found, count, hits = match_costs(*sounds, text), len(sounds.stray), list[range]()
    ends = np.flatnonzero(found <= min(found.min() + _SPREAD, _HOPELESS * count))
    ends = ends[found[ends].argsort(kind="stable")]
    while len(ends) and len(hits) < _HITS:
        hits.append(range(ends[0] - count, ends[0]))
        ends = ends[abs(ends - ends[0]) > count]
    return hits
