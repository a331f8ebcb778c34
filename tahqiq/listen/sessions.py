"""Opens graphs in ONNX Runtime. Nothing else imports it, so that it never reports its use."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from onnx import GraphProto, ModelProto, helper

# Unless this is set when it starts, ONNX Runtime sends events and an identifier to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from onnxruntime import InferenceSession, SessionOptions


def model_of(graph: GraphProto) -> ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def open_session(graph: GraphProto) -> InferenceSession:
    # A session that is given bytes keeps them, beside its own copy of the weights.
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.onnx")).write_bytes(model_of(graph).SerializeToString())
        return open_file(path)


def open_file(path: Path) -> InferenceSession:
    """Returns a session that works on the thread that calls it. Several may call it at once."""
    options = SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # Each session would keep its largest outputs' memory.
    return InferenceSession(path, options, providers=["CPUExecutionProvider"])
