"""Fitting the network to clips and their phonemes, with CTC."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tahqiq.listen.acoustic.network import HALVED, PACE, POSITIONS
from tahqiq.listen.compute import Compute
from tahqiq.listen.devices import cpu_has
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.training.augment import UNCLEAR
from tahqiq.training.batches import Batch

_FIXED = POSITIONS, HALVED, PACE
_OUTPUT_RATE_FACTOR = 8
"""The output layer may start from nothing, so it learns faster than an encoder under it."""
_AVERAGED_STEPS = 150
_PULL_TO_THE_START = 1.5
"""An encoder decays towards where it began, which knows far more voices than any training set."""
_DECAY_OF_A_HEAD = 0.1

Network = Callable[[Mapping[str, Tensor], Compute], Callable[[Tensor], tuple[Tensor, Tensor]]]


class Trainer:
    """Holds the weights in training, and their running average, which is the result."""

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        network: Network,
        compute: Compute,
        alphabet: str = PHONEMES,
    ) -> None:
        self._network, self._compute, self._alphabet = network, compute, alphabet
        torch.set_flush_denormal(True)  # Sharp attention is full of them, and they are slow.
        self.tensors = {
            name: tensor.to(compute.device, copy=True).requires_grad_(name not in _FIXED)
            for name, tensor in tensors.items()
        }
        self.average = {name: tensor.detach().clone() for name, tensor in self.tensors.items()}
        self.start = {
            name: tensor.clone() for name, tensor in self.average.items() if "encoder" in name
        }
        self.steps = 0
        output = [t for name, t in self.tensors.items() if name.startswith("output")]
        body = [t for name, t in self.tensors.items() if not name.startswith("output")]
        decay = 0.0 if self.start else _DECAY_OF_A_HEAD
        groups: list[dict[str, object]] = [
            {"params": body, "weight_decay": decay},
            {"params": output},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def step(self, batch: Batch, learning_rate: float) -> float:
        """Learns from one batch, and returns its CTC loss for each phoneme."""
        device = self._compute.device
        with (
            torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)),
            _quickest_attention(device),
        ):
            tokens, voice = self._network(self.tensors, self._compute)(batch.inputs.to(device))
        wanted = [1 + self._alphabet.index(token) for said in batch.phonemes for token in said]
        spelling = F.ctc_loss(
            tokens.transpose(0, 1),
            torch.tensor(wanted, dtype=torch.long),
            torch.full((len(tokens),), tokens.shape[1]),
            torch.tensor([len(said) for said in batch.phonemes]),
            reduction="sum",
            zero_infinity=True,
        ) / max(len(wanted), 50)
        is_voiced = batch.is_voiced.to(device)
        is_sure = (is_voiced != UNCLEAR).float()
        voicing = F.binary_cross_entropy_with_logits(voice, is_voiced * is_sure, is_sure)
        self.optimizer.zero_grad()
        torch.autograd.backward(spelling + 0.5 * voicing)
        torch.nn.utils.clip_grad_norm_(self.tensors.values(), 1.0)
        body, output = self.optimizer.param_groups
        body["lr"] = learning_rate
        output["lr"] = learning_rate * (_OUTPUT_RATE_FACTOR if self.start else 1)
        self.optimizer.step()
        for name, start in self.start.items():
            self.tensors[name].detach().lerp_(start, learning_rate * _PULL_TO_THE_START)
        self.steps += 1
        for name, average in self.average.items():
            average.lerp_(self.tensors[name].detach(), 1 / min(1 + self.steps / 4, _AVERAGED_STEPS))
        return spelling.item()


def _quickest_attention(device: torch.device) -> AbstractContextManager[object]:
    """Avoids torch's fused attention on a CPU, whose gradient takes longer than all the rest."""
    if device.type != "cpu":
        return nullcontext()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # It holds for the CPU too.
    return sdpa_kernel(SDPBackend.MATH)


def _has_bf16(device: torch.device) -> bool:
    """Tells whether the hardware computes in bf16. Where that is emulated, it is the slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return cpu_has("avx512bf16")
