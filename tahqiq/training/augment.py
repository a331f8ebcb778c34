"""Making a studio clip sound like other voices, rooms and telephones."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from tahqiq.audio.decode import Audio
from tahqiq.audio.mp3_encoding import encode_mp3
from tahqiq.listen.acoustic.network import BINS
from tahqiq.listen.acoustic.pace import STEPS, change_in, steps_to_hear
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.whisper.features import mel_power

UNCLEAR = -1.0
"""The voice target of a frame that is neither clearly loud nor clearly quiet."""

_MOST_PHONEMES_PER_FRAME = 0.62
_ROOM_SAMPLES = 20_000
_SHARE_IN_A_HALL = 0.42
_ECHO_IN_A_ROOM, _ECHO_IN_A_HALL = (-16, 1), (-1, 12)
"""The echo is so many decibels louder than the direct sound."""
_SHARE_IN_A_POOR_MP3 = 0.2
_POOR_MP3S = (8000, 0.99), (8000, 0.9), (11_025, 0.9), (16_000, 0.95), (22_050, 0.9)
"""These sample rates and levels of compression give 8 to 24 kbps."""
_MP3_DELAY = 1105
"""A file with frames as small as these has no room to say that it starts so many samples late."""
_FFT_SIZES = [factor << power for power in range(12, 22) for factor in (4, 5, 6)]


@dataclass(frozen=True, slots=True)
class Augmented:
    power: Tensor
    """Mel power for each 10 ms."""
    is_voiced: Tensor
    """For each 10 ms, 1, 0 or `UNCLEAR`, as the clip showed before any noise was added."""

    def padded(self, frames: int) -> "Augmented":
        spare = frames * STEPS - len(self.power)
        return Augmented(F.pad(self.power, (0, 0, 0, spare)), F.pad(self.is_voiced, (0, spare)))

    def paced(self, pace: float, phonemes: int) -> "Augmented":
        """Shortens what is steady, unless too few frames would be left for the phonemes."""
        steps = steps_to_hear(self.power, pace)
        if len(steps) < _steps_for(phonemes):
            return self
        return Augmented(self.power[steps], self.is_voiced[steps])

    @property
    def frames(self) -> int:
        return -(-len(self.power) // STEPS)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Holds recordings that take turns with the rooms and noises that are made up."""

    rooms: Sequence[Wave] = ()
    """These are impulse responses."""
    noises: Sequence[Wave] = ()


def untouched(wave: Wave, random: np.random.Generator) -> Augmented:
    clean = _with_margins(wave, random)
    power = mel_power(clean, BINS)
    return Augmented(power, _voice_targets(clean)[: len(power)])


def augment(
    wave: Wave, phonemes: int, random: np.random.Generator, around: Surroundings
) -> Augmented:
    """Changes a clip's pitch, channel and tempo. With no phonemes, only the noise is left."""
    speed = random.choice([random.uniform(0.78, 1.12), random.uniform(1.1, 1.4)], p=[0.7, 0.3])
    wave = soxr.resample(wave, round(SAMPLE_RATE * speed, -2), SAMPLE_RATE, "LQ")
    clean = _with_margins(wave, random)
    is_voiced = _voice_targets(clean)
    if not phonemes:
        clean, is_voiced = torch.zeros_like(clean), torch.zeros_like(is_voiced)
    is_in_a_hall = random.random() < _SHARE_IN_A_HALL
    heard = through_a_channel(clean, random, around, is_in_a_hall=is_in_a_hall)
    if phonemes and random.random() < _SHARE_IN_A_POOR_MP3:
        heard = _through_a_poor_mp3(heard, random)
    power = mel_power(heard, BINS)
    # A hall leaves too little of the speech for what a telephone does to come on top.
    if not is_in_a_hall and random.random() < 0.35:
        power = _at_a_speaking_pitch(power, random)
    if not is_in_a_hall and random.random() < 0.4:
        power = _denoised(power, random)
    if random.random() < 0.15:
        power = _compressed(power, random)
    steps = _retimed(power, phonemes, random)
    return Augmented(power[steps], is_voiced[steps])


def _with_margins(wave: Wave, random: np.random.Generator) -> Tensor:
    margins = (random.exponential(0.2, 2).clip(0.02, 1.5) * SAMPLE_RATE).astype(int)
    padded = torch.from_numpy(np.pad(wave, margins))
    return padded / padded.std().clamp(min=1e-5)


def _white(size: int, random: np.random.Generator) -> Tensor:
    return torch.from_numpy(random.standard_normal(size, np.float32))


