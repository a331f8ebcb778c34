"""A speech recogniser that trains in minutes: two convolutions over a frozen Whisper encoder."""

import random
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn

from tahqiq.audio.decode import decode
from tahqiq.core.progress import Progress
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.files import find_model
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.whisper.features import SAMPLES_PER_POSITION, log_mel
from tahqiq.listen.whisper.model import Model

_BEFORE_THE_LETTERS, _TOKENS = 0x620, 43
"""A letter's token is its place in Unicode's Arabic block, which leaves 0 for the blank."""
_LONGEST_SECONDS = 29
_WIDTH = 192
_FRAMES_PER_BATCH = 1600


class Utterance(NamedTuple):
    encoded: Tensor
    """It has a row for each 40 ms."""
    letters: list[int]


def utterances(clips: Iterable[tuple[Path, str]]) -> list[Utterance]:
    """Encodes the files that fit Whisper's window, and spells their texts without spaces."""
    return [
        Utterance(encoded, [ord(letter) - _BEFORE_THE_LETTERS for letter in text.replace(" ", "")])
        for path, text in clips
        if (encoded := _encoded(path.read_bytes())) is not None
    ]


@cache
def _whisper() -> Model:
    (compute,) = choose_computes("cpu", "auto", Progress())
    return Model(find_model("openai/whisper-tiny", None, Progress()), compute)


@cache
def _encoded(audio: bytes) -> Tensor | None:
    wave, model = decode(audio, SAMPLE_RATE).wave, _whisper()
    if len(wave) > _LONGEST_SECONDS * SAMPLE_RATE:
        return None
    positions = (len(wave) // SAMPLES_PER_POSITION // 16 + 2) * 16
    with torch.no_grad():
        waves = model.compute.stack([wave], 1, positions * SAMPLES_PER_POSITION)
        states = model.encoder(log_mel(waves, model.shape.num_mel_bins))
    return states.reshape(positions // 2, -1)


class Head(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.narrow, self.output = nn.Linear(inputs, _WIDTH), nn.Linear(_WIDTH, _TOKENS)
        self.blocks = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, 5, padding=2) for _ in range(2))

    def forward(self, encoded: Tensor) -> Tensor:
        states = self.narrow(encoded)
        for block in self.blocks:
            mixed = F.gelu(block(F.layer_norm(states, [_WIDTH]).mT)).mT
            states = states + F.dropout(mixed, 0.15, self.training)
        return self.output(F.layer_norm(states, [_WIDTH])).log_softmax(-1)


def trained(examples: Sequence[Utterance], steps: int) -> Head:
    torch.manual_seed(0)
    batches: list[list[Utterance]] = [[]]
    for example in sorted(examples, key=lambda each: len(each.encoded)):
        if (len(batches[-1]) + 1) * len(example.encoded) > _FRAMES_PER_BATCH:
            batches.append([])
        batches[-1].append(example)
    head = Head(examples[0].encoded.shape[1])
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps, pct_start=0.1)
    for batch in random.Random(0).choices(batches, k=steps):
        encoded, letters = zip(*batch, strict=True)
        loss = F.ctc_loss(
            head(nn.utils.rnn.pad_sequence(encoded, batch_first=True)).transpose(0, 1),
            torch.tensor([letter for each in letters for letter in each]),
            [*map(len, encoded)],
            [*map(len, letters)],
            zero_infinity=True,
        )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return head.eval()


@torch.no_grad()
def letter_error(head: Head, tests: Sequence[Utterance]) -> float:
    edits = 0
    for encoded, letters in tests:
        heard = head(encoded[None])[0].argmax(-1).unique_consecutive()
        edits += Levenshtein.distance(heard[heard > 0].tolist(), letters)
    return edits / sum(len(letters) for _, letters in tests)
