"""Tells a reciter from a second voice that repeats after them, as a pupil does."""

from collections.abc import Sequence

import numpy as np

from tahqiq.core.evidence import Span
from tahqiq.core.voices import Print, likeness
from tahqiq.listen.frames import Frames

_SHORTEST_SECONDS = 1.5
"""Less of a voice tells too little of whose it is."""
_SAME_VOICE, _SURE_SECONDS = 0.72, 8.0
"""Two parts of a recording in one voice are this alike, or less so if they are shorter."""


def print_of(frames: Frames, spans: Sequence[Span]) -> Print | None:
    """Gives the print of whoever says the words among these spans."""
    words = [span for span in spans if span.position is not None]
    if frames.prints is None or _seconds(words) < _SHORTEST_SECONDS:
        return None
    own = [frames.prints[round(w.start * frames.rate) : round(w.end * frames.rate)] for w in words]
    mean: Print = np.concatenate(own).mean(0, np.float32)
    return mean


def without_second_voice(frames: Frames, breaths: Sequence[Sequence[Span]]) -> list[Span]:
    """Takes for other speech what a second voice says, if the repeats are in one."""
    said: set[int | None] = {None}
    firsts: list[Span] = []
    repeats: list[Span] = []
    for breath in breaths:
        positions = {span.position for span in breath}
        (repeats if positions <= said else firsts).extend(breath)
        said |= positions
    own, other = print_of(frames, firsts), print_of(frames, repeats)
    seconds = min(_seconds(firsts), _seconds(repeats))
    least = _SAME_VOICE * min(seconds / _SURE_SECONDS, 1) ** 0.75
    if own is None or other is None or likeness(own, other) >= least:
        return [span for breath in breaths for span in breath]
    spans, repeated = list[Span](), {*repeats}
    for breath in breaths:
        voice = print_of(frames, breath)
        is_other = breath[0] in repeated
        if voice is not None and seconds >= _SURE_SECONDS:  # The model may have missed the teacher.
            is_other = likeness(voice, other) > likeness(voice, own)
        spans += map(Span.as_other_speech, breath) if is_other else breath
    return spans


def _seconds(spans: Sequence[Span]) -> float:
    return sum(span.end - span.start for span in spans if span.position is not None)
