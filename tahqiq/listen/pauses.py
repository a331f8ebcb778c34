"""Cutting a long clip into windows, where a cut is least likely to split a word."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tahqiq.listen.interface import SAMPLE_RATE, Wave

SILENCE_DB = -65
"""A wave whose loudest frame is below this holds nothing to hear."""

_FRAME = SAMPLE_RATE // 50
_FRAMES_IN_PAUSE = 10


def transcribe_in_windows(
    transcribe: Callable[[list[Wave]], list[str]], waves: Sequence[Wave], seconds: float
) -> list[str]:
    """Joins what is heard in each clip's windows. Silent windows are never shown to the model."""
    clips = [[part for part in windows(wave, seconds) if not is_silent(part)] for wave in waves]
    parts = [part for clip in clips for part in clip]
    texts = iter(transcribe(parts) if parts else ())
    return [" ".join(word for _ in clip for word in next(texts).split()) for clip in clips]


def is_silent(wave: Wave) -> bool:
    return len(wave) < _FRAME or bool(_frame_powers(wave).max() < 10 ** (SILENCE_DB / 10))


def windows(wave: Wave, seconds: float) -> list[Wave]:
    """Views that cover the wave, none longer than `seconds`, and none a mere scrap."""
    longest = int(seconds * SAMPLE_RATE)
    pieces = []
    while len(wave) > longest:
        cut = quietest(wave, longest // 2, min(longest, len(wave) - longest // 6))
        pieces.append(wave[:cut])
        wave = wave[cut:]
    return [*pieces, wave]


def window_lengths(blocks: Iterable[Wave], seconds: float) -> Iterator[int]:
    """Counts the samples of each window of a sound that comes in blocks and is never whole."""
    held: Wave = np.zeros(0, np.float32)
    for block in blocks:
        *done, held = windows(np.concatenate([held, block]), seconds)
        yield from map(len, done)
    yield len(held)


def quietest(wave: Wave, start: int, stop: int) -> int:
    """The middle of the quietest fifth of a second between two samples."""
    spans = np.convolve(_frame_powers(wave[start:stop]), np.ones(_FRAMES_IN_PAUSE), "valid")
    return start + (int(spans.argmin()) + _FRAMES_IN_PAUSE // 2) * _FRAME


def _frame_powers(wave: Wave) -> Wave:
    powers: Wave = wave[: len(wave) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)
    return powers
