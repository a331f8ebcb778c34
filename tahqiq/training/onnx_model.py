"""Writes a trained network as an ONNX graph that sherpa-onnx runs as a CTC model of NeMo.

sherpa-onnx gives such a model NeMo's features, so the graph first turns those into the network's.
It is built node by node, as torch's exporter cannot divide a sound of any length into windows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper
from torch import Tensor

from tahqiq.listen.acoustic import network
from tahqiq.listen.acoustic.graph import NetworkGraph
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.listen.acoustic.phonemes import RATE
from tahqiq.listen.acoustic.windows import CONTEXT_SECONDS, WINDOW_SECONDS
from tahqiq.listen.frames import Floats
from tahqiq.listen.nemo_features import FFT_SIZE, PRE_EMPHASIS
from tahqiq.listen.sessions import model_of
from tahqiq.listen.whisper.features import mel_filters

FLOOR = np.finfo(np.float32).eps
"""sherpa-onnx raises any lower power to this."""

_CONTEXT = round(CONTEXT_SECONDS * RATE)
_MOST_OWN_FRAMES = WINDOW_SECONDS * RATE - 2 * _CONTEXT


def onnx_model(tensors: Mapping[str, Tensor], *, is_int8: bool) -> bytes:
    """Takes the network's tensors. Its last output, which tells a voice, is left out."""
    spelling = {name: tensors[name][:-1] for name in ("output.weight", "output.bias")}
    graph = _Recognizer({**tensors, **spelling}, is_int8=is_int8)
    tokens = len(spelling["output.bias"])
    graph.nodes.append(helper.make_node("Identity", [graph.build("audio_signal")], ["logprobs"]))
    inputs = [
        helper.make_tensor_value_info("audio_signal", TensorProto.FLOAT, ["N", network.BINS, "T"]),
        helper.make_tensor_value_info("length", TensorProto.INT64, ["N"]),
    ]
    outputs = [helper.make_tensor_value_info("logprobs", TensorProto.FLOAT, ["N", "U", tokens])]
    model = model_of(helper.make_graph(graph.nodes, "recognizer", inputs, outputs, graph.constants))
    sizes = {"vocab_size": str(tokens), "subsampling_factor": str(STEPS)}
    helper.set_model_props(model, sizes | {"normalize_type": "", "model_type": "EncDecCTCModel"})
    return bytes(model.SerializeToString())


def emphasis() -> Floats:
    """Gives the factor by which NeMo's pre-emphasis multiplies the power in each band."""
    filters = mel_filters(network.BINS, torch.device("cpu"), FFT_SIZE).numpy()
    gains = abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * np.fft.rfftfreq(FFT_SIZE))) ** 2
    factors: Floats = (gains @ filters / filters.sum(0)).astype(np.float32)
    return factors


class _Recognizer(NetworkGraph):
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
        heard = op("LogSoftmax", self.logits(self.convolved(self._features(windows))), axis=2)
        kept = op("Slice", heard, context, op("Add", context, own), [1])
        shape = op("Concat", [-1], op("Mul", count, own), op("Shape", heard, start=2), axis=0)
        return op("Slice", op("Reshape", kept, shape), [0], frames, [1])

    def _power(self, signal: str) -> str:
        op = self.op
        power = op("Relu", op("Sub", op("Exp", op("Transpose", signal, perm=[0, 2, 1])), FLOOR))
        return op("Div", power, emphasis())

    def _features(self, pairs: str) -> str:
        op, power = self.op, self.op("ReduceMean", pairs, axes=[2], keepdims=0)
        peak = op("Max", op("ReduceMax", power, axes=[1, 2]), network.QUIETEST_PEAK)
        relative = op("Max", op("Div", power, peak), 10.0**-network.DECADES)
        return op("Add", op("Div", op("Log", relative), 4 * np.log(10)), network.PEAK_FEATURE)

    def _divided(self, number: str, by: Any) -> str:
        """Divides and rounds up."""
        return self.op("Div", self.op("Sub", self.op("Add", number, by), [1]), by)

    def _range(self, stop: str) -> str:
        return self.op("Range", 0, self.op("Squeeze", stop), 1)
