"""Fits the network to clips and their phonemes with CTC, and perhaps to a teacher's frames."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic.network import (
    FULL_RATE,
    HALVED,
    PACE,
    POSITIONS,
    PhonemeNetwork,
    pace_in,
)
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.devices import cpu_has
from tahqiq.listen.whisper.network import PROJECTION
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.training import weights
from tahqiq.training.augment import UNCLEAR
from tahqiq.training.batches import Batch, Draw, Example
from tahqiq.training.channel import Surroundings

_SHAPE = POSITIONS, HALVED, PACE, FULL_RATE
_OUTPUT_RATE_FACTOR = 8
"""The output layer may start from nothing, so it learns faster than an encoder under it."""
_WARM_UP_SHARE, _AVERAGED_STEPS = 0.06, 150
_PULL_TO_THE_START = 1.5
"""An encoder decays towards where it began, which knows far more voices than any training set."""
_DECAY_OF_A_PUPIL = 0.1
"""A pupil decays towards zero instead, as its teacher knows those voices."""
_TEMPERATURE, _WEIGHT_OF_A_TEACHER = 2, 4
"""Softened so much, a teacher's probabilities also show which phonemes it takes to be alike."""


@dataclass(frozen=True, kw_only=True)
class Course:
    """Says what is learnt, from what, and for how long."""

    tensors: Mapping[str, Tensor]
    examples: Sequence[Example]
    surroundings: Surroundings = field(default_factory=Surroundings)
    teacher: Mapping[str, Tensor] | None = None
    alphabet: str = PHONEMES
    """The network has an output for each of these characters, after the blank."""
    steps: int
    seed: int
    learning_rate: float
    device: str


class Trainer:
    """Holds the weights in training, and their running average, which is the result."""

    def __init__(self, course: Course, progress: Progress) -> None:
        self._course, self.steps = course, 0
        self._compute = choose_computes(course.device, "fp32", progress)[0]
        self._teacher, device = None, self._compute.device
        if course.teacher:
            quickest = choose_computes(str(device), "auto", progress)[0]
            self._teacher = PhonemeNetwork(course.teacher, quickest)
        self._numbers = {token: number for number, token in enumerate(course.alphabet, 1)}
        torch.set_flush_denormal(True)  # Sharp attention is full of them, and they are slow.
        # The optimizer knows its tensors by their order, and a file gives them in none.
        self.tensors = {name: t.to(device, copy=True) for name, t in sorted(course.tensors.items())}
        self.average = {name: tensor.clone() for name, tensor in self.tensors.items()}
        # Voice prints are made of the convolutions, which a narrow model has kept for them.
        fixed = (*_SHAPE, "encoder.conv") if PROJECTION in self.tensors else _SHAPE
        self._trained = [name for name in self.tensors if not name.startswith(fixed)]
        output = [self.tensors[name] for name in self._trained if name.startswith("output")]
        body = [self.tensors[name] for name in self._trained if not name.startswith("output")]
        self._starts = [] if course.teacher else [tensor.clone() for tensor in body]
        groups: list[dict[str, object]] = [
            {"params": body, "weight_decay": _DECAY_OF_A_PUPIL if course.teacher else 0.0},
            {"params": output, "weight_decay": 0.0},
        ]
        for tensor in *body, *output:
            tensor.requires_grad_()
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def losses(self) -> Iterator[Tensor]:
        """Takes the steps that are left, and yields the CTC loss for each phoneme of each."""
        course, warm_up = self._course, _WARM_UP_SHARE * self._course.steps
        # A large model hears recordings as they are, and also at the pace of its pupils.
        paces = (0, weights.PACE) if FULL_RATE in self.tensors else (pace_in(course.tensors),)
        draw = Draw(course.examples, course.surroundings, self._compute.device, paces)
        for batch in islice(draw.batches(course.seed, self.steps), course.steps - self.steps):
            share = min((self.steps + 1) / warm_up, 1) * (1 - self.steps / course.steps)
            yield self._step(batch, course.learning_rate * share)

    def _step(self, batch: Batch, learning_rate: float) -> Tensor:
        trained = [self.tensors[name] for name in self._trained]
        spelling, rest = self._losses_of(batch)
        self.optimizer.zero_grad()
        torch.autograd.backward(spelling + rest)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        body, output = self.optimizer.param_groups
        body["lr"] = learning_rate
        output["lr"] = learning_rate * (_OUTPUT_RATE_FACTOR if self._starts else 1)
        self.optimizer.step()
        self.steps += 1
        with torch.no_grad():
            if self._starts:
                pull = learning_rate * _PULL_TO_THE_START
                torch._foreach_lerp_(body["params"], self._starts, pull)
            share = 1 / min(1 + self.steps / 4, _AVERAGED_STEPS)
            torch._foreach_lerp_([self.average[name] for name in self._trained], trained, share)
        return spelling.detach()

    def _losses_of(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Gives the CTC loss, and that for the presence of a voice and for the teacher."""
        device, teacher = self._compute.device, self._teacher
        power, is_voiced = batch.power, batch.is_voiced
        with (
            torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)),
            _quickest_attention(device),
        ):
            tokens, voice = PhonemeNetwork(self.tensors, self._compute)(power)
        wanted = [*map(self._numbers.__getitem__, "".join(batch.phonemes))]
        count, is_sure = max(len(wanted), 50), (is_voiced != UNCLEAR).float()
        rest = F.binary_cross_entropy_with_logits(voice, is_voiced * is_sure, is_sure) / 2
        if teacher:
            own, taught = ((t / _TEMPERATURE).log_softmax(-1) for t in (tokens, teacher(power)[0]))
            apart = F.kl_div(own, taught, reduction="sum", log_target=True)
            rest = rest + apart * (_WEIGHT_OF_A_TEACHER / count)
        spelling = F.ctc_loss(
            tokens.transpose(0, 1),
            torch.tensor(wanted, dtype=torch.long),
            torch.full((len(tokens),), tokens.shape[1]),
            torch.tensor([len(said) for said in batch.phonemes]),
            reduction="sum",
            zero_infinity=True,
        )
        return spelling / count, rest


def _quickest_attention(device: torch.device) -> AbstractContextManager[object]:
    """Avoids torch's fused attention on a CPU, whose gradient takes longer than all the rest."""
    if device.type != "cpu":
        return nullcontext()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)  # It holds for the CPU too.
    return sdpa_kernel(SDPBackend.MATH)


@cache
def _has_bf16(device: torch.device) -> bool:
    """Tells whether the hardware computes in bf16. Where that is emulated, it is the slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return cpu_has("avx512bf16")
