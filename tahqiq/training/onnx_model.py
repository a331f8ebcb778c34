"""Writes a trained network as an ONNX graph that sherpa-onnx runs as a CTC model of NeMo.

sherpa-onnx gives such a model NeMo's features, so the graph first turns those into the network's.
It is built node by node, as torch's exporter cannot divide a sound of any length into windows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from tahqiq.listen.acoustic import network
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.listen.acoustic.phonemes import RATE
from tahqiq.listen.acoustic.windows import CONTEXT_SECONDS, WINDOW_SECONDS
from tahqiq.listen.frames import Floats
from tahqiq.listen.nemo_features import FFT_SIZE, PRE_EMPHASIS
from tahqiq.listen.whisper.features import mel_filters

FLOOR = np.finfo(np.float32).eps
"""sherpa-onnx raises any lower power to this."""

_CONTEXT = round(CONTEXT_SECONDS * RATE)
_MOST_OWN_FRAMES = WINDOW_SECONDS * RATE - 2 * _CONTEXT


def onnx_model(tensors: Mapping[str, Tensor], *, is_int8: bool) -> bytes:
    """Takes the network's tensors. Its last output, which tells a voice, is left out."""
    arrays = {name: tensor.detach().cpu().float().numpy() for name, tensor in tensors.items()}
    arrays |= {name: arrays[name][:-1] for name in ("output.weight", "output.bias")}
    graph = _OnnxNetwork(arrays, tensors, is_int8)
    tokens = len(arrays["output.bias"])
    graph.nodes.append(helper.make_node("Identity", [graph.build("audio_signal")], ["logprobs"]))
    inputs = [
        helper.make_tensor_value_info("audio_signal", TensorProto.FLOAT, ["N", network.BINS, "T"]),
        helper.make_tensor_value_info("length", TensorProto.INT64, ["N"]),
    ]
    outputs = [helper.make_tensor_value_info("logprobs", TensorProto.FLOAT, ["N", "U", tokens])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "recognizer", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    sizes = {"vocab_size": str(tokens), "subsampling_factor": str(STEPS)}
    helper.set_model_props(model, sizes | {"normalize_type": "", "model_type": "EncDecCTCModel"})
    return bytes(model.SerializeToString())


def emphasis() -> Floats:
    """Gives the factor by which NeMo's pre-emphasis multiplies the power in each band."""
    filters = mel_filters(network.BINS, torch.device("cpu"), FFT_SIZE).numpy()
    gains = abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * np.fft.rfftfreq(FFT_SIZE))) ** 2
    factors: Floats = (gains @ filters / filters.sum(0)).astype(np.float32)
    return factors


