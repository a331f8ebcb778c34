"""Makes a batch of studio clips sound like other voices, rooms and telephones, on any device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tahqiq.listen.acoustic.network import BINS, DECADES, MAX_FRAMES
from tahqiq.listen.acoustic.pace import STEPS, change_in, clock_of
from tahqiq.listen.acoustic.windows import LEAD_FRAMES
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.whisper.features import HOP, mel_filters, mel_power
from tahqiq.training.chance import Chance
from tahqiq.training.channel import Channel

UNCLEAR = -1.0
"""The voice target of a frame that is neither clearly loud nor clearly quiet."""

_MOST_TOKENS_PER_FRAME = 0.62
_SHARE_UNTOUCHED, _SHARE_IN_A_HALL, _SHARE_GATED = 0.2, 0.35, 0.5
_SHARE_AFTER_SILENCE = 0.75
"""Without noisy rows that start so, a model takes any sound after silence for a voice."""
_AROUND_THE_PACE = 0.75, 1.15
_DIGITAL_SILENCE = -80


@dataclass(frozen=True, slots=True)
class Augmented:
    power: Tensor
    """Mel power for each 10 ms, as [rows, steps, bins]."""
    is_voiced: Tensor
    """For each 10 ms, 1, 0 or `UNCLEAR`, as the clip showed before any noise was added."""
    lengths: Tensor
    """This column counts each row's steps. After them it is silent."""

    def replayed(self, clock: Tensor, lengths: Tensor) -> "Augmented":
        """Gives each row a new length, and each step as much of it as `clock` advances there."""
        lengths = lengths.ceil().clamp(max=(MAX_FRAMES - 16) * STEPS).long()
        # Few distinct shapes let the kernels that were chosen for one batch serve later ones.
        steps = torch.arange(-(-int(lengths.max()) // 64) * 64, device=clock.device)
        moments = (steps + 0.5) / lengths * self.at_the_end(clock)
        chosen = torch.searchsorted(clock, moments).clamp(max=clock.shape[1] - 1)
        is_inside = steps < lengths
        power = self.power.gather(1, chosen[..., None].expand(-1, -1, BINS)) * is_inside[..., None]
        return Augmented(power, self.is_voiced.gather(1, chosen) * is_inside, lengths)

    def after_silence(self, steps: int) -> "Augmented":
        power, is_voiced = F.pad(self.power, (0, 0, steps, 0)), F.pad(self.is_voiced, (steps, 0))
        return Augmented(power, is_voiced, self.lengths + steps)

    def at_the_end(self, clock: Tensor) -> Tensor:
        return clock.gather(1, self.lengths - 1)

    def paced(self, pace: Tensor, fewest: Tensor) -> "Augmented":
        """Shortens what is steady, as the fast model does, but to no fewer steps than `fewest`."""
        clock = clock_of(self.power, pace)
        return self.replayed(clock, self.at_the_end(clock).maximum(fewest))


def augment(
    waves: Tensor,
    samples: Sequence[int],
    tokens: Sequence[int],
    pace: float,
    channel: Channel,
    chance: Chance,
) -> Augmented:
    """Changes each row's channel, voice and tempo. It has so many `samples`, and so many tokens."""
    rows, lengths = len(waves), chance.placed(samples)[:, None]
    clean = waves / (waves.square().sum(1, keepdim=True) / lengths).sqrt().clamp(min=1e-5)
    is_touched = (chance.random.random(rows) > _SHARE_UNTOUCHED) | np.equal(tokens, 0)
    is_in_a_hall = chance.random.random(rows) < _SHARE_IN_A_HALL
    is_sent = chance.happens(is_touched * np.where(is_in_a_hall, 1, 0.85), rows)
    power = mel_power(channel(clean, is_in_a_hall, chance).where(is_sent, clean), BINS)
    # A hall leaves too little of the speech for what a telephone does to come on top.
    is_near = is_touched & ~is_in_a_hall
    chance.change_some(power, 0.35 * is_touched, _with_other_formants)
    chance.change_some(power, 0.35 * is_near, _at_a_speaking_pitch)
    is_gated = is_near & (chance.random.random(rows) < _SHARE_GATED)
    chance.change_some(power, is_gated, _gated)
    chance.change_some(power, 0.4 * (is_near & ~is_gated), _denoised)
    chance.change_some(power, 0.2 * is_touched, _compressed)
    chance.change_some(power, 0.5 * is_touched, _with_hidden_bands)
    heard = Augmented(power, _voice_targets(clean)[:, : power.shape[1]], lengths // HOP)
    if chance.random.random() < _SHARE_AFTER_SILENCE:
        heard = heard.after_silence(LEAD_FRAMES * STEPS)
    fewest = chance.placed(np.maximum(np.divide(tokens, _MOST_TOKENS_PER_FRAME), 2) * STEPS)
    heard = _retimed(heard, chance.placed(is_touched)[:, None], fewest[:, None], chance)
    paces = pace * chance.uniform(*_AROUND_THE_PACE, rows, 1)
    return heard.paced(paces, fewest[:, None]) if pace else heard


def _voice_targets(waves: Tensor) -> Tensor:
    level = 10 * F.avg_pool1d(waves.square(), 4 * HOP, HOP, 2 * HOP).clamp(min=1e-9).log10()
    is_silent = level < _DIGITAL_SILENCE
    sounding = level.masked_fill(is_silent, torch.nan)
    loud, floor = (sounding.nanquantile(share, 1, keepdim=True) for share in (0.87, 0.02))
    is_quiet = is_silent | (level < loud - 32) | ((level < floor + 4) & (level < loud - 17))
    # Where a recording has an echo of its own, even its pauses are fairly loud.
    is_loud = level > torch.maximum(loud - 14, (loud + floor) / 2 + 2)
    return torch.where(is_loud, 1.0, torch.where(is_quiet, 0.0, UNCLEAR))


def _wandering(rows: int, knots: int, size: int, chance: Chance) -> Tensor:
    """Joins so many normal draws by straight lines, for each row."""
    return F.interpolate(chance.normal(rows, 1, knots), size, None, "linear", True)[:, 0]


def _with_other_formants(power: Tensor, chance: Chance) -> Tensor:
    """Moves each part of the spectrum up or down a little, as another throat would."""
    bins = torch.arange(BINS, device=power.device)
    shifts = 1.5 * _wandering(len(power), 6, BINS, chance) * (bins / 16).clamp(max=1)
    taken = (bins + shifts).clamp(0, BINS - 1)
    return power @ (1 - (bins[:, None] - taken[:, None]).abs()).clamp(min=0)


def _at_a_speaking_pitch(power: Tensor, chance: Chance) -> Tensor:
    """Replaces the harmonics, as reciters sing far above the pitch at which most people read."""
    (rows, steps, _), (blur, combs) = power.shape, _harmonics(power.device)
    wandering = _wandering(rows, steps // 25 + 2, steps, chance)
    pitch = (chance.uniform(0.1, 0.9, rows, 1) + 0.08 * wandering).clamp(0, 1)
    harmonics = combs[(pitch * (len(combs) - 1)).long()]
    return power @ blur * harmonics ** chance.uniform(0.4, 1, rows, 1, 1)


@cache
def _harmonics(device: torch.device) -> tuple[Tensor, Tensor]:
    """Gives a matrix that smooths the harmonics away, and those of pitches from 85 to 260 Hz."""
    bins = torch.arange(BINS)
    widths = torch.from_numpy(np.interp(bins, [0, 27, 50], [6, 6, 1])).float()
    blur = (1 - (bins[:, None] - bins).abs() / widths).clamp(min=0)
    blur /= blur.sum(0)
    periods = np.unique(np.geomspace(SAMPLE_RATE / 260, SAMPLE_RATE / 85, 64).round())[::-1]
    pulses = [(torch.arange(4000) % int(period) == 0).float() for period in periods]
    combs = torch.stack([mel_power(wave - wave.mean(), BINS)[3:-3].mean(0) for wave in pulses])
    return blur.to(device), (combs / (combs @ blur)).clamp(min=0.02).to(device)


def _denoised(power: Tensor, chance: Chance) -> Tensor:
    """Takes out echo and gates what is faint, as a telephone's noise suppressor and codec do."""
    rows, steps, _ = power.shape
    echo = F.avg_pool1d(F.pad(power.mT, (15, 0)), 12, 1)[..., :steps].mT
    power = torch.maximum(power - chance.uniform(0, 0.6, rows, 1, 1) * echo, power / 30)
    floor = power[:, ::4].quantile(chance.random.uniform(0.25, 0.65), 1, keepdim=True)
    floor = floor * chance.uniform(1, 4, rows, 1, 1) + 1e-12
    gated = power * (power / (power + floor)) ** chance.uniform(1, 3, rows, 1, 1)
    return (gated / _peaks(gated)) ** chance.uniform(0.9, 1.25, rows, 1, 1)


def _gated(power: Tensor, chance: Chance) -> Tensor:
    """Keeps only what stands out from the seconds around it, as spectral gating of noise does."""
    rows, amplitudes = len(power), power.sqrt().mT
    usual = F.avg_pool1d(amplitudes, 301, 1, 150, count_include_pad=False).clamp(min=1e-9)
    gates = torch.sigmoid(10 * (amplitudes / usual - chance.uniform(1, 2.5, rows, 1, 1)))
    gates = F.avg_pool1d(F.avg_pool1d(gates, 5, 1, 2), 5, 1, 2).mT
    return power * (gates @ _within_500_hertz(power.device)).square()


@cache
def _within_500_hertz(device: torch.device) -> Tensor:
    """Gives a matrix that blurs each band with those that are so near."""
    filters = mel_filters(BINS, device)
    centres = filters.argmax(0) * (SAMPLE_RATE / 2 / (len(filters) - 1))
    return F.normalize((1 - (centres[:, None] - centres).abs() / 500).clamp(min=0), p=1, dim=0)


def _compressed(power: Tensor, chance: Chance) -> Tensor:
    """Turns up what is faint, as an amplifier's limiter and a recorder's automatic gain do."""
    reach = int(chance.random.integers(2, 30))
    level = F.avg_pool1d(F.pad(power.sum(2)[:, None], (reach - 1, 0), "replicate"), reach, 1).mT
    return power / (level + _peaks(level) / 1000) ** chance.uniform(0.3, 0.8, len(power), 1, 1)


def _with_hidden_bands(power: Tensor, chance: Chance) -> Tensor:
    """Gives two bands of each row one even level, as in SpecAugment."""
    rows, bins = len(power), torch.arange(BINS, device=power.device)
    distances = (bins - chance.uniform(0, BINS, rows, 2, 1)).abs()
    is_hidden = (distances < chance.uniform(0, 5, rows, 2, 1)).any(1, keepdim=True)
    even = _peaks(power) * 10 ** -chance.uniform(3, DECADES, rows, 1, 1)
    return even.where(is_hidden, power)


def _peaks(batch: Tensor) -> Tensor:
    return batch.amax((1, 2), keepdim=True).clamp(min=1e-12)


def _retimed(heard: Augmented, is_touched: Tensor, fewest: Tensor, chance: Chance) -> Augmented:
    """Changes the tempo.

    Ordinary readers differ from reciters mostly in holding no sound for long. So steady stretches
    may be shortened more than the changes between them.
    """
    rows = len(is_touched)
    change = F.avg_pool1d(change_in(heard.power), 5, 1, 2).clamp(min=1e-4)
    usual = heard.at_the_end(change.cumsum(1)) / heard.lengths
    stress = chance.placed(chance.random.choice([0, 0.7, 1.4], (rows, 1))) * is_touched
    clock = ((change / usual / 1.2).clamp(max=1) ** stress).cumsum(1)
    tempo = (chance.uniform(np.log(0.8), np.log(1.45), rows, 1) * is_touched).exp()
    return heard.replayed(clock, (heard.at_the_end(clock) / tempo).maximum(fewest))
