"""Finds where in a long text some sounds may lie, for the aligner to look there closely."""

from collections.abc import Iterator

import numpy as np

from tahqiq.listen.frames import BLANK, STEPS_PER_NAT, Frames, Indices

_SOUNDS_AT_ONCE = 48
_FEWEST_SOUNDS = 4
_HITS = 8
_SPREAD = 10 * STEPS_PER_NAT
"""A place that is this much less likely than the best is no hit."""
_STRAY = 5 * STEPS_PER_NAT
_HOPELESS = 4 * STEPS_PER_NAT
"""Nor is one that costs this much for each sound."""


def likeliest_places(frames: Frames, text: Indices) -> Iterator[range]:
    """Yields a few stretches of `text`, which is tokens, for each few seconds of speech.

    It weighs every token that a sound might be, as a poor recording hides the right one.
    """
    from tahqiq.align.kernels import match_costs

    spikes = frames.spikes()
    if len(spikes) < _FEWEST_SOUNDS:
        return
    costs = frames.costs.astype(np.int16)
    heard_as = costs[spikes].T
    stray = heard_as[BLANK].clip(max=_STRAY)
    costs[spikes] = costs.max()
    unheard = np.minimum.reduceat(costs, spikes).T
    for some in np.array_split(np.arange(len(spikes)), -(-len(spikes) // _SOUNDS_AT_ONCE)):
        found = match_costs(heard_as.take(some, 1), unheard.take(some, 1), stray[some], text)
        ends = np.flatnonzero(found <= min(found.min() + _SPREAD, _HOPELESS * len(some)))
        ends = ends[found[ends].argsort(kind="stable")]
        for _ in range(_HITS):
            if len(ends):
                yield range(ends[0] - len(some), ends[0])
                ends = ends[abs(ends - ends[0]) > len(some)]
