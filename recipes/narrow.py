"""Makes a narrower and deeper fast model of a wide one, for a teacher to train further.

The states between the layers keep only their principal components (as in SliceGPT, by Ashkboos
and others), and each layer keeps the heads and units whose outputs weigh most in those.
"""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from recipes import collection
from tahqiq.listen.acoustic import network
from tahqiq.listen.compute import Compute
from tahqiq.listen.devices import CPU
from tahqiq.training.batches import Batch, Draw
from tahqiq.training.weights import PACE, with_blends

_LAYERS_TAKEN = 0, 1, 1, 2, 2, 3
"""All but the first and the last run at half the rate. One that is taken twice has half effect."""
_BATCHES = 12


def _axes(tensors: Mapping[str, Tensor], batches: Iterable[Batch], width: int) -> Tensor:
    """Gives [old width, new width], turned so that the new states have a mean of zero too."""
    wide, old = (
        network.PhonemeNetwork(tensors, Compute(CPU, "fp32", 1, 1)),
        network.width_of(tensors),
    )
    encoder, products = wide.encoder, torch.zeros(old, old)
    for batch in batches:
        convolved = encoder.convolved(wide.features(batch.power))
        first = convolved + tensors[network.POSITIONS][: convolved.shape[1]]
        for states in first, *encoder.layers(convolved):
            rows = F.layer_norm(states, (old,)).flatten(0, 1)
            products += rows.T @ rows
    mixed = torch.randn(width, width, generator=torch.Generator().manual_seed(0))
    mixed[:, 0] = 1
    return torch.linalg.eigh(products)[1][:, 1 - width :] @ torch.linalg.qr(mixed)[0][:, 1:].T


def narrowed(old: Mapping[str, Tensor], axes: Tensor, units: int) -> dict[str, Tensor]:
    wide, width = axes.shape
    new = {name: own for name, own in old.items() if name.startswith("encoder.conv")}

    def put(name: str, weight: Tensor, bias: Tensor) -> None:
        new[f"{name}.weight"], new[f"{name}.bias"] = weight.contiguous(), bias.contiguous()

    def reading(norm: str, name: str) -> tuple[Tensor, Tensor]:
        """Gives a layer that reads the new states, with the gains of its norm inside it."""
        weight = old[f"{name}.weight"]
        bias = weight @ old[f"{norm}.bias"] + old.get(f"{name}.bias", 0)
        return weight * old[f"{norm}.weight"] @ axes * (wide / width) ** 0.5, bias

    def block(norm: str, inputs: list[str], output: str, size: int, count: int) -> None:
        """Keeps so many groups of `size` between the block's two sides."""
        read = [reading(f"{taken}.{norm}", f"{taken}.{name}") for name in inputs]
        written, bias = (axes.T @ old[f"{taken}.{output}.{part}"] for part in ("weight", "bias"))
        effects = (written.norm(dim=0) * read[-1][0].norm(dim=1)).view(-1, size).sum(1)
        kept = (effects.topk(count).indices[:, None] * size + torch.arange(size)).flatten()
        put(f"{layer}.{norm}", torch.ones(width), torch.zeros(width))
        put(f"{layer}.{output}", written[:, kept] * share, bias * share)
        for name, (weight, own) in zip(inputs, read, strict=True):
            put(f"{layer}.{name}", weight[kept], own[kept])

    for number, source in enumerate(_LAYERS_TAKEN):
        layer, taken = (f"encoder.layers.{each}" for each in (number, source))
        share, size = 1 / _LAYERS_TAKEN.count(source), network.HEAD_WIDTH
        parts = [f"self_attn.{part}_proj" for part in "qkv"]
        block("self_attn_layer_norm", parts, "self_attn.out_proj", size, width // size)
        block("final_layer_norm", ["fc1"], "fc2", 1, units)
        del new[f"{layer}.self_attn.k_proj.bias"]
    put("encoder.projection", axes.T, torch.zeros(width))
    put("encoder.layer_norm", torch.ones(width), torch.zeros(width))
    put("output", *reading("encoder.layer_norm", "output"))
    new[network.POSITIONS] = old[network.POSITIONS] @ axes
    new[network.HALVED] = torch.arange(1.0, len(_LAYERS_TAKEN) - 1)
    return with_blends(new | {network.PACE: torch.tensor([PACE])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--from", dest="start", type=Path, required=True)
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--units", type=int, default=640, help="of each feed-forward layer")
    options = parser.parse_args()
    tensors = network.unpack(options.start.read_bytes())
    draw = Draw(*collection.read(options.collection), CPU, [PACE])
    axes = _axes(tensors, (draw.batch(0, number) for number in range(_BATCHES)), options.width)
    options.to.write_bytes(network.pack(narrowed(tensors, axes, options.units)))


if __name__ == "__main__":
    main()
