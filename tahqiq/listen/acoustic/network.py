"""The aligner's network: a Whisper encoder under a layer of phonemes. Its weights give its shape.

Recitation is about half as fast as conversation. So the fast model hears it at double tempo, which
is near what Whisper was first trained on, and costs half as much.
"""

import functools
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from safetensors.torch import load, save
from torch import Tensor

from tahqiq.listen.compute import Compute
from tahqiq.listen.whisper.network import Encoder, Weights
from tahqiq.quran.phonemes import PHONEMES

BINS = 80
HEAD_WIDTH = 64
OUTPUTS = 1 + len(PHONEMES) + 1
"""The blank, each phoneme, and whether a voice sounds."""
POSITIONS = "encoder.embed_positions.weight"
HALVED = "encoder.halved_layers"
"""This tensor lists the layers that run at half the rate again. Weights need not have any."""
PACE = "encoder.pace"
"""This tensor says how far steady sound is shortened. Weights need not have it."""
FULL_RATE = "encoder.full_rate"
"""A large model has this tensor. It hears at Whisper's own frame rate, and not at half of it."""
MAX_FRAMES = 640

DECADES = 8
QUIETEST_PEAK = 1e-5
"""Anything fainter is not made louder, as it is only the noise of the format."""
PEAK_FEATURE = 1.3
LEVELS = 63
"""The most that `Int8Linear` takes, so that it rounds nothing a second time."""


def features(power: Tensor) -> Tensor:
    """Turns mel power into features that are the same at any loudness."""
    relative = power / power.amax((-2, -1), keepdim=True).clamp(min=QUIETEST_PEAK)
    return relative.clamp_(min=10.0**-DECADES).log10_() / 4 + PEAK_FEATURE


def outputs_of(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Gives for each 40 ms the log-probability of each token, and the logit of a voice."""
    return logits[..., :-1].float().log_softmax(-1), logits[..., -1].float()


def in_pairs(frames: Tensor) -> Tensor:
    return torch.unflatten(frames, -2, (-1, 2)).mean(-2)


def halved_in(tensors: Mapping[str, Tensor]) -> list[int]:
    return tensors[HALVED].int().tolist() if HALVED in tensors else []


def pace_in(tensors: Mapping[str, Tensor]) -> float:
    return tensors[PACE].item() if PACE in tensors else 0.0


def layers_in(tensors: Mapping[str, Tensor]) -> int:
    return sum(name.endswith(".fc1.weight") for name in tensors)


def width_of(tensors: Mapping[str, Tensor]) -> int:
    return tensors[POSITIONS].shape[1]


class PhonemeNetwork:
    def __init__(self, tensors: Mapping[str, Tensor], compute: Compute) -> None:
        shape = layers_in(tensors), width_of(tensors) // HEAD_WIDTH, halved_in(tensors)
        self.encoder, self._compute = Encoder(Weights(tensors, compute), *shape), compute
        self._is_full_rate = FULL_RATE in tensors
        weight, bias = (tensors[f"output.{part}"].to(compute.device) for part in ("weight", "bias"))
        self._output = functools.partial(F.linear, weight=weight, bias=bias)

    def __call__(self, power: Tensor) -> tuple[Tensor, Tensor]:
        """Takes mel power for each 10 ms."""
        return self.above(self.encoder.convolved(self.features(power)))

    def features(self, power: Tensor) -> Tensor:
        return self._compute.place(features(power if self._is_full_rate else in_pairs(power)))

    def above(self, convolved: Tensor) -> tuple[Tensor, Tensor]:
        states = self.encoder.above(convolved)
        states = in_pairs(states) if self._is_full_rate else states
        return outputs_of(self._output(states.float()))


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    """Makes a safetensors file in which the large matrices are int8, with a scale for each row."""
    packed = {}
    for name, tensor in tensors.items():
        if tensor.dim() == 1 or name.startswith(("output", "encoder.conv1")) or "blend" in name:
            packed[name] = tensor.detach().cpu()
        elif name == POSITIONS:
            packed[name] = tensor.cpu().half()
        else:
            peaks = tensor.detach().cpu().abs().amax(tuple(range(1, tensor.dim())), keepdim=True)
            packed[f"{name}.scale"] = scale = peaks.clamp(min=1e-12) / LEVELS
            packed[name] = (tensor.detach().cpu() / scale).round().to(torch.int8)
    return save(packed)


def unpack(data: bytes) -> dict[str, Tensor]:
    packed = load(data)
    return {
        name: tensor.float() * packed.get(f"{name}.scale", 1.0)
        for name, tensor in packed.items()
        if not name.endswith(".scale")
    }
