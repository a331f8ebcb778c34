"""Whisper's encoder and decoder, with a context of any length and any attention mask."""

import functools
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor

from tahqiq.listen.compute import Compute, Linear

PROJECTION = "encoder.projection.weight"
"""With this tensor, an encoder's layers are narrower than its convolutions."""

Memory = list[Tensor]
"""For each decoder layer, its keys and values: [2, batch, heads, positions, head width]."""


@dataclass(frozen=True, slots=True)
class Shape:
    """The sizes in `config.json`."""

    num_mel_bins: int
    d_model: int
    encoder_layers: int
    encoder_attention_heads: int
    decoder_layers: int
    decoder_attention_heads: int
    max_source_positions: int
    max_target_positions: int


class StoredTensors(Mapping[str, Tensor]):
    """Reads one tensor at a time, so that the model is never in memory in two precisions."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._readers = {
            key.removeprefix("model."): functools.partial(read, key)
            for keys, read in map(_open_weights, paths)
            for key in keys
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, name: str) -> Tensor:
        return self._readers[name]().to(torch.float32, copy=True)


def _open_weights(path: Path) -> tuple[Iterable[str], Callable[[str], Tensor]]:
    """Returns the names in a file, and a function that reads the tensor of a name."""
    if path.suffix == ".bin":
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        return tensors, tensors.__getitem__

    def read(key: str) -> Tensor:
        with safe_open(path, "pt") as stored:
            tensor: Tensor = stored.get_tensor(key)
            return tensor

    with safe_open(path, "pt") as stored:
        return stored.keys(), read


@dataclass(frozen=True)
class Weights:
    """Makes layers of named tensors, on a device and in a precision."""

    tensors: Mapping[str, Tensor]
    compute: Compute

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def linear(self, *names: str) -> Linear:
        """The layers of those names as one, with their outputs side by side."""
        weights = [self[f"{name}.weight"] for name in names]
        biases = [
            weight.new_zeros(len(weight)) if name.endswith("k_proj") else self[f"{name}.bias"]
            for name, weight in zip(names, weights, strict=True)
        ]
        return self.compute.linear(torch.cat(weights), torch.cat(biases))

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = (self.compute.place(self[f"{name}.{part}"]) for part in ("weight", "bias"))
        return functools.partial(
            F.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias
        )


def _split_heads(states: Tensor, parts: int, heads: int) -> Tensor:
    """[batch, positions, parts x width] to [parts, batch, heads, positions, head width]."""
    return torch.unflatten(states, -1, (parts, heads, -1)).permute(2, 0, 3, 1, 4)


def _attend(queries: Tensor, keys_and_values: Tensor, mask: Tensor | None = None) -> Tensor:
    keys, values = keys_and_values.unbind()
    return F.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


class _SelfAttention:
    def __init__(self, weights: Weights, layer: str, heads: int) -> None:
        self._heads = heads
        self._norm = weights.norm(f"{layer}.self_attn_layer_norm")
        self._project = weights.linear(*(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
        self._out = weights.linear(f"{layer}.self_attn.out_proj")

    def __call__(
        self, states: Tensor, mask: Tensor | None = None, past: Tensor | None = None
    ) -> Tensor:
        """`past` holds the keys and values so far, and ends with room for the new ones."""
        parts = _split_heads(self._project(self._norm(states)), 3, self._heads)
        if past is not None:
            past[:, :, :, -states.shape[1] :] = parts[1:]
        return self._out(_attend(parts[0], parts[1:] if past is None else past, mask))


class _CrossAttention:
    def __init__(self, weights: Weights, layer: str, heads: int) -> None:
        self._heads = heads
        self._norm = weights.norm(f"{layer}.encoder_attn_layer_norm")
        self._query = weights.linear(f"{layer}.encoder_attn.q_proj")
        self._project_memory = weights.linear(
            *(f"{layer}.encoder_attn.{part}_proj" for part in "kv")
        )
        self._out = weights.linear(f"{layer}.encoder_attn.out_proj")

    def memory_of(self, encoded: Tensor) -> Tensor:
        return _split_heads(self._project_memory(encoded), 2, self._heads)

    def __call__(self, states: Tensor, memory: Tensor) -> Tensor:
        queries = _split_heads(self._query(self._norm(states)), 1, self._heads)[0]
        return self._out(_attend(queries, memory))


class _FeedForward:
    """In an aligner, it may first blend each channel with the same one of the frames nearby."""

    def __init__(self, weights: Weights, layer: str) -> None:
        self._norm = weights.norm(f"{layer}.final_layer_norm")
        self._widen = weights.linear(f"{layer}.fc1")
        self._narrow = weights.linear(f"{layer}.fc2")
        blend = weights.tensors.get(f"{layer}.blend.weight")
        self._blend = None if blend is None else weights.compute.place(blend)[:, None, None]

    def __call__(self, states: Tensor) -> Tensor:
        states = self._norm(states)
        if self._blend is not None:
            states = _blended(states, self._blend)
        return self._narrow(F.gelu(self._widen(states)))


def _blended(states: Tensor, weight: Tensor) -> Tensor:
    """Convolves each channel along time, as an image one pixel high, which a CPU does fastest."""
    image = states[:, None].permute(0, 3, 1, 2)
    if image.is_cuda:
        # With the channels last it would go to cuDNN, which takes a second for each new length.
        image = image.clone(memory_format=torch.contiguous_format)
    padding = 0, weight.shape[-1] // 2
    return F.conv2d(image, weight, padding=padding, groups=len(weight))[:, :, 0].mT


class Encoder:
    def __init__(
        self, weights: Weights, layers: int, heads: int, halved: Container[int] = ()
    ) -> None:
        """The `halved` layers see the mean of each two frames, and change both alike.

        With a projection among the weights, the layers are narrower than the convolutions.
        """

        def kernel(name: str) -> Tensor:
            return weights[f"encoder.{name}.weight"].transpose(1, 2).flatten(1)

        place = weights.compute.place
        # The spectrogram itself stays in floating point, as its layer costs next to nothing.
        self._first: Linear = functools.partial(
            F.linear, weight=place(kernel("conv1")), bias=place(weights["encoder.conv1.bias"])
        )
        self._second = weights.compute.linear(kernel("conv2"), weights["encoder.conv2.bias"])
        is_narrow = PROJECTION in weights.tensors
        self._project = weights.linear("encoder.projection") if is_narrow else torch.nn.Identity()
        self._positions = place(weights["encoder.embed_positions.weight"])
        self._layers = [
            (_SelfAttention(weights, layer, heads), _FeedForward(weights, layer))
            for layer in map("encoder.layers.{}".format, range(layers))
        ]
        self._halved = halved
        self._norm = weights.norm("encoder.layer_norm")

    def __call__(self, features: Tensor) -> Tensor:
        """[batch, frames, bins] to [batch, frames / 2, width]."""
        return self.above(self.convolved(features))

    def above(self, convolved: Tensor) -> Tensor:
        (last,) = deque(self.layers(convolved), maxlen=1)
        return self._norm(last)

    def convolved(self, features: Tensor) -> Tensor:
        states = F.gelu(self._first(_with_neighbours(features, stride=1)))
        return F.gelu(self._second(_with_neighbours(states, stride=2)))

    def layers(self, convolved: Tensor) -> Iterator[Tensor]:
        """Yields the states after each layer, before the last norm."""
        states = self._project(convolved) + self._positions[: convolved.shape[1]]
        for number, (attention, feed_forward) in enumerate(self._layers):
            if number in self._halved:
                pairs = torch.unflatten(states, 1, (-1, 2))
                change = attention(means := (pairs[:, :, 0] + pairs[:, :, 1]) / 2)
                change = change + feed_forward(means + change)
                states = (pairs + change[:, :, None]).flatten(1, 2)
            else:
                states = states + attention(states)
                states = states + feed_forward(states)
            yield states


def _with_neighbours(frames: Tensor, stride: int) -> Tensor:
    """Each frame between the two beside it, which makes a convolution a linear layer."""
    return F.pad(frames, (0, 0, 1, 1)).unfold(1, 3, stride).transpose(2, 3).flatten(2)


class Decoder:
    def __init__(self, weights: Weights, shape: Shape) -> None:
        heads = shape.decoder_attention_heads
        place = weights.compute.place
        self._embeddings = place(weights["decoder.embed_tokens.weight"])
        is_tied = "proj_out.weight" not in weights.tensors
        self.output = self._embeddings if is_tied else place(weights["proj_out.weight"])
        """The output layer: [tokens, width]."""
        self._positions = place(weights["decoder.embed_positions.weight"])
        self._layers = [
            (
                _SelfAttention(weights, layer, heads),
                _CrossAttention(weights, layer, heads),
                _FeedForward(weights, layer),
            )
            for layer in map("decoder.layers.{}".format, range(shape.decoder_layers))
        ]
        self._norm = weights.norm("decoder.layer_norm")

    def memory_of(self, encoded: Tensor) -> Memory:
        """What the decoder needs of a sound, worked out once for every text and step."""
        return [cross.memory_of(encoded) for _, cross, _ in self._layers]

    def __call__(
        self,
        tokens: Tensor,
        positions: Tensor,
        memory: Memory,
        mask: Tensor | None = None,
        past: Memory | None = None,
    ) -> Tensor:
        """[batch, tokens] to [batch, tokens, width]."""
        states = self._embeddings[tokens] + self._positions[positions]
        for index, (attention, cross, feed_forward) in enumerate(self._layers):
            states += attention(states, mask, past[index] if past else None)
            states += cross(states, memory[index])
            states += feed_forward(states)
        return self._norm(states)
