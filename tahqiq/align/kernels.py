"""Holds the two inner loops of aligning. Import it late, as numba takes a while to load."""

import numba
import numpy as np

from tahqiq.listen.frames import NEVER, OUTSIDE, Costs, Floats, Indices

_IN_TOKEN, _IN_GAP, _ELSEWHERE = range(3)
"""A speaker who has said a word is still in its last token, after it, or in other speech."""
_FAR = 1 << 14


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "ninf"})
def viterbi(
    emissions: Floats,
    columns: Indices,
    hops: Floats,
    firsts: Indices,
    boundaries: Floats,
    arcs: Floats,
) -> tuple[Indices, float]:
    """Finds the cheapest state for each frame, and the cost of that path.

    A state emits its column of `emissions`, and other speech the last. Inside a word, a state is
    reached from itself, from the one before it, or by a hop from the one before that. `firsts`
    has each word's first state, and `boundaries` has a row for each of a node's other fields.
    """
    frames, states, words = len(emissions), len(columns), len(firsts) - 1
    moves = np.empty((frames, states), np.uint8)
    sources = np.empty((frames, words), np.int32)
    stages = np.empty((frames + 1, words), np.uint8)
    has_left = np.empty((frames, words), np.uint8)
    last, costs = np.full(states + 2, NEVER, np.float32), np.full(states + 2, NEVER, np.float32)
    elsewhere, said = np.full(words, NEVER, np.float32), np.empty(words, np.float32)
    arrivals, before = np.empty(words, np.float32), np.float32(0)
    for frame in range(frames + 1):
        for word in range(words):
            token, gap = last[firsts[word + 1]], last[firsts[word + 1] + 1]
            ended, stage = min(token, gap), _IN_TOKEN if token <= gap else _IN_GAP
            said[word] = min(ended, elsewhere[word])
            stages[frame, word] = stage if ended <= elsewhere[word] else _ELSEWHERE
            if frame < frames:
                leaving = ended + arcs[3]
                has_left[frame, word] = stage if leaving < elsewhere[word] else _ELSEWHERE
                elsewhere[word] = min(leaving, elsewhere[word]) + emissions[frame, -1]
        if frame == frames:
            break
        _arrive(said, before, boundaries, arcs, arrivals, sources[frame])
        emitted, moved = emissions[frame], moves[frame]
        for state in range(states):
            stay, step, hop = last[state + 2], last[state + 1], last[state] + hops[state]
            costs[state + 2] = best = min(min(stay, step), hop)
            moved[state] = 0 if best == stay else 1 if best == step else 2
        for word in range(words):
            state = firsts[word]
            costs[state + 2] = min(last[state + 2], arrivals[word])
            moved[state] = arrivals[word] < last[state + 2]
        for state in range(states):
            costs[state + 2] += emitted[np.uint32(columns[state])]
        last, costs, before = costs, last, before + emitted[-1]

    totals = said + boundaries[2]
    word, path = int(totals.argmin()), np.full(frames, OUTSIDE, np.int32)
    frame, stage = frames, stages[frames, word]
    while word != OUTSIDE and frame and totals.min() < NEVER / 2:
        while stage == _ELSEWHERE:
            frame -= 1
            stage = has_left[frame, word]
        state = firsts[word + 1] - 2 + stage
        while state >= firsts[word]:
            frame -= 1
            path[frame] = state
            state -= moves[frame, state]
        word = sources[frame, word]
        stage = stages[frame, word]
    return path, float(totals.min())


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "ninf"})
def _arrive(
    said: Floats,
    before: np.float32,
    boundaries: Floats,
    arcs: Floats,
    costs: Floats,
    sources: Indices,
) -> None:
    """Finds the cheapest way to begin each word, given the cost of having just said each one.

    A jump's cost grows by its distance, so one sweep in each direction finds the best of them all.
    """
    follows, starts, ends = boundaries[0], boundaries[1], boundaries[2]
    entries, exits, rewards = boundaries[3], boundaries[4], boundaries[5]
    repeat, skip, leap, per_word = arcs[0], arcs[1], arcs[2], arcs[4]
    never, anew, left = np.float32(NEVER), np.float32(before), OUTSIDE
    carried, source = never, OUTSIDE
    for word in range(len(said) - 1, -1, -1):
        if said[word] + ends[word] + leap < anew:
            anew, left = said[word] + ends[word] + leap, word
        if said[word] + exits[word] < carried:
            carried, source = said[word] + exits[word], word
        costs[word], sources[word] = carried + repeat + entries[word], source
        carried = carried + per_word if follows[word] else never
    carried = never
    for word in range(len(said)):
        if anew + starts[word] < costs[word]:
            costs[word], sources[word] = anew + starts[word], left
        if follows[word]:
            if carried + skip + entries[word] < costs[word]:
                costs[word], sources[word] = carried + skip + entries[word], source
            if said[word - 1] <= costs[word]:
                costs[word], sources[word] = said[word - 1], word - 1
            carried += per_word
            if said[word - 1] + exits[word - 1] < carried:
                carried, source = said[word - 1] + exits[word - 1], word - 1
        else:
            carried = never
        costs[word] -= rewards[word]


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