class _OnnxNetwork:
    """Mirrors the fast model that ships. Each method takes and returns the name of a value."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], tensors: Mapping[str, Tensor], is_int8: bool
    ) -> None:
        self._arrays, self._is_int8 = arrays, is_int8
        self._layers, self._halved = network.layers_in(tensors), network.halved_in(tensors)
        self._width = network.width_of(tensors)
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

    def build(self, signal: str) -> str:
        """Hears a long sound in windows of one length, which overlap, as the aligner does."""
        op = self.op
        steps = op("Shape", signal, start=2)
        frames = self._divided(steps, [STEPS])
        count = self._divided(frames, [_MOST_OWN_FRAMES])
        own = self._divided(frames, count)
        context = op("Mul", op("Min", op("Sub", count, [1]), [1]), [_CONTEXT])
        size = op("Mul", op("Add", self._divided(own, [2]), context), [2])
        starts = op("Sub", op("Mul", self._range(count), own), context)
        wanted = op(
            "Add",
            op("Unsqueeze", op("Mul", starts, [STEPS]), [1]),
            self._range(op("Mul", size, [STEPS])),
        )
        # Whatever lies outside the sound is taken from one step of silence on either side of it.
        power = op("Pad", self._power(signal), [0, 1, 0, 0, 1, 0])
        places = op("Add", op("Min", op("Max", wanted, [-1]), steps), [1])
        shape = op("Concat", [-1], op("Mul", size, [2]), [2, network.BINS], axis=0)
        windows = op("Reshape", op("Gather", power, places, axis=1), shape)
        heard = self._tokens(self._features(windows), size)
        kept = op("Slice", heard, context, op("Add", context, own), [1])
        shape = op("Concat", [-1], op("Mul", count, own), op("Shape", heard, start=2), axis=0)
        return op("Slice", op("Reshape", kept, shape), [0], frames, [1])

    def _power(self, signal: str) -> str:
        op = self.op
        power = op("Relu", op("Sub", op("Exp", self._turned(signal)), FLOOR))
        return op("Div", power, emphasis())

    def _features(self, pairs: str) -> str:
        op, power = self.op, self.op("ReduceMean", pairs, axes=[2], keepdims=0)
        peak = op("Max", op("ReduceMax", power, axes=[1, 2]), network.QUIETEST_PEAK)
        relative = op("Max", op("Div", power, peak), 10.0**-network.DECADES)
        return op("Add", op("Div", op("Log", relative), 4 * np.log(10)), network.PEAK_FEATURE)

    def _tokens(self, features: str, frames: str) -> str:
        op, states = self.op, self._turned(features)
        for name, stride in ("encoder.conv1", 1), ("encoder.conv2", 2):
            states = self._gelu(op("Conv", states, *self._of(name), strides=[stride], pads=[1, 1]))
        positions = op("Slice", self._arrays[network.POSITIONS], [0], frames, [0])
        states = op("Add", self._linear("encoder.projection", self._turned(states)), positions)
        for number in range(self._layers):
            if number in self._halved:
                pairs = op("Reshape", states, [0, -1, 2, self._width])
                change = self._change(number, op("ReduceMean", pairs, axes=[2], keepdims=0))
                pairs = op("Add", pairs, op("Unsqueeze", change, [2]))
                states = op("Reshape", pairs, [0, -1, self._width])
            else:
                states = op("Add", states, self._change(number, states))
        weight, bias = self._of("output")
        logits = op("Add", op("MatMul", self._norm("encoder.layer_norm", states), weight.T), bias)
        return op("LogSoftmax", logits, axis=2)

    def _change(self, number: int, states: str) -> str:
        """Gives what a layer adds to its input."""
        layer = f"encoder.layers.{number}"
        normed = self._norm(f"{layer}.self_attn_layer_norm", states)
        attended = self._attention(f"{layer}.self_attn", normed)
        normed = self._norm(f"{layer}.final_layer_norm", self.op("Add", states, attended))
        blend = self._arrays[f"{layer}.blend.weight"][:, None]
        pads = [blend.shape[-1] // 2] * 2
        blended = self.op("Conv", self._turned(normed), blend, group=self._width, pads=pads)
        wide = self._gelu(self._linear(f"{layer}.fc1", self._turned(blended)))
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
        op, (weight, *bias) = self.op, self._of(name)
        if self._is_int8:
            scales = abs(weight).max(1).clip(min=1e-12) / network.LEVELS
            rounded, scale, zero = (f"v{len(self.nodes)}{part}" for part in "rsz")
            quantize = helper.make_node("DynamicQuantizeLinear", [states], [rounded, scale, zero])
            self.nodes.append(quantize)
            sums = op("MatMulInteger", rounded, np.rint(weight.T / scales).astype(np.int8), zero)
            product = op("Mul", op("Cast", sums, to=TensorProto.FLOAT), op("Mul", scale, scales))
        else:
            product = op("MatMul", states, weight.T)
        return op("Add", product, *bias) if bias else product

    def _turned(self, states: str) -> str:
        return self.op("Transpose", states, perm=[0, 2, 1])

    def _gelu(self, states: str) -> str:
        gate = self.op("Add", self.op("Erf", self.op("Div", states, 2**0.5)), 1.0)
        return self.op("Mul", self.op("Mul", states, gate), 0.5)

    def _norm(self, name: str, states: str) -> str:
        return self.op("LayerNormalization", states, *self._of(name))

    def _divided(self, number: str, by: Any) -> str:
        """Divides and rounds up."""
        return self.op("Div", self.op("Sub", self.op("Add", number, by), [1]), by)

    def _range(self, stop: str) -> str:
        return self.op("Range", 0, self.op("Squeeze", stop), 1)

    def _of(self, layer: str) -> list[NDArray[Any]]:
        """Gives a layer's weight, and its bias if it has one."""
        names = f"{layer}.weight", f"{layer}.bias"
        return [self._arrays[name] for name in names if name in self._arrays]
