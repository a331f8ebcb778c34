"""From the frames of tokens to the seconds that words, and other speech, really take.

A CTC model marks each sound with one frame. So a word begins a little before its first token, or
where the voice does after a pause, and lasts until the next word or until the voice stops.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tahqiq.align.graph import AlignedWord
from tahqiq.align.transcript import Transcript
from tahqiq.core.evidence import Span
from tahqiq.listen.frames import SHORTEST_PAUSE, Frames

COST_OF_NO_FIT = 6.0
"""The nats for each token at which a word's score, or a clip's fit, reaches 0."""

_LEAD = 0.08
"""The seconds by which a sound begins before its token."""
_LONGEST_ONSET = 0.6
_LAST_VOWEL = 0.16
_LONGEST_DOUBLING = 0.2
"""A doubled consonant has its token at its end, and begins when the word before it is over."""
_DRAWN_OUT = 0.35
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
    frames: Frames, words: Sequence[AlignedWord], seconds: float, text: Transcript
) -> list[Span]:
    """Gives a span for each word and for each stretch of other speech. The rest is pauses."""
    gaps = _Gaps(frames, text)
    spans: list[Span] = []

    def add(position: int | None, start: float, stop: float, score: float = 0.0) -> None:
        begin, end = (round(min(max(at / frames.rate, 0), seconds), 3) for at in (start, stop))
        spans.append(Span(position=position, start=begin, end=end, score=score))

    start = 0.0
    for before, after in zip([None, *words], [*words, None], strict=True):
        gap = gaps.between(before, after)
        if before:
            strays = len(gaps.sounds_in(before.first, before.last + 1)) - before.tokens
            score = (
                score_of(before.cost, before.tokens) if strays < _SOUNDS_OF_SPEECH_JOINED else 0.0
            )
            add(before.position, start, max(gap.end, start), score)
        for other in gap.others:
            add(None, *other)
        start = gap.start
    return spans


@dataclass(slots=True)
class _Gap:
    """Holds the frame where one word ends, any other speech, and where the next word starts."""

    end: float
    others: list[tuple[float, float]]
    start: float


class _Gaps:
    def __init__(self, frames: Frames, text: Transcript) -> None:
        self._frames, self._rate, self._text = frames, frames.rate, text
        self._spikes: list[int] = frames.spikes().tolist()
        self._voiced, self._is_quiet = frames.breaths(), ~frames.is_voiced

    def between(self, before: AlignedWord | None, after: AlignedWord | None) -> _Gap:
        low, high = before.last + 1 if before else 0, after.first if after else len(self._frames)
        pause = SHORTEST_PAUSE * self._rate
        gap = _Gap(low, [], max(high - _LEAD * self._rate, low - 0.5) if after else high)
        stretches = self._voiced_in(low, high)
        for first, stop in stretches:
            sounds = self.sounds_in(first, stop)
            is_head = after is not None and stop == stretches[-1].stop and high - stop < pause
            dip = pause if sounds or is_head else _LONGEST_DIP * self._rate
            is_tail = before is not None and not gap.others and first - gap.end < dip
            if not (is_tail or is_head):
                is_long = stop - first >= _SECONDS_OF_SPEECH_APART * self._rate
                if is_long or len(sounds) >= _SOUNDS_OF_SPEECH_APART:
                    gap.others.append((first, stop))
            elif len(sounds) >= _SOUNDS_OF_SPEECH_JOINED - (is_head and not is_tail):
                begin = max(sounds[0] - _LEAD * self._rate, first) if is_tail else first
                gap.others.append((begin, gap.start if is_head else stop))
                gap.end = begin if is_tail else gap.end
            elif is_tail:
                gap.end = stop
            else:
                gap.start = min(gap.start, max(first, high - _LONGEST_ONSET * self._rate))
        if before and after and not gap.others and gap.start - gap.end < pause:
            return self._without_a_clear_pause(before, after, gap.start)
        gap.end = min(gap.end, gap.start)
        return gap

    def _without_a_clear_pause(self, before: AlignedWord, after: AlignedWord, start: float) -> _Gap:
        """Looks for a quick breath, which an echo all but hides, where a stop is likely."""
        low, is_doubled = before.last + 1, self._text.starts_doubled(after.position)
        is_jump = not self._text.follows(before.position, after.position)
        is_break = is_jump or self._text.is_break(after.position)
        is_drawn_out = after.first - low >= _DRAWN_OUT * self._rate and not is_doubled
        is_quiet = self._is_quiet[low : after.first]
        if (is_break or is_drawn_out) and is_quiet.any():
            quiet = low + np.flatnonzero(is_quiet)
            last = int(quiet[-1])
            first = int(quiet[quiet > last - SHORTEST_PAUSE * self._rate][0])
            return _Gap(first, [], last + 1)
        if is_doubled and not is_jump:
            vowel, held = _LAST_VOWEL * self._rate, _LONGEST_DOUBLING * self._rate
            start = min(start, max(before.last + vowel, start - held))
        return _Gap(start, [], start)

    def sounds_in(self, low: int, high: int) -> list[int]:
        return self._spikes[bisect_left(self._spikes, low) : bisect_left(self._spikes, high)]

    def _voiced_in(self, low: int, high: int) -> list[_Voiced]:
        first = bisect_right(self._voiced, low, key=lambda voiced: voiced.stop)
        after = bisect_left(self._voiced, high, key=lambda voiced: voiced.start)
        return [_Voiced(max(v.start, low), min(v.stop, high)) for v in self._voiced[first:after]]
