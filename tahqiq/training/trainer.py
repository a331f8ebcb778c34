"""Fitting the network to clips and their phonemes, with CTC."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tahqiq.core.errors import BadInputError
from tahqiq.listen.acoustic.network import MAX_FRAMES, POSITIONS, PhonemeNetwork
from tahqiq.listen.compute import Compute
from tahqiq.listen.devices import cpu_has
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.training.augment import UNSURE, Augmented, augment

FRAMES_PER_BATCH = 1100
_CLIPS_SORTED_TOGETHER = 96
_SHARE_OF_NOISE = 0.015
_OUTPUT_RATE_FACTOR = 8
"""The output layer may start from nothing, so it learns faster than the encoder."""
_AVERAGED_STEPS = 150
_PULL_TO_THE_START = 1.5
"""Weights decay towards where they began, which knows far more voices than any training set."""


@dataclass(frozen=True, slots=True)
class Example:
    read: Callable[[], Wave]
    phonemes: str
    voice: str


@dataclass(frozen=True, slots=True)
class Batch:
    features: Tensor
    is_voiced: Tensor
    phonemes: list[str]


def batches(examples: Sequence[Example], seed: int) -> Iterator[Batch]:
    """Draws augmented clips of like lengths, without end.

    A voice is drawn by the fourth root of its number of clips, as more voices teach more than
    more hours do.
    """
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    voices: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        voices[example.voice].append(example)
    by_voice = list(voices.values())
    weights = np.array([len(own) ** 0.25 for own in by_voice])
    while True:
        drawn = []
        for voice in random.choice(len(by_voice), _CLIPS_SORTED_TOGETHER, p=weights / sum(weights)):
            wave, said = _utterance(by_voice[voice], random)
            clip = augment(wave, len(said), random)
            if clip.frames < MAX_FRAMES - 32:
                drawn.append((clip, said))
        groups: list[list[tuple[Augmented, str]]] = [[]]
        for clip, said in sorted(drawn, key=lambda pair: -pair[0].frames):
            if groups[-1] and len(groups[-1]) * groups[-1][0][0].frames > FRAMES_PER_BATCH:
                groups.append([])
            groups[-1].append((clip, said))
        if not drawn:
            raise BadInputError("The clips are too long to train on. Cut them under 22 s.")
        yield from (_batch(groups[index], random) for index in random.permutation(len(groups)))


def _utterance(examples: Sequence[Example], random: np.random.Generator) -> tuple[Wave, str]:
    """Draws a clip, or two short ones in a row, which teaches pauses and to expect no sequel."""
    first, second = (examples[index] for index in random.integers(len(examples), size=2))
    wave = first.read()
    if random.random() < _SHARE_OF_NOISE:
        return wave, ""
    if len(wave) < 6 * SAMPLE_RATE and len(second.phonemes) < 40 and random.random() < 0.6:
        return np.concatenate([wave, second.read()]), first.phonemes + second.phonemes
    return wave, first.phonemes


def _batch(group: list[tuple[Augmented, str]], random: np.random.Generator) -> Batch:
    # Few distinct shapes let the kernels that were compiled for one batch serve later ones.
    frames = -(-group[0][0].frames // 16) * 16
    features, is_voiced = zip(*(clip.padded(frames, random) for clip, _ in group), strict=True)
    return Batch(torch.stack(features), torch.stack(is_voiced), [said for _, said in group])


class Trainer:
    """Holds the weights in training, and their running average, which is the result."""

    def __init__(self, tensors: Mapping[str, Tensor], compute: Compute) -> None:
        self._compute = compute
        torch.set_flush_denormal(True)  # Sharp attention is full of them, and they are slow.
        self.tensors = {
            name: tensor.to(compute.device, copy=True).requires_grad_(name != POSITIONS)
            for name, tensor in tensors.items()
        }
        self.average = {name: tensor.detach().clone() for name, tensor in self.tensors.items()}
        self.start = {
            name: tensor.clone() for name, tensor in self.average.items() if "encoder" in name
        }
        self.steps = 0
        output = [t for name, t in self.tensors.items() if name.startswith("output")]
        encoder = [t for name, t in self.tensors.items() if name.startswith("encoder")]
        groups = [{"params": encoder}, {"params": output}]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def step(self, batch: Batch, learning_rate: float) -> float:
        """Learns from one batch, and returns its CTC loss for each phoneme."""
        device = self._compute.device
        with (
            torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)),
            _quickest_attention(device),
        ):
            tokens, voice = PhonemeNetwork(self.tensors, self._compute)(batch.features.to(device))
        wanted = [1 + PHONEMES.index(phoneme) for said in batch.phonemes for phoneme in said]
        spelling = F.ctc_loss(
            tokens.transpose(0, 1),
            torch.tensor(wanted, dtype=torch.long),
            torch.full((len(tokens),), tokens.shape[1]),
            torch.tensor([len(said) for said in batch.phonemes]),
            reduction="sum",
            zero_infinity=True,
        ) / max(len(wanted), 50)
        is_voiced = batch.is_voiced.to(device)
        is_sure = (is_voiced != UNSURE).float()
        voicing = F.binary_cross_entropy_with_logits(voice, is_voiced * is_sure, is_sure)
        self.optimizer.zero_grad()
        torch.autograd.backward(spelling + 0.5 * voicing)
        torch.nn.utils.clip_grad_norm_(self.tensors.values(), 1.0)
        for group, factor in zip(
            self.optimizer.param_groups, (1, _OUTPUT_RATE_FACTOR), strict=True
        ):
            group["lr"] = learning_rate * factor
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
