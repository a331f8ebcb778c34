"""Gives the weights that training starts from."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor

from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network
from tahqiq.listen.files import ModelFiles, find_model
from tahqiq.listen.whisper.model import read_shape
from tahqiq.listen.whisper.network import StoredTensors
from tahqiq.store import resolve

PACE = 0.1
"""It leaves about seven tenths of a recitation to be heard."""

_BLANK_AT_FIRST = 4.0
"""Most frames are blank, so a new output layer starts with this logit for it."""
_FRAMES_BLENDED = 7
_TINY, _BASE = (network.BINS, 4, 384), (network.BINS, 6, 512)


def weights_from(start: str, progress: Progress) -> dict[str, Tensor]:
    """`start` is a file of weights, or the hub id or folder of a Whisper to start afresh from."""
    if Path(start).is_file():
        return weights_in(Path(start), "--from")
    is_local = Path(start).exists() or start.endswith(".safetensors")
    files = find_model(resolve(start) if is_local else start, None, progress, key="--from")
    return _of_a_whisper(start, files)


def weights_in(path: Path, option: str) -> dict[str, Tensor]:
    try:
        tensors = network.unpack(path.read_bytes())
    except (OSError, SafetensorError):
        tensors = {}
    if len(tensors.get("output.bias", ())) != network.OUTPUTS:
        raise ConfigError(f"{option}: {path} is no aligner. Name a file that `tahqiq train` wrote.")
    return tensors


def with_blends(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Gives each layer a blend that takes nothing from the frames nearby, until it is trained."""
    own = torch.eye(_FRAMES_BLENDED)[_FRAMES_BLENDED // 2]
    names = map("encoder.layers.{}.blend.weight".format, range(network.layers_in(tensors)))
    return {name: own.repeat(network.width_of(tensors), 1) for name in names} | dict(tensors)


def _of_a_whisper(name: str, files: ModelFiles) -> dict[str, Tensor]:
    shape = read_shape(files)
    size = shape.num_mel_bins, shape.encoder_layers, shape.d_model
    if size not in (_TINY, _BASE):
        raise ConfigError(
            f"--from: {name} is not of a size that the aligner has. Use openai/whisper-tiny for a "
            "fast model, or openai/whisper-base for a large one."
        )
    stored = StoredTensors(files.weights)
    tensors = {name: stored[name] for name in stored if name.startswith("encoder")}
    if size == _TINY:
        tensors[network.HALVED] = torch.arange(1.0, shape.encoder_layers - 1)
        tensors[network.PACE] = torch.tensor([PACE])
    else:
        tensors[network.FULL_RATE] = torch.ones(1)
    positions = network.MAX_FRAMES * (1 if size == _TINY else 2)
    tensors[network.POSITIONS] = tensors[network.POSITIONS][:positions].clone()
    tensors["output.weight"] = torch.zeros(network.OUTPUTS, shape.d_model)
    tensors["output.bias"] = _BLANK_AT_FIRST * torch.eye(network.OUTPUTS)[0]
    return with_blends(tensors)
