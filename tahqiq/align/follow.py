"""Following a speaker through a text, for a recording of any length."""

from collections.abc import Sequence

import numpy as np

from tahqiq.align.frames import Frames
from tahqiq.align.route import Match, Route, best_route, cost_without_words
from tahqiq.align.script import Script

STRETCH_SECONDS = 60
"""This much is aligned at a time, so time and memory grow in step with the recording."""

_UNDECIDED_SECONDS = 12
"""The end of a stretch is aligned again with the next, which knows what follows it."""
_SPARE_TOKENS = 25
_CLEAN_COST = 1.0
"""The nats for each sound up to which a route leaves no reason to search the whole text."""
_STRAY_SOUNDS = 5


def follow(frames: Frames, script: Script, expected: Sequence[range] = ()) -> Route:
    """Finds the words that are said, with their repeats, skips and asides.

    The speaker is thought to say one of the `expected` stretches, and is searched for otherwise.
    The cost is exact for one stretch. Beyond that it counts their overlaps twice.
    """
    size, undecided = (round(s * frames.rate) for s in (STRETCH_SECONDS, _UNDECIDED_SECONDS))
    matches: list[Match] = []
    start, cost = 0, 0.0
    while True:
        is_last = len(frames) - start <= size + undecided
        route = _in_stretch(frames[start : None if is_last else start + size], script, expected)
        cost += route.cost
        found = [match for match in route.matches if is_last or match.first < size - undecided]
        matches += [m._replace(first=m.first + start, last=m.last + start) for m in found]
        if is_last:
            return Route(matches, cost)
        start += max(size - undecided, found[-1].last + 1 if found else 0)
        if said := [match.position for match in found if match.position >= 0]:
            ends = {stretch.stop for stretch in expected} or {script.size}
            expected = [range(said[-1] + 1, max(end, said[-1] + 1)) for end in sorted(ends)]


def _in_stretch(frames: Frames, script: Script, expected: Sequence[range]) -> Route:
    spikes = frames.spikes()
    tokens = round(1.2 * len(spikes)) + _SPARE_TOKENS
    near = [script.reach(edge, tokens) for each in expected for edge in (each.start, each.stop)]
    route = best_route(frames, script.nodes(expected, near))
    if not _is_clean(route, spikes) and (far := script.search(frames.greedy())):
        route = best_route(frames, script.nodes(expected, near, far))
    nothing = Route([], cost_without_words(frames))
    return route if route and route.cost < nothing.cost else nothing


def _is_clean(route: Route | None, spikes: np.ndarray) -> bool:
    if route is None or route.cost > _CLEAN_COST * len(spikes):
        return False
    edges = [edge for match in route.matches for edge in (match.first, match.last + 1)]
    before = [0, *spikes.searchsorted(edges).tolist(), len(spikes)]
    return bool(np.diff(before)[::2].max() < _STRAY_SOUNDS)
