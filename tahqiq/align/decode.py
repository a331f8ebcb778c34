"""Follows a speaker through a text, for a recording of any length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.graph import REWARD, AlignedWord, best_path, other_speech
from tahqiq.align.transcript import Transcript
from tahqiq.listen.frames import Frames

STRETCH_SECONDS = 60
"""This much is aligned at a time, so time and memory grow in step with the recording."""

_UNDECIDED_SECONDS = 12
"""The end of a stretch is aligned again with the next, which knows what follows it."""
_SURE_TOKENS = 16
"""So many in a row show where the speaker is, and no stray word does."""
_CLEAN_COST = 1.0
"""A word that costs no more for each token explains its sound."""
_STRAY_SOUNDS = 5
"""So many sounds in a row that no word explains are searched for in the whole text."""


def decode(frames: Frames, text: Transcript, expected: Sequence[range] = ()) -> list[AlignedWord]:
    """Finds the words that are said, with their repeats, skips and asides.

    The speaker is thought to say one of the `expected` stretches, and is searched for otherwise.
    """
    size, undecided = (round(s * frames.rate) for s in (STRETCH_SECONDS, _UNDECIDED_SECONDS))
    words: list[AlignedWord] = []
    start = 0
    while len(frames) - start > size + undecided:
        found = _in_stretch(frames[start : start + size], text, expected)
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
    return words + [word.later(start) for word in _in_stretch(frames[start:], text, expected)]


def _in_stretch(frames: Frames, text: Transcript, expected: Sequence[range]) -> list[AlignedWord]:
    spikes = frames.spikes()
    tokens = round(1.2 * len(spikes)) + 2 * _SURE_TOKENS
    near = [text.reach(edge, tokens) for each in expected for edge in (each.start, each.stop)]
    path = best_path(frames, text.nodes(expected, near))
    if unexplained := _unexplained(path.words if path else [], spikes, len(frames)):
        # The words that fit may do so by chance, so the whole stretch is searched for as well.
        queries = {(0, len(frames)), *unexplained}
        if far := [place for a, b in sorted(queries) for place in text.search(frames[a:b])]:
            path = best_path(frames, text.nodes(expected, near, far))
    if path is None:
        return []
    earned = REWARD * sum(word.tokens for word in path.words)
    return path.words if path.cost - earned < other_speech(frames).sum() else []


def _unexplained(
    words: Sequence[AlignedWord], spikes: NDArray[np.intp], size: int
) -> list[tuple[int, int]]:
    """Finds the frames between the words that fit well, and are beside one that does too."""
    fits = [False, *(word.cost <= _CLEAN_COST * word.tokens for word in words), False]
    clean = [w for at, w in enumerate(words, 1) if fits[at] and (fits[at - 1] or fits[at + 1])]
    edges = np.array([0, *(edge for w in clean for edge in (w.first, w.last + 1)), size])
    sounds = np.diff(spikes.searchsorted(edges))[::2]
    return [(a, b) for a, b in edges.reshape(-1, 2)[sounds >= _STRAY_SOUNDS].tolist()]
