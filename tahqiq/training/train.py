"""Trains the aligner from start to finish, and measures how well it hears."""

import io
import os
import pickle
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from tahqiq.config.listen import ListenConfig
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network
from tahqiq.listen.load import ALIGNER_WEIGHTS, open_aligner
from tahqiq.quran.phonemes import sounds_of
from tahqiq.store import Store, resolve
from tahqiq.training.batches import Example
from tahqiq.training.channel import Surroundings
from tahqiq.training.trainer import Course, Trainer
from tahqiq.training.weights import weights_from, weights_in

SECONDS_PER_CHECKPOINT = 60

_CLIPS_HEARD_AT_ONCE = 32
_QUIET = Progress()


def train(
    examples: Sequence[Example],
    to: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] = ALIGNER_WEIGHTS,
    teacher: str | os.PathLike[str] | None = None,
    steps: int = 1000,
    seed: int = 0,
    learning_rate: float | None = None,
    surroundings: Surroundings | None = None,
    device: str = "auto",
    progress: Progress = _QUIET,
) -> list[float]:
    """Writes a file for `listen.aligner`, and returns the loss of each step.

    `start` is such a file, or a Whisper to start afresh from: tiny for a fast model, or base for a
    large one. `teacher` is the file of a large model, whose frames are then learnt too. A run that
    was killed goes on from its checkpoint, which lies beside `to`, and gives the same weights.
    """
    if not examples:
        raise BadInputError("There is no clip to train on. Give a dataset with rows in train.")
    store, target, start = Store(), resolve(to), os.fspath(start)
    course = Course(
        tensors=weights_from(start, progress),
        examples=examples,
        surroundings=surroundings or Surroundings(),
        teacher=weights_in(Path(teacher), "--teacher") if teacher else None,
        steps=steps,
        seed=seed,
        learning_rate=learning_rate or (1e-4 if Path(start).is_file() else 3e-4),
        device=device,
    )
    said = [(example.phonemes, example.voice) for example in examples]
    signature = digest_of(said, start, str(teacher), steps, seed, learning_rate)
    tensors, losses = fit(course, checkpoint := f"{target}.checkpoint", signature, progress)
    store.write(target, network.pack(tensors))
    store.delete(checkpoint)
    return losses


def fit(
    course: Course, checkpoint: str, signature: str, progress: Progress
) -> tuple[dict[str, Tensor], list[float]]:
    """Returns the weights and each step's loss. It goes on from a checkpoint of that signature."""
    store, steps, trainer = Store(), course.steps, Trainer(course, progress)
    try:
        losses = _resume(trainer, store, checkpoint, signature, progress)
        recent, saved_at = [], time.monotonic()
        with progress.task("Training", steps - trainer.steps) as advance:
            for loss in trainer.losses():
                recent.append(loss)
                advance(1)
                if time.monotonic() - saved_at >= SECONDS_PER_CHECKPOINT or trainer.steps == steps:
                    losses += (latest := torch.stack(recent)).tolist()
                    store.write(checkpoint, _state_of(trainer, signature, losses))
                    progress.say(f"Step {trainer.steps:,} of {steps:,}: loss {latest.mean():.3f}")
                    recent, saved_at = [], time.monotonic()
    finally:
        torch.set_flush_denormal(False)
    return trainer.average, losses


def phoneme_error(
    weights: str | os.PathLike[str], examples: Sequence[Example], device: str = "auto"
) -> float:
    """Returns the edits for each phoneme between the examples and what is heard with no text."""
    model = open_aligner(ListenConfig(aligner=resolve(weights), device=device))
    edits = 0
    for first in range(0, len(examples), _CLIPS_HEARD_AT_ONCE):
        some = examples[first : first + _CLIPS_HEARD_AT_ONCE]
        for example, frames in zip(some, model.frames([e.read() for e in some]), strict=True):
            heard = sounds_of(frames.greedy())
            edits += Levenshtein.distance(heard, example.phonemes)
    return edits / max(sum(len(example.phonemes) for example in examples), 1)


def _state_of(trainer: Trainer, signature: str, losses: list[float]) -> bytes:
    stream = io.BytesIO()
    state = trainer.tensors, trainer.average, trainer.optimizer.state_dict()
    torch.save((signature, losses, *state), stream)
    return stream.getvalue()


def _resume(
    trainer: Trainer, store: Store, checkpoint: str, signature: str, progress: Progress
) -> list[float]:
    """Puts the trainer where the checkpoint left off, and returns the losses until then."""
    if not store.stat(checkpoint):
        return []
    afresh = "Remove it to start again."
    try:
        saved = torch.load(io.BytesIO(store.read(checkpoint)), "cpu", weights_only=True)
    except (EOFError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
        raise BadInputError(f"{checkpoint} is damaged. {afresh}") from error
    if saved[0] != signature:
        raise ConfigError(f"{checkpoint} is of a run with other clips or options. {afresh}")
    _, losses, tensors, average, optimizer = saved
    for name, tensor in trainer.tensors.items():
        tensor.detach().copy_(tensors[name].detach())
        trainer.average[name].copy_(average[name])
    trainer.optimizer.load_state_dict(optimizer)
    trainer.steps = len(losses)
    progress.say(f"Going on from step {trainer.steps:,}, in {checkpoint}")
    return list(losses)