def _voice_targets(wave: Tensor) -> Tensor:
    power = F.avg_pool1d(wave[None].square(), 640, 160, 320)[0]
    level = 10 * power.clamp(min=1e-9).log10()
    loud, floor = (
        level.quantile(0.85),
        level[level > min(-80, float(level.max()) - 1)].quantile(0.02),
    )
    is_quiet = (level < loud - 32) | ((level < floor + 4) & (level < loud - 17))
    # Where a recording has an echo of its own, even its pauses are fairly loud.
    is_loud = level > torch.maximum(loud - 14, (loud + floor) / 2 + 2)
    return torch.where(is_loud, 1.0, torch.where(is_quiet, 0.0, UNCLEAR))


def through_a_channel(
    wave: Tensor, random: np.random.Generator, around: Surroundings, *, is_in_a_hall: bool
) -> Tensor:
    """Adds a room, a microphone, noise and overload, each by chance."""
    if wave.any() and not is_in_a_hall and random.random() < 0.15:
        return wave
    size = next(size for size in _FFT_SIZES if size >= len(wave) + _ROOM_SAMPLES)
    spectrum = torch.fft.rfft(wave, size)
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    if is_in_a_hall or random.random() < 0.4:
        decibels = random.uniform(*(_ECHO_IN_A_HALL if is_in_a_hall else _ECHO_IN_A_ROOM))
        echo = torch.fft.rfft(_echo(decibels, random, around.rooms), size)
        spectrum = spectrum * (1 + echo * _curve(hertz, 3, random))
    spectrum = spectrum * _curve(hertz, 5, random)
    if not wave.any() or random.random() < 0.75:
        noise = _noise(hertz, random, around.noises)
        level = spectrum.abs().square().mean().sqrt().clamp(min=1) / noise.std()
        spectrum = spectrum + noise * level * 10 ** (-random.uniform(4, 40) / 20)
    if random.random() < 0.35:
        low, high = random.uniform(50, 400), random.uniform(2800, 7500)
        spectrum = (
            spectrum
            / torch.from_numpy((1 + (hertz / high) ** 32) * (1 + (low / (hertz + 1)) ** 3)).float()
        )
    heard: Tensor = torch.fft.irfft(spectrum, size)[: len(wave)]
    if random.random() < 0.25:
        # A finger, a key or a door.
        for start in random.integers(0, len(heard), 3):
            knock = heard[start : start + 1200]
            decay = torch.exp(-torch.arange(len(knock)) / random.uniform(30, 300))
            knock += _white(len(knock), random) * decay * heard.std() * random.uniform(0.3, 3)
    if random.random() < 0.12:
        heard = torch.tanh(heard / heard.std() * random.uniform(0.5, 2))
    return heard


def _through_a_poor_mp3(wave: Tensor, random: np.random.Generator) -> Tensor:
    rate, compression = _POOR_MP3S[random.integers(len(_POOR_MP3S))]
    sound = soxr.resample((wave / wave.abs().max()).numpy() / 2, SAMPLE_RATE, rate, "LQ")
    stream = io.BytesIO(encode_mp3(Audio(sound, rate), compression))
    coded = soundfile.read(stream, dtype="float32")[0][_MP3_DELAY:]
    heard = torch.from_numpy(soxr.resample(coded, rate, SAMPLE_RATE, "LQ"))
    return F.pad(heard, (0, len(wave) - len(heard)))


def _noise(
    hertz: NDArray[np.floating], random: np.random.Generator, recorded: Sequence[Wave]
) -> Tensor:
    """Gives the spectrum of a noise, at any level."""
    if recorded and random.random() < 0.4:
        wave = recorded[int(random.integers(len(recorded)))]
        looped = np.resize(np.roll(wave, random.integers(len(wave))), 2 * (len(hertz) - 1))
        spectrum: Tensor = torch.fft.rfft(torch.from_numpy(looped))
        return spectrum
    slope = torch.from_numpy((hertz + 100) ** -random.uniform(0, 1)).float()
    white = torch.view_as_complex(_white(2 * len(hertz), random).view(-1, 2))
    return white * _curve(hertz, 9, random) * slope


