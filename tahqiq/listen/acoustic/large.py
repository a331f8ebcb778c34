"""The large network: a small head on two frozen encoders, whisper-small's and a fast model's.

One knows voices of every kind, and the other knows recitation and its rooms. A file of weights
holds the head and its own fast encoder, which has no pace, so a new fast model spoils no head.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor

from tahqiq.listen.acoustic.network import (
    OUTPUTS,
    WIDTH,
    encoder_of,
    features,
    in_pairs,
    outputs_of,
    under_the_peak,
)
from tahqiq.listen.compute import Compute
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.whisper.model import read_shape
from tahqiq.listen.whisper.network import Encoder, StoredTensors, Weights

ENCODER = "openai/whisper-small"

_TWELFTHS_READ = 7, 9, 12
"""The head reads the layers that are so far up. Lower ones keep to the sound more closely."""
_WIDTH, _BLOCKS, _KERNEL = 256, 3, 5


def is_head(weights: Path) -> bool:
    with suppress(OSError, SafetensorError), safe_open(weights, "pt") as stored:
        return "head.input.weight" in stored.keys()  # noqa: SIM118  It is no dict.
    return False


class FrozenEncoder:
    def __init__(self, files: ModelFiles, fast: Mapping[str, Tensor], compute: Compute) -> None:
        shape = read_shape(files)
        with compute.loading(files, "a Whisper"):
            weights = Weights(StoredTensors(files.weights), compute)
            self._encoder = Encoder(weights, shape.encoder_layers, shape.encoder_attention_heads)
        self._fast, self._compute = encoder_of(fast, compute), compute
        self._read = [-(-share * shape.encoder_layers // 12) for share in _TWELFTHS_READ]

    def __call__(self, power: Tensor) -> Tensor:
        """Turns mel power for each 10 ms into what the head reads for each 40 ms."""
        convolved = self._encoder.convolved(self._compute.place(under_the_peak(power)))
        read = {
            number: in_pairs(F.layer_norm(states, states.shape[-1:]))
            for number, states in enumerate(self._encoder.layers(convolved), 1)
            if number in self._read
        }
        fast = self._fast(self._compute.place(features(power)))
        return torch.cat([*map(read.__getitem__, self._read), F.layer_norm(fast, (WIDTH,))], -1)


class Head:
    """Is a linear layer and a few convolutions, which together see half a second."""

    def __init__(self, tensors: Mapping[str, Tensor], compute: Compute) -> None:
        self._tensors = {name: own.to(compute.device) for name, own in head_in(tensors).items()}

    def __call__(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        states = self._linear("head.input", encoded.float())
        for block in range(_BLOCKS):
            padded = F.pad(F.layer_norm(states, (_WIDTH,)), (0, 0, _KERNEL // 2, _KERNEL // 2))
            around = padded.unfold(1, _KERNEL, 1).transpose(2, 3).flatten(2)
            states = states + F.gelu(self._linear(f"head.blocks.{block}", around))
        return outputs_of(self._linear("output", F.layer_norm(states, (_WIDTH,))))

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"])


def head_in(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if not name.startswith("encoder")}


def new_weights(files: ModelFiles, fast: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Gives a fast encoder a seeded head that has learnt nothing."""
    width = len(_TWELFTHS_READ) * read_shape(files).d_model + WIDTH
    random = torch.Generator().manual_seed(0)
    blocks = {f"head.blocks.{block}": (_WIDTH, _KERNEL * _WIDTH) for block in range(_BLOCKS)}
    shapes = {"head.input": (_WIDTH, width), **blocks, "output": (OUTPUTS, _WIDTH)}
    tensors = dict(fast)
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = torch.randn(shape, generator=random) / (2 * shape[1] ** 0.5)
        tensors[f"{name}.bias"] = torch.zeros(shape[0])
    return tensors
