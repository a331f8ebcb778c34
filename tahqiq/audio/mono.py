"""Reads a file's sound as a single channel, with the checks that need all of it."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tahqiq.audio.formats import open_stream
from tahqiq.audio.limits import check_length
from tahqiq.audio.stream import PHASE_INVERTED, RAGGED_END, Gap, Samples, damaged
from tahqiq.core.sound import AS_PLAYED, AudioInfo

MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000

_CANCELLED = 0.25
"""Below this share of the channels' power, a mix has cancelled. Unrelated channels keep half."""
_ENDING_SECONDS = 0.3
_QUIET_ENDING = 10 ** (-20 / 10)
_SILENT_SWING = 2.5 / 2**15
"""This is a little more than the dither of 16-bit sound."""
_LEAST_POWER = 1e-20

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class MonoSound(Generic[Value]):
    value: Value
    sound: AudioInfo
    flags: frozenset[str]
    is_silent: bool


def read_mono(data: bytes, consume: Callable[[Iterator[Samples], int], Value]) -> MonoSound[Value]:
    """Hands the mono blocks and their rate to `consume`. Blocks that it leaves are not decoded.

    Only the end shows that two channels cancel. Then the file is played again, from the left one.
    """
    mono = _MonoReader(data, is_left_only=False).read(consume)
    if mono.sound.is_phase_inverted:
        return _MonoReader(data, is_left_only=True).read(consume)
    return mono


def mono_blocks(data: bytes, sound: AudioInfo) -> Generator[Samples, None, None]:
    """Decodes a file that has been measured, a block at a time and at its own rate."""
    stream = open_stream(data)
    with closing(stream.blocks):
        for block in stream.blocks:
            yield _mixed(block[:, :1] if sound.is_phase_inverted else block)


def mix_down(frames: Samples) -> Samples:
    """Mixes [samples, channels] to one channel, as `read_mono` does a file."""
    mono = _mixed(frames)
    is_inverted = frames.shape[1] == 2 and _cancels(_energy(mono), _energy(frames))
    return _mixed(frames[:, :1]) if is_inverted else mono


def level_db(power: float) -> float:
    return round(10 * math.log10(max(power, _LEAST_POWER)), 2)


def _mixed(block: Samples) -> Samples:
    channels = block.shape[1]
    if channels == 1:
        return np.ascontiguousarray(block[:, 0])
    # Adding columns is many times faster than a mean along so short an axis.
    mono: Samples = block[:, 0] + block[:, 1]
    for channel in range(2, channels):
        mono += block[:, channel]
    mono *= 1 / channels
    return mono


def _energy(samples: Samples) -> float:
    return float(np.vdot(samples, samples))


def _cancels(mix_energy: float, stereo_energy: float) -> bool:
    return mix_energy < _CANCELLED * stereo_energy / 2


class _MonoReader:
    def __init__(self, data: bytes, *, is_left_only: bool) -> None:
        self._stream = open_stream(data)
        self._is_left_only = is_left_only
        self._samples = self._gaps = 0
        self._energy = self._stereo_energy = 0.0
        self._lowest, self._highest = math.inf, -math.inf
        self._ending: Samples = np.zeros(0, np.float32)

    def read(self, consume: Callable[[Iterator[Samples], int], Value]) -> MonoSound[Value]:
        stream = self._stream
        with closing(stream.blocks):
            if not MIN_SAMPLE_RATE <= stream.sample_rate <= MAX_SAMPLE_RATE:
                raise damaged(f"The header gives an impossible rate of {stream.sample_rate:,} Hz")
            value = consume(self._blocks(), stream.sample_rate)
        power = self._energy / max(self._samples - self._gaps, 1)
        is_inverted = self._is_left_only or _cancels(self._energy, self._stereo_energy)
        sound = AudioInfo(
            samples=self._samples,
            sample_rate=stream.sample_rate,
            channels=stream.channels,
            level_db=level_db(power),
            is_phase_inverted=is_inverted,
            is_as_played=AS_PLAYED in stream.flags,
        )
        flags = stream.flags | ({PHASE_INVERTED} if is_inverted else set())
        return MonoSound(value, sound, frozenset(flags), is_silent=self._is_silent())

    def _blocks(self) -> Iterator[Samples]:
        yield from map(self._take, self._stream.blocks)
        if not self._samples:
            raise damaged("The file has a header but no samples")
        if _cancels(self._energy, self._stereo_energy):
            return  # The second pass will judge the ending.
        if RAGGED_END in self._stream.flags and not self._ends_quietly():
            raise damaged("The MP3 is cut short: it breaks off while the sound goes on")

    def _take(self, block: Samples) -> Samples:
        stream = self._stream
        self._samples += len(block)
        check_length(self._samples, stream.sample_rate, stream.channels)
        if isinstance(block, Gap):
            self._gaps += len(block)
            return _mixed(block).view(Gap)
        with np.errstate(all="ignore"):
            mono = _mixed(block[:, :1] if self._is_left_only else block)
            self._energy += _energy(mono)
            if stream.channels == 2:
                self._stereo_energy += _energy(block)
        if not math.isfinite(self._energy + self._stereo_energy):
            raise damaged("Some samples are not numbers (NaN or infinite)")
        if self._is_silent():
            self._lowest = min(self._lowest, float(mono.min()))
            self._highest = max(self._highest, float(mono.max()))
        if RAGGED_END in stream.flags:
            length = round(_ENDING_SECONDS * stream.sample_rate)
            self._ending = np.concatenate([self._ending, mono])[-length:]
        return mono

    def _is_silent(self) -> bool:
        return self._highest - self._lowest < _SILENT_SWING

    def _ends_quietly(self) -> bool:
        power = _energy(self._ending) / len(self._ending)
        return power <= _QUIET_ENDING * self._energy / self._samples
