"""Trains the aligner from start to finish, and measures how well it hears."""

import io
import os
import pickle
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from tahqiq.config.listen import ListenConfig
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.load import ALIGNER_WEIGHTS, open_aligner
from tahqiq.quran.phonemes import sounds_of
from tahqiq.store import Store, resolve
from tahqiq.training.augment import Surroundings
from tahqiq.training.batches import Example
from tahqiq.training.courses import Course, Plan, course_from
from tahqiq.training.trainer import Trainer

STEPS_PER_CHECKPOINT = 100

_WARM_UP_SHARE = 0.06
_CLIPS_HEARD_AT_ONCE = 32
_QUIET = Progress()


def train(
    examples: Sequence[Example],
    to: str | os.PathLike[str],
    *,
    start: str | os.PathLike[str] = ALIGNER_WEIGHTS,
    steps: int = 1000,
    seed: int = 0,
    learning_rate: float | None = None,
    surroundings: Surroundings | None = None,
    device: str = "auto",
    progress: Progress = _QUIET,
) -> list[float]:
    """Writes a file for `listen.aligner`, and returns the loss of each step.

    `start` is such a file, or a Whisper to start afresh from: tiny for the fast model, or small
    for the large one. A run that was killed goes on from its checkpoint, which lies beside `to`,
    and gives the same weights.
    """
    if not examples:
        raise BadInputError("There is no clip to train on. Give a dataset with rows in train.")
    store, target, start = Store(), resolve(to), os.fspath(start)
    signature = digest_of(
        [(e.phonemes, e.voice) for e in examples], start, steps, seed, learning_rate
    )
    plan = Plan(
        examples=examples,
        surroundings=surroundings or Surroundings(),
        steps=steps,
        seed=seed,
        device=device,
        scratch=Path(f"{target}.encoded", signature[:16]),
        progress=progress,
    )
    course = course_from(start, plan)
    course = replace(course, learning_rate=learning_rate or course.learning_rate)
    tensors, losses = fit(course, plan, checkpoint := f"{target}.checkpoint", signature)
    store.write(target, network.pack({**course.frozen, **tensors}))
    store.delete(checkpoint)
    shutil.rmtree(plan.scratch.parent, ignore_errors=True)
    return losses


def fit(
    course: Course, plan: Plan, checkpoint: str, signature: str
) -> tuple[dict[str, Tensor], list[float]]:
    """Returns the weights and each step's loss. It goes on from a checkpoint of that signature."""
    store, steps, progress = Store(), plan.steps, plan.progress
    compute, warm_up = choose_computes(plan.device, "fp32", progress)[0], _WARM_UP_SHARE * steps
    # The optimizer knows its tensors by their order, and a file gives them in none.
    tensors = dict(sorted(course.tensors.items()))
    trainer = Trainer(tensors, course.network, compute, course.alphabet)
    try:
        losses = _resume(trainer, store, checkpoint, signature, progress)
        with progress.task("Training", steps - trainer.steps) as advance:
            while trainer.steps < steps:
                # Drawing anew at each checkpoint leaves no random state to be saved.
                drawn = course.batches(int(digest_of(plan.seed, trainer.steps)[:8], 16))
                for batch in islice(drawn, min(STEPS_PER_CHECKPOINT, steps - trainer.steps)):
                    share = min((trainer.steps + 1) / warm_up, 1) * (1 - trainer.steps / steps)
                    losses.append(trainer.step(batch, course.learning_rate * share))
                    advance(1)
                store.write(checkpoint, _state_of(trainer, signature, losses))
                loss = fmean(losses[-STEPS_PER_CHECKPOINT:])
                progress.say(f"Step {trainer.steps:,} of {steps:,}: loss {loss:.3f}")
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
