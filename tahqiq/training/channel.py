"""Sends a batch of studio sound through rooms, noises, microphones and poor codecs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.training.chance import Chance

ECHO_SAMPLES = 20_000
"""Each row must end in so much silence, for its echo to die away in."""
ROW_SIZES = [factor << power for power in range(13, 17) for factor in (4, 5, 6)]
"""The FFT is quick at these sizes, and a GPU has to plan for each size that it meets."""

_ECHO_IN_A_ROOM, _ECHO_IN_A_HALL = (-16, 1), (-1, 12)
"""The echo is so many decibels louder than the direct sound."""
_HOPS_OF_CODECS = 1152, 1152, 768, 512, 256
"""An MP3 of 8 kHz has the longest, which smears a consonant over a seventh of a second."""
_KNOTS = 0, 150, 350, 700, 1200, 2000, 3200, 5000, 8000


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Holds recordings that take turns with the rooms and noises that are made up."""

    rooms: Sequence[Wave] = ()
    """These are impulse responses."""
    noises: Sequence[Wave] = ()


class Channel:
    def __init__(self, around: Surroundings, device: torch.device) -> None:
        tails = [wave[abs(wave).argmax() + 16 :][:ECHO_SAMPLES] for wave in around.rooms]
        rooms = np.array([np.pad(tail, (0, ECHO_SAMPLES - len(tail))) for tail in tails])
        self._rooms = torch.from_numpy(rooms).to(device)
        noises = [np.resize(wave / wave.std(), 2 * ROW_SIZES[-1]) for wave in around.noises]
        self._noises = torch.from_numpy(np.array(noises)).to(device)

    def __call__(self, waves: Tensor, is_in_a_hall: NDArray[np.bool_], chance: Chance) -> Tensor:
        """Takes [rows, samples] of about unit power, and applies each fault by chance."""
        rows, size = waves.shape
        low, high = np.where(is_in_a_hall[:, None], _ECHO_IN_A_HALL, _ECHO_IN_A_ROOM).T
        echo = self._echoes(10 ** (chance.uniform(low, high, rows)[:, None] / 20), chance)
        echo *= chance.happens(np.where(is_in_a_hall, 1, 0.4), rows)
        room = 1 + torch.fft.rfft(echo, size) * _curves(rows, size, 3, chance)
        spectrum = torch.fft.rfft(waves) * room * _curves(rows, size, 5, chance)
        noise, hertz = self._noise(waves, chance), _hertz(size, waves.device)
        gain = 10 ** (-chance.uniform(4, 40, rows, 1) / 20) * chance.happens(0.75, rows)
        spectrum += noise * (gain * _level(spectrum).clamp(min=1) / _level(noise))
        lowest, highest = chance.uniform(50, 400, rows, 1), chance.uniform(2800, 7500, rows, 1)
        band = (1 + (hertz / highest) ** 32) * (1 + (lowest / (hertz + 1)) ** 3)
        heard: Tensor = torch.fft.irfft(spectrum / band.where(chance.happens(0.35, rows), 1), size)
        heard /= _level(heard)
        chance.change_some(heard, 0.25, _knocked)
        chance.change_some(heard, 0.18, _overloaded)
        chance.change_some(heard, 0.25, through_a_poor_codec)
        return heard

    def _echoes(self, gains: Tensor, chance: Chance) -> Tensor:
        """Makes what follows the direct sound: a dying tail, and perhaps an amplifier's repeats."""
        rows, samples = len(gains), torch.arange(ECHO_SAMPLES, device=gains.device)
        dying = SAMPLE_RATE * chance.uniform(-1.3, 0.9, rows, 1).exp()
        tails = chance.normal(rows, ECHO_SAMPLES) * 10 ** (-3 * samples / dying)
        if len(self._rooms):
            real = self._rooms[chance.placed(chance.random.integers(len(self._rooms), size=rows))]
            tails = real.where(chance.happens(0.4, rows), tails)
        delays = chance.uniform(1000, 6000, rows, 1).long()
        repeats = chance.uniform(0.15, 0.65, rows, 1) ** (samples / delays)
        is_repeat = (samples % delays == 0) & (samples > 0) & chance.happens(0.3, rows)
        return F.normalize(tails) * gains + repeats * is_repeat

    def _noise(self, waves: Tensor, chance: Chance) -> Tensor:
        """Gives the spectrum of a hiss, a recorded noise, or the babble of the other rows."""
        rows, size = waves.shape
        noise = chance.normal(rows, size)
        if len(self._noises):
            ends = [[len(self._noises)], [self._noises.shape[1] - size]]
            which, start = chance.random.integers(ends, size=(2, rows))
            real = self._noises.unfold(1, size, 1)[chance.placed(which), chance.placed(start)]
            noise = real.where(chance.happens(0.4, rows), noise)
        babble = sum(waves.roll((turn, turn * size // 5), (0, 1)) for turn in range(1, 5))
        noise = torch.where(chance.happens(0.1, rows), (noise / 30 + babble).flip(1), noise)
        slope = (_hertz(size, waves.device) + 100) ** -chance.uniform(0, 0.8, rows, 1)
        spectrum: Tensor = torch.fft.rfft(noise) * (_curves(rows, size, 9, chance) * slope)
        return spectrum


def through_a_poor_codec(waves: Tensor, chance: Chance) -> Tensor:
    """Rounds the cosine transform coarsely, which leaves an MP3's holes and early echoes."""
    (rows, size), hop = waves.shape, int(chance.random.choice(_HOPS_OF_CODECS))
    basis = _cosines(hop, waves.device)
    lines = F.pad(waves, (hop, hop + -size % hop)).unfold(1, 2 * hop, hop) @ basis
    reach = hop // 64
    bands = F.avg_pool1d(lines.square(), 2 * reach + 1, 1, reach)
    steps = (bands * bands.mean(-1, keepdim=True)) ** 0.25 * chance.uniform(0.2, 3, rows, 1, 1)
    is_kept = torch.arange(hop, device=waves.device) < hop * chance.uniform(0.35, 1, rows, 1, 1)
    blocks = ((lines / steps.clamp(min=1e-9)).round() * steps * is_kept) @ basis.T
    return (blocks[:, :-1, hop:] + blocks[:, 1:, :hop]).flatten(1)[:, :size]


def _knocked(waves: Tensor, chance: Chance) -> Tensor:
    """Adds a finger, a key or a door."""
    rows, samples = len(waves), torch.arange(1200, device=waves.device)
    decay = (-samples / chance.uniform(30, 300, rows, 3, 1)).exp()
    knocks = chance.normal(*decay.shape) * decay * chance.uniform(0.3, 3, rows, 3, 1)
    starts = chance.uniform(0, waves.shape[1] - ECHO_SAMPLES, rows, 3, 1).long()
    return waves.scatter_add(1, (starts + samples).flatten(1), knocks.flatten(1))


def _overloaded(waves: Tensor, chance: Chance) -> Tensor:
    return torch.tanh(waves * chance.uniform(-1, 1, len(waves), 1).exp())


def _level(rows: Tensor) -> Tensor:
    level: Tensor = torch.linalg.vector_norm(rows, dim=1, keepdim=True) / rows.shape[1] ** 0.5
    return level.clamp(min=1e-9)


def _curves(rows: int, size: int, decibels: float, chance: Chance) -> Tensor:
    """Gives each row a smooth random gain for each frequency."""
    gains = 10 ** (chance.normal(rows, len(_KNOTS)) * (decibels / 20))
    return gains @ _between_knots(size, chance.device)


@cache
def _hertz(size: int, device: torch.device) -> Tensor:
    return torch.linspace(0, SAMPLE_RATE / 2, size // 2 + 1, device=device)


@cache
def _between_knots(size: int, device: torch.device) -> Tensor:
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    shares = np.array([np.interp(hertz, _KNOTS, knot) for knot in np.eye(len(_KNOTS))])
    return torch.from_numpy(shares).to(device, torch.float32)


@cache
def _cosines(hop: int, device: torch.device) -> Tensor:
    """Gives the basis of the modified discrete cosine transform, under its sine window."""
    times, lines = np.arange(2 * hop)[:, None] + 0.5, np.arange(hop) + 0.5
    basis = np.sin(np.pi * times / (2 * hop)) * np.cos(np.pi / hop * (times + hop / 2) * lines)
    return torch.from_numpy(basis * np.sqrt(2 / hop)).to(device, torch.float32)
