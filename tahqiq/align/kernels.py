"""Holds the two inner loops of aligning. Import it late, as numba takes a while to load."""

import numba
import numpy as np
from numpy.typing import NDArray

from tahqiq.listen.frames import NEVER, OUTSIDE, Floats, Indices

Costs = NDArray[np.int16]

_STAY, _STEP, _HOP, _ENTER = range(4)
_FAR = 1 << 14


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "ninf"})
def viterbi(
    emissions: Floats,
    columns: Indices,
    steps: Floats,
    hops: Floats,
    entries: Floats,
    exits: Floats,
    jump: float,
) -> tuple[Indices, float]:
    """Finds the cheapest state for each frame, and the cost of that path.

    A state emits its column of `emissions`. It is reached from itself, from the state before it
    or the one before that, or from outside the text, whose column is the last. The path starts
    and ends outside, and pays `jump` each time that it comes back in.
    """
    frames, states = len(emissions), len(columns)
    moves = np.empty((frames, states), np.uint8)
    left_from = np.full(frames + 1, OUTSIDE, np.int32)
    is_first_entry = np.empty(frames, np.bool_)
    last, costs = np.full(states + 2, NEVER, np.float32), np.full(states + 2, NEVER, np.float32)
    ways_out = np.flatnonzero(exits < NEVER / 2)
    before, after = np.float32(0), np.float32(NEVER)
    for frame in range(frames + 1):
        for way in ways_out:
            if last[way + 2] + exits[way] < after:
                after, left_from[frame] = last[way + 2] + exits[way], way
        if frame == frames:
            break
        is_first_entry[frame] = before <= after + jump
        outside = np.float32(min(before, after + jump))
        emitted, moved = emissions[frame], moves[frame]
        for state in range(states):
            stay, step = last[state + 2], last[state + 1] + steps[state]
            hop, enter = last[state] + hops[state], outside + entries[state]
            best = min(min(stay, step), min(hop, enter))
            costs[state + 2] = best
            moved[state] = (
                _STAY
                if best == stay
                else _STEP
                if best == step
                else _HOP
                if best == hop
                else _ENTER
            )
        for state in range(states):
            costs[state + 2] += emitted[np.uint32(columns[state])]
        last, costs = costs, last
        before, after = before + emitted[-1], after + emitted[-1]

    path = np.full(frames, OUTSIDE, np.int32)
    state = int(left_from[frames])
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        if state != OUTSIDE and moves[frame, state] != _ENTER:
            state -= moves[frame, state]
        elif state != OUTSIDE and is_first_entry[frame]:
            break
        else:
            state = left_from[frame]
    return path, float(after)


@numba.njit(cache=True, nogil=True)
def match_costs(heard_as: Costs, unheard: Costs, stray: Costs, text: Indices) -> Costs:
    """Gives for each place in `text` the least cost at which some sounds could end there.

    `heard_as` and `unheard` hold, for each token and sound, the cost of the sound being that token,
    and of the token going unheard after it. `stray` is the cost of a sound being no token. No two
    strays may follow each other, which lets all sounds be worked out at once, in vectors.
    """
    sounds = len(stray)
    last, costs = np.full(sounds + 2, _FAR, np.int16), np.full(sounds + 2, _FAR, np.int16)
    last[1] = costs[1] = 0
    before = np.roll(stray, 1)
    ends = np.empty(len(text), np.int16)
    for place in range(len(text)):
        token = np.uint32(text[place])
        for at in range(sounds):
            step = min(last[at + 1], np.int16(last[at] + before[at]))
            matched = np.int16(step + heard_as[token, at])
            costs[at + 2] = min(matched, np.int16(last[at + 2] + unheard[token, at]))
        ends[place] = min(costs[sounds + 1], costs[sounds] + stray[-1])
        last, costs = costs, last
    return ends
