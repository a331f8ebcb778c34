"""Tahqiq's own acoustic models, which hear the phonemes of recitation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from safetensors import SafetensorError
from torch import Tensor

from tahqiq.core.errors import ConfigError
from tahqiq.listen.acoustic import voices
from tahqiq.listen.acoustic.large import FrozenEncoder, Head
from tahqiq.listen.acoustic.network import BINS, PhonemeNetwork, features, unpack
from tahqiq.listen.acoustic.windows import frames_in_windows, loudness
from tahqiq.listen.compute import Compute, return_freed_memory
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.frames import Floats, Frames, Tokens
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.whisper.features import mel_power
from tahqiq.quran.phonemes import phonemes_of, tokens_of
from tahqiq.quran.text import Word

RATE = 25

_HOP = SAMPLE_RATE // RATE
_BATCH_SECONDS = 120
"""More would mostly be the silence that fills up each length bucket's last batch."""
_LEAD_FRAMES = 3
"""Of silence before the sound, as in training. As much follows it."""


Heard = tuple[Tensor, ...]
"""Has for each frame the tokens' log-probabilities, a voice's logit, and a print's inputs."""


class PhonemeModel:
    """Runs a file of weights, which is the fast model or the head of the large one."""

    def __init__(
        self, weights: Path, revision: str, compute: Compute, encoder: ModelFiles | None = None
    ) -> None:
        self._path, self._compute, self._encoder = weights, compute, encoder
        under = f"+{encoder.identity}" if encoder else f"+voices@{voices.REVISION}"
        self.identity = f"tahqiq-phonemes@{revision}{under} {compute.identity}"

    @staticmethod
    def spell(word: Word) -> Tokens:
        return tokens_of(phonemes_of(word))

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        return frames_in_windows(self._hear_windows, waves, RATE)

    def _hear_windows(self, windows: list[Wave]) -> list[Frames]:
        network, compute = self._network, self._compute

        def hear(batch: list[Wave], rows: int) -> list[Frames]:
            waves = compute.stack(batch, rows, self._bucket(batch[0]) * _HOP, _LEAD_FRAMES * _HOP)
            tokens, voice, *rest = network(mel_power(waves, BINS))
            levels = [loudness(wave, RATE) for wave in batch]  # A GPU is still at work meanwhile.
            heard = (tokens, voice.sigmoid(), *rest)
            columns = (column[:, _LEAD_FRAMES:].cpu().numpy() for column in heard)
            return [
                _frames(level, *(column[: len(level)] for column in row))
                for level, *row in zip(levels, *columns, strict=False)
            ]

        # On a CPU one window already fills the core, and stays in its caches.
        total = 0 if compute.is_exact else _BATCH_SECONDS * RATE
        heard = compute.run(hear, windows, self._bucket, total)
        if self._encoder:
            return_freed_memory()
        return heard

    def _bucket(self, wave: Wave) -> int:
        seconds = self._compute.padded_seconds(len(wave) / SAMPLE_RATE + 2 * _LEAD_FRAMES / RATE)
        return -(-round(seconds * RATE) // 8) * 8

    @cached_property
    def _network(self) -> Callable[[Tensor], Heard]:
        compute = self._compute
        try:
            tensors = unpack(self._path.read_bytes())
            if self._encoder:
                encoder = FrozenEncoder(self._encoder, tensors, compute)
                head = Head(tensors, compute)
                return lambda power: head(encoder(power))
            return partial(_fast, PhonemeNetwork(tensors, compute), compute)
        except (OSError, KeyError, SafetensorError) as error:
            raise ConfigError(
                f"listen.aligner: {self._path} cannot be loaded ({error!r}). "
                "Name a file that `tahqiq train` wrote."
            ) from error


def _fast(network: PhonemeNetwork, compute: Compute, power: Tensor) -> Heard:
    heard = compute.place(features(power))
    convolved = network.encoder.convolved(heard)
    return *network.above(convolved), voices.inputs_of(heard, convolved)


def _frames(level: Floats, tokens: Floats, voice: Floats, inputs: Floats | None = None) -> Frames:
    frames = Frames.of(tokens, voice, level, RATE)
    if inputs is None:
        return frames
    return replace(frames, prints=voices.prints(inputs, frames.is_voiced & voices.is_loud(level)))
