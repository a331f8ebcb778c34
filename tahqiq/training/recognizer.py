"""Trains a small CTC recognizer from the aligner's encoder, and writes it for sherpa-onnx."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tahqiq.config.recognizer import RecognizerConfig
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.core.progress import Progress
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.scripts import SCRIPTS
from tahqiq.datasets.tokens import SEPARATOR, TOKENS, Tokens
from tahqiq.datasets.versions import Versions
from tahqiq.listen.acoustic import network
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.pipeline.models import INT8, ModelTarget
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.store import Store, join
from tahqiq.training.batches import LONGEST_SECONDS
from tahqiq.training.examples import examples_of
from tahqiq.training.onnx_model import onnx_model
from tahqiq.training.train import fit
from tahqiq.training.trainer import Course

_CHECKPOINT = ".checkpoint"
_NEAREST_PHONEMES = str.maketrans("اىأإآؤئے\u064e\u0650\u064f\u0670", "AAءءءءءيaiuA")


def make_model(target: ModelTarget) -> None:
    """Pins the dataset's version, and trains. A run that was killed goes on where it was."""
    project, dataset, artifact = target.project, target.dataset, target.model
    store, device = project.store, project.config.listen.device
    Versions(store, dataset.folder).pin(dataset.card.version)
    checkpoint = join(target.folder, f"{artifact.signature[:16]}{_CHECKPOINT}")
    tensors = train_recognizer(dataset, target.settings, checkpoint, device, project.progress)
    target.evaluation.forget()
    artifact.record(write_recognizer(store, target.folder, tensors, Tokens.of(dataset)))
    for file in store.list(target.folder).files:
        if file.name.endswith(_CHECKPOINT):
            store.delete(file.path)


def train_recognizer(
    dataset: Dataset, settings: RecognizerConfig, checkpoint: str, device: str, progress: Progress
) -> dict[str, Tensor]:
    """Learns from train alone. The network's outputs are `tokens.txt`, and then a voice."""
    tokens, write = Tokens.of(dataset), SCRIPTS[dataset.card.settings["text"]["script"]].write

    def spell(text: str, printed: str) -> str:
        """Ends each word in the separator, so that two clips can be heard in a row."""
        return "".join(word + SEPARATOR for word in write(text, printed).split())

    found = examples_of([dataset], Split.TRAIN, spell)
    if not found.usable:
        raise ConfigError(
            f"model: train has no recitation of up to {LONGEST_SECONDS} s to learn from. Add data, "
            "hold less of it out, or take `model` out of the config."
        )
    if found.too_long:
        progress.say(f"Left out, as over {LONGEST_SECONDS} s with no pause: {found.too_long:,}.")
    tensors = network.unpack(ALIGNER_WEIGHTS.read_bytes())
    del tensors[network.PACE]  # sherpa-onnx times its tokens by frames of one length.
    course = Course(
        tensors=tensors | _output_layer(tensors, tokens),
        examples=found.usable,
        alphabet="".join(tokens.symbols[1:]),
        steps=settings.steps,
        seed=settings.seed,
        learning_rate=settings.learning_rate,
        device=device,
    )
    signature = digest_of(dataset.card.version, settings.model_dump(exclude={"version"}))
    return fit(course, checkpoint, signature, progress)[0]


def write_recognizer(
    store: Store, folder: str, tensors: Mapping[str, Tensor], tokens: Tokens
) -> list[str]:
    """Returns the files that it wrote."""
    files = {
        join(folder, TOKENS): tokens.to_bytes(),
        join(folder, "model.onnx"): onnx_model(tensors, is_int8=False),
        join(folder, INT8): onnx_model(tensors, is_int8=True),
    }
    for location, data in files.items():
        store.write(location, data)
    return [*files]


def _output_layer(tensors: Mapping[str, Tensor], tokens: Tokens) -> dict[str, Tensor]:
    """Starts each token as the phoneme that it mostly spells, or else as the mean of them all."""

    def rows(layer: Tensor) -> Tensor:
        blank, *phonemes, voice = layer
        known, mean = dict(zip(PHONEMES, phonemes, strict=True)), layer[1:-1].mean(0)
        own = (known.get(each.translate(_NEAREST_PHONEMES), mean) for each in tokens.symbols[1:])
        return torch.stack([blank, *own, voice])

    return {name: rows(tensors[name]) for name in ("output.weight", "output.bias")}
