"""Times the fast model's network on one core: as one ONNX graph, and as torch's layers in int8."""

import torch

from benchmarks.harness import best_of, show
from tahqiq.listen.acoustic import network
from tahqiq.listen.acoustic.graph import NetworkGraph
from tahqiq.listen.compute import Compute
from tahqiq.listen.devices import CPU
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.listen.sessions import open_session

STEPS = 640
"""About so many are left of a clip of 9 s."""


def main() -> None:
    torch.set_num_threads(1)
    tensors, power = (
        network.unpack(ALIGNER_WEIGHTS.read_bytes()),
        torch.rand(1, STEPS, network.BINS),
    )
    layers = network.PhonemeNetwork(tensors, Compute(CPU, "int8", 1, 1))
    session = open_session(NetworkGraph(tensors, is_int8=True).whole())
    with torch.inference_mode():
        in_torch, in_a_graph = best_of(
            50,
            lambda: layers(power),
            lambda: session.run(None, {"features": layers.features(power).numpy()}),
        )
    show("The graph against torch's layers", in_torch / in_a_graph, "x as fast", at_least=1)


if __name__ == "__main__":
    main()
