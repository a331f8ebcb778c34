"""Narrows the feed-forward layers of the fast model, which are two thirds of its work.

It takes out the units whose outputs the others can best stand in for, and refits those others by
least squares (Hassibi and Stork's optimal brain surgeon). Train the result further.
"""

import argparse
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from recipes.aligner import all_examples, surroundings
from recipes.gather import Clones
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network
from tahqiq.listen.compute import Compute, Linear, choose_computes
from tahqiq.training.batches import Batch, Draw
from tahqiq.training.courses import PACE

_WIDTHS = 768, 1024, 1024, 768
"""The middle layers run at half the rate, so their units cost half as much."""
_BATCHES, _UNITS_AT_ONCE, _RIDGE = 50, 32, 1e-4


def _second_moments(tensors: Mapping[str, Tensor], batches: Iterable[Batch]) -> list[Tensor]:
    """Gives for each layer the mean products of its units' outputs, and of a last unit of 1."""
    compute, sums = choose_computes("cpu", "fp32", Progress())[0], []

    def watched(weight: Tensor, bias: Tensor) -> Linear:
        linear = Compute.linear(compute, weight, bias)
        if not any(weight.equal(own) for name, own in tensors.items() if "fc2.weight" in name):
            return linear
        sums.append(total := torch.zeros(weight.shape[1] + 1, weight.shape[1] + 1))

        def watch(units: Tensor) -> Tensor:
            rows = F.pad(units.flatten(0, 1), (0, 1), value=1)
            total.addmm_(rows.T, rows)
            return linear(units)

        return watch

    compute.linear = watched
    encoder = network.encoder_of(tensors, compute)
    for batch in batches:
        encoder(network.features(batch.inputs))
    return [total.double() / total[-1, -1] for total in sums]


def _narrowed(weight: Tensor, moments: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Gives the units to keep, and their new weights. The last column is the bias, which stays."""
    kept = torch.arange(len(moments))
    inverse = torch.linalg.inv(moments + _RIDGE * moments.diag().mean() * torch.eye(len(kept)))
    while len(kept) > width + 1:
        losses = weight.square().sum(0) / inverse.diag()
        losses[-1] = torch.inf
        order = losses.argsort()
        out, left = order[:_UNITS_AT_ONCE], order[_UNITS_AT_ONCE:].sort().values
        shares = torch.linalg.solve(inverse[out][:, out], inverse[out][:, left])
        weight = weight[:, left] - weight[:, out] @ shares
        inverse, kept = inverse[left][:, left] - inverse[left][:, out] @ shares, kept[left]
    return kept[:-1], weight.float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpora", type=Path, nargs="+", help="`train`, once it has been run")
    parser.add_argument("--from", dest="start", type=Path, required=True)
    parser.add_argument("--to", type=Path, required=True)
    options = parser.parse_args()
    clones, tensors = Clones(options.clones), network.unpack(options.start.read_bytes())
    tensors[network.PACE] = torch.tensor([PACE])
    draw = Draw(all_examples(clones, options.corpora), surroundings(clones), 0.15, PACE)
    moments = _second_moments(tensors, islice(draw.batches(0), _BATCHES))
    for layer, (own, width) in enumerate(zip(moments, _WIDTHS, strict=True)):
        wide, narrow = (f"encoder.layers.{layer}.{name}" for name in ("fc1", "fc2"))
        weight = torch.column_stack([tensors[f"{narrow}.weight"], tensors[f"{narrow}.bias"]])
        kept, weight = _narrowed(weight.double(), own, width)
        tensors[f"{narrow}.weight"] = weight[:, :-1].contiguous()
        tensors[f"{narrow}.bias"] = weight[:, -1].contiguous()
        tensors |= {name: tensors[name][kept] for name in (f"{wide}.weight", f"{wide}.bias")}
    options.to.write_bytes(network.pack(tensors))


if __name__ == "__main__":
    main()
