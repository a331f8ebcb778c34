"""Mirrors a narrow `PhonemeNetwork` as an ONNX graph, which a CPU runs faster than torch does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from tahqiq.listen.acoustic import network

_END = 1 << 30


class NetworkGraph:
    """Each method takes and returns the name of a value."""

    def __init__(self, tensors: Mapping[str, Tensor], *, is_int8: bool) -> None:
        self._arrays = {name: own.detach().cpu().float().numpy() for name, own in tensors.items()}
        self._layers, self._halved = network.layers_in(tensors), network.halved_in(tensors)
        self._width, self._is_int8 = network.width_of(tensors), is_int8
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input that is no name is a constant, and a float among those is fp32."""
        names = []
        for given in inputs:
            if not isinstance(given, str):
                array = np.asarray(given)
                array = array.astype(np.float32) if array.dtype.kind == "f" else array
                self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
            names.append(given if isinstance(given, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def whole(self) -> GraphProto:
        """Takes `features`, and gives their logits and what the convolutions made of them."""
        convolved = self.convolved("features")
        sizes = {"features": network.BINS, self.logits(convolved): None, convolved: None}
        given, *made = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, size])
            for name, size in sizes.items()
        )
        return helper.make_graph(self.nodes, "aligner", [given], made, self.constants)

    def convolved(self, features: str) -> str:
        """The spectrogram itself stays in floating point, as it does in torch."""
        states = self._convolution("encoder.conv1", features, stride=1, is_int8=False)
        return self._convolution("encoder.conv2", states, stride=2, is_int8=self._is_int8)

    def logits(self, convolved: str) -> str:
        op, frames = self.op, self.op("Shape", convolved, start=1, end=2)
        positions = op("Slice", self._arrays[network.POSITIONS], [0], frames, [0])
        states = op("Add", self._linear("encoder.projection", convolved), positions)
        for number in range(self._layers):
            if number in self._halved:
                pairs = op("Reshape", states, [0, -1, 2, self._width])
                change = self._change(number, op("ReduceMean", pairs, axes=[2], keepdims=0))
                pairs = op("Add", pairs, op("Unsqueeze", change, [2]))
                states = op("Reshape", pairs, [0, -1, self._width])
            else:
                states = op("Add", states, self._change(number, states))
        states = self._norm("encoder.layer_norm", states)
        return self._product(states, *self._of("output"), is_int8=False)

    def _convolution(self, name: str, states: str, stride: int, *, is_int8: bool) -> str:
        """Puts each frame between the two beside it, which makes the convolution a product."""
        op, (weight, bias) = self.op, self._of(name)
        padded = op("Pad", states, [0, 1, 0, 0, 1, 0])
        beside = [
            op("Slice", padded, [a], [b], [1], [stride]) for a, b in enumerate((-2, -1, _END))
        ]
        kernel = weight.transpose(0, 2, 1).reshape(len(weight), -1)
        return self._gelu(
            self._product(op("Concat", *beside, axis=2), kernel, bias, is_int8=is_int8)
        )

    def _change(self, number: int, states: str) -> str:
        """Gives what a layer adds to its input."""
        layer = f"encoder.layers.{number}"
        normed = self._norm(f"{layer}.self_attn_layer_norm", states)
        attended = self._attention(f"{layer}.self_attn", normed)
        normed = self._norm(f"{layer}.final_layer_norm", self.op("Add", states, attended))
        wide = self._gelu(self._linear(f"{layer}.fc1", self._blended(f"{layer}.blend", normed)))
        return self.op("Add", attended, self._linear(f"{layer}.fc2", wide))

    def _attention(self, name: str, states: str) -> str:
        def heads(part: str, *order: int) -> str:
            projected = self._linear(f"{name}.{part}_proj", states)
            return op("Transpose", op("Reshape", projected, [0, 0, -1, width]), perm=order)

        op, width = self.op, network.HEAD_WIDTH
        scores = op(
            "MatMul", op("Mul", heads("q", 0, 2, 1, 3), width**-0.5), heads("k", 0, 2, 3, 1)
        )
        mixed = op("MatMul", op("Softmax", scores, axis=3), heads("v", 0, 2, 1, 3))
        joined = op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        return self._linear(f"{name}.out_proj", joined)

    def _linear(self, name: str, states: str) -> str:
        return self._product(states, *self._of(name), is_int8=self._is_int8)

    def _product(
        self, states: str, weight: NDArray[Any], *bias: NDArray[Any], is_int8: bool
    ) -> str:
        op = self.op
        if is_int8:
            scales = abs(weight).max(1).clip(min=1e-12) / network.LEVELS
            rounded, scale, zero = (f"v{len(self.nodes)}{part}" for part in "rsz")
            quantize = helper.make_node("DynamicQuantizeLinear", [states], [rounded, scale, zero])
            self.nodes.append(quantize)
            sums = op("MatMulInteger", rounded, np.rint(weight.T / scales).astype(np.int8), zero)
            product = op("Mul", op("Cast", sums, to=TensorProto.FLOAT), op("Mul", scale, scales))
        else:
            product = op("MatMul", states, weight.T)
        return op("Add", product, *bias) if bias else product

    def _blended(self, name: str, states: str) -> str:
        op, (weight,) = self.op, self._of(name)
        image = op("Transpose", op("Unsqueeze", states, [1]), perm=[0, 3, 1, 2])
        pads = [0, weight.shape[1] // 2] * 2
        blended = op("Conv", image, weight[:, None, None], group=len(weight), pads=pads)
        return op("Squeeze", op("Transpose", blended, perm=[0, 2, 3, 1]), [1])

    def _gelu(self, states: str) -> str:
        gate = self.op("Add", self.op("Erf", self.op("Div", states, 2**0.5)), 1.0)
        return self.op("Mul", self.op("Mul", states, gate), 0.5)

    def _norm(self, name: str, states: str) -> str:
        return self.op("LayerNormalization", states, *self._of(name))

    def _of(self, layer: str) -> list[NDArray[Any]]:
        """Gives a layer's weight, and its bias if it has one."""
        names = f"{layer}.weight", f"{layer}.bias"
        return [self._arrays[name] for name in names if name in self._arrays]
