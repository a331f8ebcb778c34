"""From the frames of tokens to the seconds that words, and other speech, really take.

A CTC model marks each sound with one frame. So a word begins a little before its first token, or
where the voice does after a pause, and lasts until the next word or until the voice stops.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tahqiq.align.frames import Frames
from tahqiq.align.route import Match
from tahqiq.core.evidence import Span

SHORTEST_PAUSE = 0.14
COST_OF_NO_FIT = 6.0
"""The nats for each token at which a word's score, or a clip's fit, reaches 0."""

_LEAD = 0.04
"""The seconds by which a sound begins before its token."""
_LONGEST_ONSET = 0.6
_LONGEST_DIP = 0.4
"""A voice that comes back within these seconds, with no new sound, is the same word's."""
_SOUNDS_OF_SPEECH_APART = 2
_SOUNDS_OF_SPEECH_JOINED = 4
"""More, as a word's last vowel and tanwin are not in its spelling."""
_SECONDS_OF_SPEECH_APART = 1.5


class _Voiced(NamedTuple):
    start: int
    stop: int


def score_of(cost: float, tokens: int) -> float:
    return round(max(0.0, 1 - cost / max(tokens, 1) / COST_OF_NO_FIT), 3)


def timed(
    frames: Frames, matches: Sequence[Match], seconds: float, is_break: Callable[[int], bool]
) -> list[Span]:
    """Gives a span for each match and for each stretch of other speech. The rest is pauses."""
    gaps = _Gaps(frames)
    spans: list[Span] = []

    def add(position: int | None, start: float, stop: float, score: float = 0.0) -> None:
        begin, end = (round(min(max(at / frames.rate, 0), seconds), 3) for at in (start, stop))
        spans.append(Span(position=position, start=begin, end=end, score=score))

    start = 0.0
    for before, after in zip([None, *matches], [*matches, None], strict=True):
        end, others, next_start = gaps.between(before, after)
        if before:
            add(before.position, start, max(end, start), score_of(before.cost, before.tokens))
        for other in others:
            add(None, *other)
        start = next_start
    return spans


class _Gaps:
    def __init__(self, frames: Frames) -> None:
        self._rate, self._length = frames.rate, len(frames)
        self._spikes: list[int] = frames.spikes().tolist()
        edges = np.flatnonzero(np.diff(frames.is_voiced, prepend=False, append=False))
        self._voiced: list[_Voiced] = []
        for start, stop in edges.reshape(-1, 2).tolist():
            if self._voiced and start - self._voiced[-1].stop < SHORTEST_PAUSE * self._rate:
                start = self._voiced.pop().start
            self._voiced.append(_Voiced(start, stop))

    def between(
        self, before: Match | None, after: Match | None
    ) -> tuple[float, list[tuple[float, float]], float]:
        """Gives the frame where one word ends, any other speech, and where the next one starts."""
        low, high = before.last + 1 if before else 0, after.first if after else self._length
        lead = _LEAD * self._rate
        end, start = float(low), max(high - lead, low) if after else float(high)
        stretches = self._voiced_in(low, high)
        others: list[tuple[float, float]] = []
        for index, (first, stop) in enumerate(stretches):
            spikes = self._spikes_in(first, stop)
            slack = (SHORTEST_PAUSE if spikes else _LONGEST_DIP) * self._rate
            is_tail = before is not None and not others and first - end < slack
            is_head = after is not None and index == len(stretches) - 1
            is_head = is_head and high - stop < SHORTEST_PAUSE * self._rate
            if is_tail and first > low + slack and is_head:
                is_tail = False
            if is_tail or is_head:
                if len(spikes) >= _SOUNDS_OF_SPEECH_JOINED:
                    begin = max(spikes[0] - lead, first) if is_tail else first
                    others.append((begin, start if is_head else stop))
                    end = begin if is_tail else end
                elif is_tail and is_head and first - low < SHORTEST_PAUSE * self._rate:
                    end = start
                elif is_head:
                    start = min(start, max(first, high - _LONGEST_ONSET * self._rate))
                else:
                    end = stop
            elif (
                len(spikes) >= _SOUNDS_OF_SPEECH_APART
                or stop - first >= _SECONDS_OF_SPEECH_APART * self._rate
            ):
                others.append((first, stop))
        if before and after and start - end < SHORTEST_PAUSE * self._rate and not others:
            end = start
        return min(end, start), others, start

    def _voiced_in(self, low: int, high: int) -> list[_Voiced]:
        first = bisect_right(self._voiced, low, key=lambda voiced: voiced.stop)
        after = bisect_left(self._voiced, high, key=lambda voiced: voiced.start)
        return [_Voiced(max(a, low), min(b, high)) for a, b in self._voiced[first:after]]

    def _spikes_in(self, low: int, high: int) -> list[int]:
        return self._spikes[bisect_left(self._spikes, low) : bisect_left(self._spikes, high)]
