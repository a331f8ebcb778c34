"""Follows a speaker through a text, for a recording of any length."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from tahqiq.align.graph import REWARD, AlignedWord, best_path, other_speech
from tahqiq.align.transcript import FAR_AWAY, Transcript
from tahqiq.listen.frames import Frames, runs_of

STRETCH_SECONDS = 60
"""This much is aligned at a time, so time and memory grow in step with the recording."""

_UNDECIDED_SECONDS = 12
"""The end of a stretch is aligned again with the next, which knows what follows it."""
_SURE_TOKENS = 16
"""So many in a row show where the speaker is, and no stray word does."""
_CLEAN_COST = 1.0
"""A word that costs no more for each token explains its sound."""
_NEARBY_TOKENS = 200
"""A speaker may go so far back, or past an expected end, without being searched for."""
_SOUNDS_OF_CONTEXT = 24
"""The words that fit may do so by chance, so fewer sounds are also sought amid so many."""
_MOST_REMEMBERED = 2000

_remembered: WeakKeyDictionary[Transcript, dict[object, list[AlignedWord]]] = WeakKeyDictionary()
"""Several stages decode a recording, and a second hearing changes few of its stretches."""


def decode(frames: Frames, text: Transcript, expected: Sequence[range] = ()) -> list[AlignedWord]:
    """Finds the words that are said, with their repeats, skips and asides.

    The speaker is thought to say one of the `expected` stretches, and is searched for otherwise.
    """
    paths = _remembered.setdefault(text, {})

    def in_stretch(own: Frames, *, is_last: bool) -> list[AlignedWord]:
        key = (
            hash(own.costs.tobytes() + own.voice.tobytes()),
            own.rate,
            is_last,
            frozenset(expected),
        )
        if (found := paths.get(key)) is None:
            if len(paths) == _MOST_REMEMBERED:
                paths.clear()
            found = paths[key] = _in_stretch(own, text, expected, is_last=is_last)
        return found

    size, undecided = (round(s * frames.rate) for s in (STRETCH_SECONDS, _UNDECIDED_SECONDS))
    words: list[AlignedWord] = []
    start = 0
    while len(frames) - start > size + undecided:
        found = in_stretch(frames[start : start + size], is_last=False)
        decided = sum(word.first < size - undecided for word in found)
        while decided < len(found) and text.is_aside(found[decided].position):
            decided += 1  # No stretch can start inside one.
        found = found[:decided]
        words += [word.later(start) for word in found]
        start += max(size - undecided, found[-1].last + 1 if found else 0)
        for run in text.runs([word for word in found if not text.is_aside(word.position)]):
            if sum(word.tokens for word in run) >= _SURE_TOKENS:
                onward = run[-1].position + 1
                ends = {stretch.stop for stretch in expected} or {text.size}
                expected = [range(onward, max(end, onward)) for end in sorted(ends)]
    return words + [word.later(start) for word in in_stretch(frames[start:], is_last=True)]


def _in_stretch(
    frames: Frames, text: Transcript, expected: Sequence[range], *, is_last: bool
) -> list[AlignedWord]:
    onward = round(1.2 * len(frames.spikes())) + 2 * _SURE_TOKENS
    aside = min(onward, _NEARBY_TOKENS)
    near = [text.reach(each.start, aside, onward) for each in expected]
    near += [text.reach(each.stop, aside, aside) for each in expected if is_last]
    path = best_path(frames, text.nodes(expected, near))
    unexplained = _unexplained(frames, text.runs(path.words) if path else [])
    if far := text.search([frames[own.start : own.stop] for own in unexplained]):
        path = best_path(frames, text.nodes(expected, near, far))
    if path is None:
        return []
    earned = REWARD * sum(word.tokens for word in path.words)
    return path.words if path.cost - earned < other_speech(frames).sum() else []


def _unexplained(frames: Frames, runs: Sequence[Sequence[AlignedWord]]) -> set[range]:
    """Finds the frames where words from elsewhere could do better, alone and in their context."""
    costs, is_in_doubt = other_speech(frames), np.ones(len(frames), np.bool_)
    for run in runs:
        fits = [False, *(word.cost <= _CLEAN_COST * word.tokens for word in run), False]
        for at, word in enumerate(run, 1):
            own = slice(word.first, word.last + 1)
            costs[own] = word.cost / (own.stop - own.start)
            is_in_doubt[own] = not (fits[at] and (fits[at - 1] or fits[at + 1]))
    sounds, is_due = frames.spikes(), np.zeros(len(frames), np.bool_)
    edges = np.r_[[0] * _SOUNDS_OF_CONTEXT, sounds, [len(frames)] * (_SOUNDS_OF_CONTEXT + 1)]
    # Amid a long stretch, words from elsewhere must pay for the leap and for the way back.
    least = FAR_AWAY if len(sounds) <= _NEARBY_TOKENS else 2 * FAR_AWAY
    gaps = [gap for gap in runs_of(is_in_doubt) if costs[gap.start : gap.stop].sum() > least]
    for first, stop in (sounds.searchsorted([gap.start, gap.stop]) for gap in gaps):
        if stop - first < _SOUNDS_OF_CONTEXT:
            is_due[edges[first] : edges[stop + 2 * _SOUNDS_OF_CONTEXT]] = True
    return {*gaps, *runs_of(is_due)}
