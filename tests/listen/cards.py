"""GPUs made of torch's fake CUDA tensors, which have a device, type and shape but no numbers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tahqiq.listen import load
from tahqiq.listen.acoustic.phonemes import PhonemeModel
from tahqiq.listen.compute import Compute
from tahqiq.listen.ctc import Ctc
from tahqiq.listen.whisper.listener import Whisper

H100, T4, GTX_1080 = ("H100", (9, 0)), ("T4", (7, 5)), ("GTX 1080", (6, 1))
_READS = ("cpu", "tolist", "item", "__bool__")
_GUARDED = ("__getitem__", "__setitem__", "new_tensor")
"""These ask for CUDA's device guard, which torch's CPU build lacks."""
_OF_ONE_TYPE = ("linear", "matmul", "conv1d", "layer_norm", "scaled_dot_product_attention")
_ENTRIES = (
    (Compute, "_run_batch"),
    (Ctc, "hear"),
    (PhonemeModel, "frames"),
    (Whisper, "score"),
    (Whisper, "transcribe"),
)
"""A mode holds for one thread, and these are where a model's threads begin."""


def install(patch, *cards, builds=("sm_75", "sm_80", "sm_86", "sm_90"), busy=()):
    """Has torch find these cards, each a name and a compute capability, and opens models anew."""

    def card(device):
        return cards[torch.device(device).index or 0]

    patch.setattr(torch.cuda, "is_available", lambda: bool(cards))
    patch.setattr(torch.cuda, "device_count", lambda: len(cards))
    patch.setattr(torch.cuda, "get_arch_list", lambda: list(builds))
    patch.setattr(torch.cuda, "get_device_name", lambda device: card(device)[0])
    patch.setattr(torch.cuda, "get_device_capability", lambda device: card(device)[1])
    patch.setattr(torch.cuda, "mem_get_info", lambda device: (1 if device.index in busy else 9, 10))
    patch.setattr(torch.cuda, "memory_reserved", lambda device: 0)
    patch.setattr(load, "_opened", {})
    patch.setattr(load, "_aligners", {})


@dataclass
class Traffic:
    pinned: list = field(default_factory=list)
    """The shape of each tensor that was made in pinned memory."""
    spectra: list = field(default_factory=list)
    """The card and the shape of each batch of waves whose spectrum was taken."""
    read_from: set = field(default_factory=set)


class _Fakes(FakeTensorMode):
    avoid_device_init = True  # also while torch is told that it has a card


_FAKES = _Fakes(allow_non_fake_inputs=True)


class FakeCuda(TorchFunctionMode):
    """Fakes each call that touches a card. What is read back is all ones, and the CPU is real."""

    def __init__(self, traffic):
        self._traffic = traffic

    def __torch_function__(self, function, types, given=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        if options.pop("pin_memory", False):
            self._traffic.pinned.append(given)
        leaves = tree_leaves((given, options))
        if not any(isinstance(leaf, FakeTensor) or _is_card(leaf) for leaf in leaves):
            return function(*given, **options)
        if name in _READS:
            self._traffic.read_from.add(given[0].device.index)
            return function(torch.ones(given[0].shape, dtype=given[0].dtype))
        if name == "stft":
            self._traffic.spectra.append((given[0].device.index, *given[0].shape))
        if name in _OF_ONE_TYPE:  # Fake kernels let these pass, and real ones do not.
            floats = [t for t in leaves if torch.is_tensor(t) and t.is_floating_point()]
            assert len({(t.dtype, t.device) for t in floats}) == 1, name
        if name in _GUARDED:
            return _on_meta(function, given)
        if name == "to" and not isinstance(given[0], FakeTensor):
            given = _FAKES.from_tensor(given[0], static_shapes=True), *given[1:]
        with _FAKES:
            return function(*given, **options)


def _on_meta(function, given):
    def bare(tensor):
        assert tensor.device == given[0].device
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    found = function(*tree_map_only(torch.Tensor, bare, given))
    return None if found is None else FakeTensor(_FAKES, found, given[0].device)


def _is_card(value):
    return isinstance(value, torch.device) and value.type == "cuda"


def fake_kernels(patch):
    """Runs the models' threads on fake tensors, and returns what they send and read."""
    traffic = Traffic()
    # Fake tensors serve one thread at a time, so the cards take turns.
    patch.setattr("tahqiq.listen.replicas.ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))

    def faked(method):
        def call(*given):
            with FakeCuda(traffic):
                return method(*given)

        return call

    def contiguous(tensor, memory_format=torch.contiguous_format):
        return tensor.clone(memory_format=memory_format)  # torch's own asks for the guard too.

    patch.setattr(FakeTensor, "contiguous", contiguous)
    for owner, name in _ENTRIES:
        patch.setattr(owner, name, faked(getattr(owner, name)))
    return traffic