def _echo(decibels: float, random: np.random.Generator, recorded: Sequence[Wave]) -> Tensor:
    """Makes what follows the direct sound: a dying tail, and perhaps an amplifier's repeats."""
    if recorded and random.random() < 0.4:
        wave = recorded[int(random.integers(len(recorded)))]
        tail = wave[abs(wave).argmax() + 16 :][:_ROOM_SAMPLES]
        response = torch.from_numpy(np.pad(tail, (0, _ROOM_SAMPLES - len(tail))))
    else:
        seconds = torch.arange(_ROOM_SAMPLES) / SAMPLE_RATE
        decay = 10 ** (-3 * seconds / np.exp(random.uniform(-1.3, 0.8)))
        response = _white(_ROOM_SAMPLES, random) * decay
    response *= 10 ** (decibels / 20) / response.norm()
    if random.random() < 0.25:
        delay = int(random.integers(1500, 6000))
        echoes = response[delay::delay]
        echoes += random.uniform(0.15, 0.55) ** torch.arange(1, len(echoes) + 1)
    return response


def _curve(hertz: NDArray[np.floating], decibels: float, random: np.random.Generator) -> Tensor:
    knots = [0, 150, 350, 700, 1200, 2000, 3200, 5000, 8000]
    gains = 10 ** (random.normal(0, decibels, len(knots)) / 20)
    return torch.from_numpy(np.interp(hertz, knots, gains)).float()


def _at_a_speaking_pitch(power: Tensor, random: np.random.Generator) -> Tensor:
    """Replaces the harmonics, as reciters sing far above the pitch at which most people read."""
    blur, combs = _harmonics()
    knots = random.uniform(0.1, 0.75) + random.normal(0, 0.08, len(power) // 25 + 2)
    pitch = np.interp(np.arange(len(power)) / 25, np.arange(len(knots)), knots).clip(0, 1)
    return power @ blur * combs[(pitch * (len(combs) - 1)).astype(int)] ** random.uniform(0.4, 1)


@cache
def _harmonics() -> tuple[Tensor, Tensor]:
    """Gives a matrix that smooths the harmonics away, and those of pitches from 85 to 260 Hz."""
    bins = torch.arange(BINS)
    widths = torch.from_numpy(np.interp(bins, [0, 27, 50], [6, 6, 1])).float()
    blur = (1 - (bins[:, None] - bins).abs() / widths).clamp(min=0)
    blur /= blur.sum(0)
    periods = np.unique(np.geomspace(SAMPLE_RATE / 260, SAMPLE_RATE / 85, 64).round())[::-1]
    pulses = [(torch.arange(4000) % int(period) == 0).float() for period in periods]
    combs = torch.stack([mel_power(wave - wave.mean(), BINS)[3:-3].mean(0) for wave in pulses])
    return blur, (combs / (combs @ blur)).clamp(min=0.02)


def _compressed(power: Tensor, random: np.random.Generator) -> Tensor:
    """Turns up what is faint, as an amplifier's limiter and a recorder's automatic gain do."""
    reach = int(random.integers(2, 30))
    level = F.avg_pool1d(F.pad(power.sum(1)[None], (reach - 1, 0), "replicate"), reach, 1)[0]
    return power / (level[:, None] + level.max() / 1000 + 1e-12) ** random.uniform(0.3, 0.8)


def _denoised(power: Tensor, random: np.random.Generator) -> Tensor:
    """Takes out echo and gates what is faint, as a telephone's noise suppressor and codec do."""
    echo = F.avg_pool1d(F.pad(power.T, (15, 0)), 12, 1)[:, : len(power)].T
    power = torch.maximum(power - random.uniform(0, 0.6) * echo, power / 30)
    floor = power.quantile(random.uniform(0.15, 0.6), dim=0) * random.uniform(1, 4) + 1e-12
    gated = power * (power / (power + floor)) ** random.uniform(1, 3)
    return (gated / gated.max().clamp(min=1e-12)) ** random.uniform(0.9, 1.25)


def _retimed(power: Tensor, phonemes: int, random: np.random.Generator) -> Tensor:
    """Chooses which spectra to play, in order.

    Ordinary readers differ from reciters mostly in holding no sound for long. So steady stretches
    may be shortened more than the changes between them.
    """
    change = F.avg_pool1d(change_in(power)[None], 5, 1, 2)[0].clamp(min=1e-4)
    weights = (change / change.mean()).clamp(max=1.2) ** random.choice([0, 0.7, 1.4])
    tempo = np.exp(random.uniform(np.log(0.8), np.log(1.45)))
    count = int(max(float(weights.sum() / weights.max()) / tempo, _steps_for(phonemes)))
    clock = weights.cumsum(0)
    moments = torch.linspace(float(clock[0]), float(clock[-1]), count)
    return torch.searchsorted(clock, moments).clamp(max=len(power) - 1)


def _steps_for(phonemes: int) -> float:
    return max(phonemes / _MOST_PHONEMES_PER_FRAME * STEPS, 8)
