"""Follows a speaker through a text, for a recording of any length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.graph import REWARD, AlignedWord, Alignment, best_path, other_speech
from tahqiq.align.transcript import Transcript
from tahqiq.listen.frames import Frames

STRETCH_SECONDS = 60
"""This much is aligned at a time, so time and memory grow in step with the recording."""

_UNDECIDED_SECONDS = 12
"""The end of a stretch is aligned again with the next, which knows what follows it."""
_SURE_TOKENS = 16
"""So many in a row show where the speaker is, and no stray word does."""
_CLEAN_COST = 1.0
"""A path that costs no more for each sound leaves no reason to search the whole text."""
_STRAY_SOUNDS = 5
"""So many sounds between two words do give a reason."""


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
    if not _is_clean(path, spikes) and (far := text.search(frames)):
        path = best_path(frames, text.nodes(expected, near, far))
    if path is None:
        return []
    earned = REWARD * sum(word.tokens for word in path.words)
    return path.words if path.cost - earned < other_speech(frames).sum() else []


def _is_clean(path: Alignment | None, spikes: NDArray[np.intp]) -> bool:
    if path is None or path.cost > _CLEAN_COST * len(spikes):
        return False
    edges = [edge for word in path.words for edge in (word.first, word.last + 1)]
    before = [0, *spikes.searchsorted(edges).tolist(), len(spikes)]
    return bool(np.diff(before)[::2].max() < _STRAY_SOUNDS)
