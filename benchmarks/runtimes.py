"""A whole encoder in ONNX Runtime against ours, for the aligner and for Whisper, on one core.

Ours gives ONNX Runtime only its integer products, and torch the rest. The peer has the quickest
form: fused operators, and one scale for all of a layer's input.
"""

import itertools
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness import best_of, show
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic.network import BINS, HEADS, LAYERS, unpack
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.listen.sessions import open_session
from tahqiq.listen.whisper.network import Encoder, Weights

Tensors = Mapping[str, torch.Tensor]
WHISPER_BASE = {"width": 512, "layers": 6, "heads": 8}


class Graph:
    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self._nodes, self._constants = tensors, [], []
        self._names = map("v{}".format, itertools.count())

    def __call__(self, operator: str, *inputs: object, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [next(self._names)], **attributes))
        return self._nodes[-1].output[0]

    def _constant(self, value: object) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self._constants[-1].name

    def layer(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        weight = self.tensors[f"{name}.weight"]
        return weight, self.tensors.get(f"{name}.bias", torch.zeros(len(weight)))

    def linear(self, states: str, name: str) -> str:
        weight, bias = self.layer(name)
        weight = weight.transpose(1, -1).flatten(1)
        scales = weight.abs().amax(1) / 63
        integers = (weight / scales[:, None]).round().to(torch.int8).T
        inputs = states, integers, scales, np.zeros(len(weight), np.int8), bias
        return self("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def session(self) -> Callable[[torch.Tensor], np.ndarray]:
        ends = "input", self._nodes[-1].output[0]
        given, made = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ends)
        graph = helper.make_graph(self._nodes, "network", given, made, self._constants)
        session = open_session(graph)
        return lambda batch: session.run(None, {"input": batch.numpy()})[0]


def onnx_encoder(tensors: Tensors, layers: int, heads: int) -> Callable[[torch.Tensor], np.ndarray]:
    g, last = Graph(tensors), np.iinfo(np.int64).max

    def norm(states: str, name: str) -> str:
        return g("LayerNormalization", states, *g.layer(name))

    states = g(
        "Conv", g("Transpose", "input", perm=[0, 2, 1]), *g.layer("encoder.conv1"), pads=[1, 1]
    )
    states = g("Pad", g("Transpose", g("Gelu", states), perm=[0, 2, 1]), [0, 1, 0, 0, 0, 0])
    beside = (g("Slice", states, [a], [b], [1], [2]) for a, b in ((0, -1), (1, last), (2, last)))
    states = g("Gelu", g.linear(g("Concat", *beside, axis=2), "encoder.conv2"))
    length = g("Shape", states, start=1, end=2)
    states = g("Add", states, g("Slice", tensors["encoder.embed_positions.weight"], [0], length))
    for layer in map("encoder.layers.{}".format, range(layers)):
        normed = norm(states, f"{layer}.self_attn_layer_norm")
        parts = [g.linear(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        attended = g("MultiHeadAttention", *parts, num_heads=heads, domain="com.microsoft")
        states = g("Add", states, g.linear(attended, f"{layer}.self_attn.out_proj"))
        wide = g("Gelu", g.linear(norm(states, f"{layer}.final_layer_norm"), f"{layer}.fc1"))
        states = g("Add", states, g.linear(wide, f"{layer}.fc2"))
    norm(states, "encoder.layer_norm")
    return g.session()


def random_encoder(width: int, layers: int, heads: int) -> Tensors:
    """Speed does not depend on the weights, so Whisper's need not be downloaded."""
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    sizes = {"encoder_layers": layers, "encoder_attention_heads": heads}
    encoder = WhisperEncoder(WhisperConfig(d_model=width, encoder_ffn_dim=4 * width, **sizes))
    return {f"encoder.{name}": tensor for name, tensor in encoder.state_dict().items()}


def race(title: str, batch: torch.Tensor, *encoders: Callable) -> None:
    calls = (partial(encoder, batch) for encoder in encoders)
    ours, theirs = best_of(15, *calls, clock=time.process_time)
    show(f"{title}: ours", 1000 * ours, "ms")
    show("  the whole encoder in ONNX Runtime, against ours", ours / theirs, "x the speed")


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    (compute,) = choose_computes("cpu", "int8", Progress())
    aligner, whisper = unpack(ALIGNER_WEIGHTS.read_bytes()), random_encoder(**WHISPER_BASE)
    for title, tensors, layers, heads, frames_a_second in (
        ("The aligner", aligner, LAYERS, HEADS, 50),
        ("Whisper base's encoder", whisper, WHISPER_BASE["layers"], WHISPER_BASE["heads"], 100),
    ):
        ours = Encoder(Weights(tensors, compute), layers, heads)
        theirs = onnx_encoder(tensors, layers, heads)
        for seconds in 6, 18:
            batch = torch.randn(1, seconds * frames_a_second, BINS)
            race(f"{title}, {seconds} s of sound", batch, ours, theirs)


if __name__ == "__main__":
    main()
