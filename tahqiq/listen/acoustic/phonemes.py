"""Tahqiq's own acoustic models, which hear the phonemes of recitation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor

from tahqiq.core.collector import return_freed_memory
from tahqiq.core.errors import ConfigError
from tahqiq.listen.acoustic import network, voices
from tahqiq.listen.acoustic.pace import STEPS, paced
from tahqiq.listen.acoustic.windows import LEAD_FRAMES, frames_in_windows, loudness
from tahqiq.listen.compute import Compute
from tahqiq.listen.devices import CPU
from tahqiq.listen.frames import Floats, Frames, Tokens
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.whisper.features import mel_power
from tahqiq.listen.whisper.network import PROJECTION
from tahqiq.quran.phonemes import phonemes_of, tokens_of
from tahqiq.quran.text import Word

RATE = 25

_HOP = SAMPLE_RATE // RATE
_BATCH_SECONDS = 120
"""More would mostly be the silence that fills up each length bucket's last batch."""


Heard = tuple[Tensor, ...]
"""Has for each frame the tokens' log-probabilities, a voice's logit, and a print's inputs."""


class _Network(NamedTuple):
    hear: Callable[[Tensor], Heard]
    pace: float


class _Spectrum(NamedTuple):
    """Is a window as the network is given it."""

    power: Tensor
    heard_in: NDArray[np.intp]
    """For each frame of the window, it names the network's frame that stands for it."""
    level: Floats


class PhonemeModel:
    """Runs a file of weights, which is a fast model or a large one."""

    def __init__(self, weights: Path, revision: str, compute: Compute) -> None:
        self._path, self._compute = weights, compute
        self.identity = f"tahqiq-phonemes@{revision}+voices@{voices.REVISION} {compute.identity}"

    @staticmethod
    def spell(word: Word) -> Tokens:
        return tokens_of(phonemes_of(word))

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        return frames_in_windows(self._hear_windows, waves, RATE)

    def _hear_windows(self, windows: list[Wave]) -> list[Frames]:
        loaded, run, total = self._network, self._compute.run, _BATCH_SECONDS * RATE
        spectra, hear = partial(self._spectra, loaded.pace), partial(self._hear, loaded)
        if self._compute.device == CPU:
            # One window already fills a core, and a graph must be given no other with it.
            return run(lambda one, rows: hear(spectra(one, rows), rows), windows, self._bucket_of)
        # A batch must be of one length, which shows only once the steady sound is shortened.
        shortened = run(spectra, windows, self._bucket_of, total)
        return run(hear, shortened, lambda own: len(own.power) // STEPS, total)

    def _spectra(self, pace: float, batch: list[Wave], rows: int) -> list[_Spectrum]:
        samples, spectra = self._bucket_of(batch[0]) * _HOP, []
        waves = self._compute.stack(batch, rows, samples, LEAD_FRAMES * _HOP)
        for wave, whole in zip(batch, mel_power(waves, network.BINS).cpu(), strict=False):
            (power, heard_in), level = paced(whole, pace), loudness(wave, RATE)
            if len(power) < len(whole):
                frames = self._bucket(-(-len(power) // STEPS) / RATE)
                power = F.pad(power, (0, 0, 0, frames * STEPS - len(power)))
            spectra.append(_Spectrum(power, heard_in[LEAD_FRAMES:][: len(level)], level))
        return spectra

    def _hear(self, loaded: _Network, batch: list[_Spectrum], rows: int) -> list[Frames]:
        power = torch.stack([own.power for own in batch]).to(self._compute.device)
        tokens, voice, *rest = loaded.hear(F.pad(power, (0, 0, 0, 0, 0, rows - len(batch))))
        columns = (column.cpu().numpy() for column in (tokens, voice.sigmoid(), *rest))
        return [_frames(*row) for row in zip(batch, *columns, strict=False)]

    def _bucket_of(self, wave: Wave) -> int:
        return self._bucket(len(wave) / SAMPLE_RATE + 2 * LEAD_FRAMES / RATE)

    def _bucket(self, seconds: float) -> int:
        return -(-round(self._compute.padded_seconds(seconds) * RATE) // 8) * 8

    @cached_property
    def _network(self) -> _Network:
        try:
            tensors = network.unpack(self._path.read_bytes())
            return _Network(_hearing(tensors, self._compute), network.pace_in(tensors))
        except (OSError, KeyError, SafetensorError) as error:
            raise ConfigError(
                f"listen.aligner: {self._path} cannot be loaded ({error!r}). "
                "Name a file that `tahqiq train` wrote."
            ) from error


def _hearing(tensors: Mapping[str, Tensor], compute: Compute) -> Callable[[Tensor], Heard]:
    # A graph rounds all frames to one scale, which the outliers in Whisper's own width would spoil.
    if compute.precision == "int8" and PROJECTION in tensors:
        from tahqiq.listen.acoustic.graph import NetworkGraph
        from tahqiq.listen.sessions import open_session

        return partial(_in_a_graph, open_session(NetworkGraph(tensors, is_int8=True).whole()))
    layers = network.PhonemeNetwork(tensors, compute)
    return partial(_without_prints if network.FULL_RATE in tensors else _in_torch, layers)


def _in_a_graph(session: Any, power: Tensor) -> Heard:
    heard = network.features(network.in_pairs(power))
    logits, convolved = map(torch.from_numpy, session.run(None, {"features": heard.numpy()}))
    return *network.outputs_of(logits), voices.inputs_of(heard, convolved)


def _in_torch(layers: network.PhonemeNetwork, power: Tensor) -> Heard:
    convolved = layers.encoder.convolved(heard := layers.features(power))
    return *layers.above(convolved), voices.inputs_of(heard, convolved)


def _without_prints(layers: network.PhonemeNetwork, power: Tensor) -> Heard:
    """Runs a large model, whose states are large enough to leave holes in the heap."""
    return_freed_memory()
    return layers(power)


def _frames(own: _Spectrum, tokens: Floats, voice: Floats, inputs: Floats | None = None) -> Frames:
    frames = Frames.of(tokens[own.heard_in], voice[own.heard_in], own.level, RATE)
    if inputs is None:
        return frames
    is_voice = frames.is_voiced & voices.is_loud(own.level)
    return replace(frames, prints=voices.prints(inputs, own.heard_in, is_voice))
