"""Says for the fast model and for the large one where training starts, and what it is fed."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import large, network
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.files import ModelFiles, find_model
from tahqiq.listen.load import LARGE_WEIGHTS
from tahqiq.listen.whisper.model import read_shape
from tahqiq.listen.whisper.network import StoredTensors
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.store import Store, resolve
from tahqiq.training.augment import Surroundings
from tahqiq.training.batches import Batch, Draw, Example
from tahqiq.training.trainer import Network

_BLANK_AT_FIRST = 4.0
"""Most frames are blank, so a new output layer starts with this logit for it."""
PACE = 0.125
"""It leaves about three fifths of a recitation to be heard."""
_USES_OF_AN_ENCODED_BATCH = 3
_SHARE_DROPPED, _SHARE_WITHOUT_THE_FAST_MODEL = 0.25, 0.3
_BATCHES_DRAWN_TOGETHER = 64


@dataclass(frozen=True, kw_only=True)
class Plan:
    examples: Sequence[Example]
    surroundings: Surroundings
    steps: int
    seed: int
    device: str
    scratch: Path
    """A course may keep files in this folder until the training is over."""
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Course:
    tensors: Mapping[str, Tensor]
    frozen: Mapping[str, Tensor] = field(default_factory=dict)
    """These belong in the file too, and are not trained."""
    network: Network
    learning_rate: float
    batches: Callable[[int], Iterator[Batch]]
    """Given a seed, it yields the network's inputs without end."""
    alphabet: str = PHONEMES
    """The network has an output for each of these characters, after the blank."""


def course_from(start: str, plan: Plan) -> Course:
    """`start` is a file of weights, or the hub id or folder of a Whisper to start afresh from."""
    if Path(start).is_file():
        tensors = _from_a_file(Path(start))
        if large.is_head(Path(start)):
            files = find_model(large.ENCODER, None, plan.progress, key="--from")
            return _large(tensors, files, plan, 3e-4)
        return fast_course(tensors, plan, 1e-4)
    is_local = Path(start).exists() or start.endswith(".safetensors")
    if start == large.ENCODER:
        files = find_model(start, None, plan.progress, key="--from")
        return _large(large.new_weights(files, _from_a_file(LARGE_WEIGHTS)), files, plan, 1.2e-3)
    files = find_model(resolve(start) if is_local else start, None, plan.progress, key="--from")
    return fast_course(_from_whisper_tiny(start, files), plan, 3e-4)


def _from_a_file(path: Path) -> dict[str, Tensor]:
    try:
        tensors = network.unpack(path.read_bytes())
    except SafetensorError:
        tensors = {}
    if len(tensors.get("output.bias", ())) != network.OUTPUTS:
        raise ConfigError(f"--from: {path} is no aligner. Name a file that `tahqiq train` wrote.")
    return tensors


def _from_whisper_tiny(name: str, files: ModelFiles) -> dict[str, Tensor]:
    shape = read_shape(files)
    found = shape.num_mel_bins, shape.encoder_layers, shape.encoder_attention_heads
    if found != (network.BINS, network.LAYERS, network.HEADS):
        raise ConfigError(
            f"--from: {name} is not of the size of openai/whisper-tiny. Use that, or "
            f"{large.ENCODER} for the large model."
        )
    stored = StoredTensors(files.weights)
    tensors = {name: stored[name] for name in stored if name.startswith("encoder")}
    tensors[network.POSITIONS] = tensors[network.POSITIONS][: network.MAX_FRAMES].clone()
    tensors[network.HALVED] = torch.arange(1.0, network.LAYERS - 1)
    tensors[network.PACE] = torch.tensor([PACE])
    tensors["output.weight"] = torch.zeros(network.OUTPUTS, shape.d_model)
    tensors["output.bias"] = _BLANK_AT_FIRST * torch.eye(network.OUTPUTS)[0]
    return tensors


def fast_course(tensors: Mapping[str, Tensor], plan: Plan, learning_rate: float) -> Course:
    draw = Draw(plan.examples, plan.surroundings, 0.15, network.pace_in(tensors))

    def batches(seed: int) -> Iterator[Batch]:
        random = np.random.default_rng(seed)
        for batch in draw.batches(seed):
            for clip in (heard := network.features(batch.inputs)):
                for width in random.integers(0, 9, 2):
                    low = random.integers(0, network.BINS - width)
                    clip[:, low : low + width] = clip.mean()
            yield replace(batch, inputs=heard)

    return Course(
        tensors=tensors,
        network=network.PhonemeNetwork,
        learning_rate=learning_rate,
        batches=batches,
    )


def _large(
    tensors: Mapping[str, Tensor], files: ModelFiles, plan: Plan, learning_rate: float
) -> Course:
    """Encodes the clips once and keeps them on the disk, as that costs far more than the head."""
    paths = [
        plan.scratch / f"{number}.safetensors"
        for number in range(-(-plan.steps // _USES_OF_AN_ENCODED_BATCH))
    ]
    compute = choose_computes(plan.device, "auto", plan.progress)[0]
    encoder = large.FrozenEncoder(files, tensors, compute)

    def encode(pairs: list[tuple[Path, Batch]], rows: int) -> list[None]:
        ((path, batch),) = pairs
        encoded = torch.cat([encoder(row[None]) for row in batch.inputs.to(compute.device)])
        stored = {"inputs": encoded.cpu().half(), "is_voiced": batch.is_voiced}
        Store().write(str(path), save(stored, {"phonemes": json.dumps(batch.phonemes)}))
        return [None]

    def batches(seed: int) -> Iterator[Batch]:
        missing = sum(not path.exists() for path in paths)
        with plan.progress.task("Encoding", missing) as advance:
            for first in range(0, len(paths), _BATCHES_DRAWN_TOGETHER):
                some = paths[first : first + _BATCHES_DRAWN_TOGETHER]
                if not all(path.exists() for path in some):
                    drawn = Draw(plan.examples, plan.surroundings, 0.25).batches(plan.seed + first)
                    pairs = zip(some, islice(drawn, len(some)), strict=True)
                    due = [pair for pair in pairs if not pair[0].exists()]
                    advance(len(compute.run(encode, due, lambda pair: 1)))
        random = np.random.default_rng(seed)
        while True:
            yield from (_dropped_out(paths[at], random) for at in random.permutation(len(paths)))

    head = large.head_in(tensors)
    frozen = {name: tensors[name] for name in tensors.keys() - head.keys()}
    return Course(
        tensors=head,
        frozen=frozen,
        network=large.Head,
        learning_rate=learning_rate,
        batches=batches,
    )


def _dropped_out(path: Path, random: np.random.Generator) -> Batch:
    """Reads an encoded batch, and hides some channels of each clip."""
    with safe_open(path, "pt") as stored:
        inputs, is_voiced = stored.get_tensor("inputs").float(), stored.get_tensor("is_voiced")
        phonemes = json.loads(stored.metadata()["phonemes"])
    is_kept = random.random((len(inputs), 1, inputs.shape[-1])) >= _SHARE_DROPPED
    # The fast model has learnt from such clips, so the head would trust it too far on others.
    is_kept[random.random(len(inputs)) < _SHARE_WITHOUT_THE_FAST_MODEL, :, -network.WIDTH :] = False
    scale = torch.from_numpy(is_kept).float() / (1 - _SHARE_DROPPED)
    return Batch(inputs.mul_(scale), is_voiced, phonemes)
