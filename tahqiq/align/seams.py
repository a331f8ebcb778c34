"""Finds where a publisher cut a recording into files inside its speech, and where to cut it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.transcript import Transcript
from tahqiq.core.evidence import Span
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import SAMPLE_RATE, Wave

EDGE_SECONDS = 0.2
"""An MP3 encoder adds less silence than this at either end of a file."""

_QUIETER_DECIBELS = 12
"""A voice that was cut off is at most so much under its usual level."""
_PADDING_SHARE = 0.02
"""Samples under this share of the loudest one near the edge are the encoder's."""
_REACH_SECONDS = 2.0
"""A cut that is further than this from the end of an ayah was not meant for it."""
_SLACK_SECONDS = 0.09
"""The times of words are no better than this."""
_AS_QUIET_DECIBELS = 5
"""Any moment that is no louder than the quietest by so much is as good a place to cut."""


def is_cut_off(frames: Frames, *, at_the_end: bool) -> bool:
    """Tells whether a voice sounds to the very end of a file, or from its very start."""
    return _drop(frames, at_the_end=at_the_end) < _QUIETER_DECIBELS


def runs_on(before: Frames, after: Frames) -> bool:
    """Tells whether one file's sound goes on in the next. One side may be in a soft consonant."""
    drops = _drop(before, at_the_end=True) + _drop(after, at_the_end=False)
    return drops < 3 * _QUIETER_DECIBELS


def _drop(frames: Frames, *, at_the_end: bool) -> float:
    """Gives the decibels by which a file's edge is quieter than its voice."""
    edge, voiced = round(EDGE_SECONDS * frames.rate / 2) + 1, frames.level[frames.is_voiced]
    levels = frames.level[-edge:] if at_the_end else frames.level[:edge]
    return max(float(np.median(voiced) - levels.max()) / 2, 0) if len(voiced) else np.inf


def padding(edge: Wave) -> float:
    """Gives the seconds of silence that a sound starts with. Reverse it for those at its end."""
    sizes = abs(edge)
    return round(float(np.argmax(sizes >= _PADDING_SHARE * sizes.max())) / SAMPLE_RATE, 3)


def joined(parts: Sequence[Frames]) -> Frames:
    """Lays files end to end. A model misses a voice at a file's edge, so there loudness tells."""
    whole = Frames.joined(parts)
    edge, seam = round(EDGE_SECONDS * whole.rate), 0
    for before, after in pairwise(parts):
        seam += len(before)
        usual = np.median(before.level[before.is_voiced]) if before.is_voiced.any() else np.inf
        around = slice(seam - min(edge, len(before)), seam + min(edge, len(after)))
        is_loud = whole.level[around] > usual - 2 * _QUIETER_DECIBELS
        whole.voice[around][is_loud] = 255
    return whole


class Parting(NamedTuple):
    sound: float
    """Two files' sounds are parted at this second: their seam, unless that is in speech."""
    words: float
    """Their spans are parted at this one, which an echo may have put beside the other."""


def parting_for(seam: float, spans: Sequence[Span], text: Transcript, frames: Frames) -> Parting:
    gaps = []
    for before, after in pairwise(spans):
        distance = max(before.end - seam, seam - after.start, 0)
        if distance <= _REACH_SECONDS:
            position = after.position
            is_between_ayat = position is not None and text.is_break(position)
            gaps.append((not is_between_ayat, distance, before.end, after.start))
    if not gaps:
        return Parting(seam, seam)
    _, distance, end, start = min(gaps)
    quiet, middle = _quiet_moments(frames, end, start), (end + start) / 2
    # The further the seam seems to lie inside a word, the nearer it must be to a quiet moment.
    slack = 2 * _SLACK_SECONDS - min(distance, _SLACK_SECONDS)
    if not distance or abs(quiet - seam).min() <= slack:
        return Parting(seam, middle)
    return Parting(round(float(quiet[abs(quiet - middle).argmin()]), 3), middle)


def _quiet_moments(frames: Frames, end: float, start: float) -> NDArray[np.float64]:
    """Finds the quietest seconds between the last sound of one word and the first of the next.

    An echo blurs where the words end and start, but hardly moves their tokens.
    """
    zero = max(round((end - _REACH_SECONDS) * frames.rate), 0)
    around = frames[zero : round((start + _REACH_SECONDS) * frames.rate)]
    spikes, last = np.r_[0, around.spikes(), len(around) - 1], len(around) - 1
    edges = np.clip([end * frames.rate - zero, start * frames.rate - zero], 0, last)
    between = np.arange(spikes[spikes <= edges[0]][-1], spikes[spikes >= edges[1]][0] + 1)
    # Each frame counts as its loudest neighbour, since an encoder leaves a dip at any seam.
    levels = around.level[(between + np.arange(-1, 2)[:, None]).clip(0, last)].max(0) / 2
    quiet: NDArray[np.intp] = between[levels <= levels.min() + _AS_QUIET_DECIBELS]
    return (zero + quiet + 0.5) / frames.rate
