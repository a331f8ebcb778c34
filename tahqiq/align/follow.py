"""Following a speaker through a text, for a recording of any length."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.route import (
    Match,
    Route,
    best_route,
    cost_without_words,
    forced_route,
)
from tahqiq.align.script import JUMP_IN_A_SENTENCE, Script
from tahqiq.listen.frames import Frames

STRETCH_SECONDS = 60
"""This much is aligned at a time, so time and memory grow in step with the recording."""

_UNDECIDED_SECONDS = 12
"""The end of a stretch is aligned again with the next, which knows what follows it."""
_SPARE_TOKENS = 25
_CLEAN_COST = 1.0
"""The nats for each sound up to which a route leaves no reason to search the whole text."""
_STRAY_SOUNDS = 5
_MOST_WORDS_FILLED = 3
_SKIP = JUMP_IN_A_SENTENCE + 10


def follow(
    frames: Frames, script: Script, expected: Sequence[range] = (), sure_words: int = 1
) -> Route:
    """Finds the words that are said, with their repeats, skips and asides.

    The speaker is thought to say one of the `expected` stretches, and is searched for otherwise.
    It takes `sure_words` words in a row to show where the speaker is, so a stray misleads nothing.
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
        matches += [match.later(start) for match in found]
        if is_last:
            return Route(_by_the_shortest_jumps(matches, script, sure_words), cost)
        start += max(size - undecided, found[-1].last + 1 if found else 0)
        said = [match.position for match in found if match.position >= 0]
        while said and not _ends_in_a_run(said, sure_words, script):
            said.pop()
        if said:
            ends = {stretch.stop for stretch in expected} or {script.size}
            expected = [range(said[-1] + 1, max(end, said[-1] + 1)) for end in sorted(ends)]


def _ends_in_a_run(said: Sequence[int], words: int, script: Script) -> bool:
    return len(said) >= words and all(script.follows(*pair) for pair in pairwise(said[-words:]))


def _in_stretch(frames: Frames, script: Script, expected: Sequence[range]) -> Route:
    spikes = frames.spikes()
    tokens = round(1.2 * len(spikes)) + _SPARE_TOKENS
    near = [script.reach(edge, tokens) for each in expected for edge in (each.start, each.stop)]
    route = best_route(frames, script.nodes(expected, near))
    if not _is_clean(route, spikes) and (far := script.search(frames)):
        route = best_route(frames, script.nodes(expected, near, far))
    nothing = Route([], cost_without_words(frames))
    return _filled(frames, script, route) if route and route.cost < nothing.cost else nothing


def _by_the_shortest_jumps(matches: list[Match], script: Script, sure_words: int) -> list[Match]:
    """Moves words that occur more than once to where the speaker was, as any jump costs alike."""
    edges = [
        index
        for index, (a, b) in enumerate(pairwise(matches), 1)
        if not script.follows(a.position, b.position)
    ]
    moved: list[Match] = []
    last = None
    for start, stop in pairwise([0, *edges, len(matches)]):
        run, shift = [match.position for match in matches[start:stop]], 0
        if run and last is not None:
            onward = last + 1 - run[0]
            shift = next((s for s in (onward, onward - len(run)) if script.recurs(run, s)), 0)
        if len(run) >= sure_words and run[-1] >= 0:
            last = run[-1] + shift
        moved += [match._replace(position=match.position + shift) for match in matches[start:stop]]
    return moved


def _filled(frames: Frames, script: Script, route: Route) -> Route:
    """Puts back a few skipped words where that costs little, as skips are rarer than repeats."""
    matches, cost = route.matches[:1], route.cost
    for after in route.matches[1:]:
        before = matches[-1]
        skipped = range(before.position + 1, after.position)
        if before.position >= 0 and len(skipped) <= _MOST_WORDS_FILLED and script.words(skipped):
            around = frames[before.first : after.last + 1]
            filling = forced_route(around, script.words(range(before.position, after.position + 1)))
            gap = cost_without_words(frames[before.last + 1 : after.first])
            if filling and (extra := filling.cost - before.cost - gap - after.cost) <= _SKIP:
                *matches[-1:], after = (match.later(before.first) for match in filling.matches)
                cost += max(extra - JUMP_IN_A_SENTENCE, 0)
        matches.append(after)
    return Route(matches, cost)


def _is_clean(route: Route | None, spikes: NDArray[np.intp]) -> bool:
    if route is None or route.cost > _CLEAN_COST * len(spikes):
        return False
    edges = [edge for match in route.matches for edge in (match.first, match.last + 1)]
    before = [0, *spikes.searchsorted(edges).tolist(), len(spikes)]
    return bool(np.diff(before)[::2].max() < _STRAY_SOUNDS)
