"""Where torch runs and in what precision, such that a clip's result is its own alone."""

import functools
import math
import platform
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import core_count
from tahqiq.listen.files import ModelFiles

In = TypeVar("In")
Out = TypeVar("Out")
Linear = Callable[[Tensor], Tensor]

MAX_WORKERS = 16
"""Each holds one batch in memory. More would mostly wait for Python's lock."""

_LARGEST_REUSED_BYTES = 31 << 20


@dataclass
class Compute:
    """Floating-point kernels round by the shape of their input and by their thread count.

    So a CPU runs one batch on each core, single-threaded, and a batch in floating point is always
    filled up to the same size. Sums in int8 are exact, and need no filling.
    """

    device: torch.device
    precision: str
    workers: int
    batch_size: int
    """Halved for good whenever memory runs out."""
    _pool: ThreadPoolExecutor = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._pool = _start_single_threaded(self.workers)
        # glibc gives freed memory back to the system, to fault it in again for the next layer,
        # until it has seen a block of this size come and go.
        torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8)

    @property
    def identity(self) -> str:
        return f"{self.device.type} {self.precision}"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def is_exact(self) -> bool:
        """Whether a row's result is the same in a batch of any size."""
        return self.precision == "int8"

    def padded_seconds(self, seconds: float) -> float:
        """The length bucket. A GPU needs wide ones to fill a batch; a CPU pays for each frame."""
        step = 0.125 if self.device.type == "cpu" else 2.0
        return math.ceil(seconds / step) * step

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def linear(self, weight: Tensor, bias: Tensor | None = None) -> Linear:
        bias = None if bias is None else self.place(bias)
        if self.precision == "int8":
            from tahqiq.listen.linear import Int8Linear

            return Int8Linear(weight.float(), bias)
        return functools.partial(F.linear, weight=self.place(weight), bias=bias)

    @contextmanager
    def loading(self, files: ModelFiles, kind: str) -> Iterator[None]:
        """Turns whatever goes wrong while a model loads into one message."""
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise self._out_of_memory("while loading the model") from error
        except Exception as error:  # safetensors and tokenizers raise nothing narrower
            raise ConfigError(
                f"{files.key}: {files.folder} cannot be loaded as {kind} ({error!r}). "
                "Get the model again."
            ) from error

    def run(
        self,
        function: Callable[[list[In]], list[Out]],
        inputs: Sequence[In],
        bucket: Callable[[In], int],
        at_most: int | None = None,
    ) -> list[Out]:
        """Calls `function` on batches of inputs of one length bucket, and keeps their order."""
        size = min(self.batch_size, at_most or self.batch_size)
        if self.is_exact:
            size = min(size, len(inputs) // self.workers or 1)
        buckets = defaultdict(list)
        for index, value in enumerate(inputs):
            buckets[bucket(value)].append(index)
        # The longest go first, so that no core is left with one of them at the end.
        batches = [
            indices[start : start + size]
            for _, indices in sorted(buckets.items(), reverse=True)
            for start in range(0, len(indices), size)
        ]
        results = self._pool.map(
            lambda batch: self._run_batch(function, [inputs[index] for index in batch], size),
            batches,
        )
        found: dict[int, Out] = {}
        for batch, outputs in zip(batches, results, strict=True):
            found.update(zip(batch, outputs, strict=True))
        return [found[index] for index in range(len(inputs))]

    def fill(self, batch: Tensor) -> Tensor:
        """`batch` on the device, with copies of its last row added where its size matters."""
        spare = 0 if self.is_exact else self.batch_size - len(batch)
        return self.place(torch.cat([batch, *[batch[-1:]] * spare]))

    def _run_batch(
        self, function: Callable[[list[In]], list[Out]], batch: list[In], size: int
    ) -> list[Out]:
        outputs: list[Out] = []
        while len(outputs) < len(batch):
            size = min(size, self.batch_size)
            try:
                with torch.inference_mode():
                    outputs += function(batch[len(outputs) :][:size])
            except torch.OutOfMemoryError as error:
                if size == 1:
                    raise self._out_of_memory("on a single clip") from error
                self.batch_size = size // 2
        return outputs

    def _out_of_memory(self, when: str) -> ConfigError:
        return ConfigError(
            f"listen.device: {self.device} ran out of memory {when}. "
            "Free its memory, or choose a smaller model or another device."
        )


def choose_compute(device: str, precision: str, *, has_int8: bool = True) -> Compute:
    """Settles `auto`, and refuses what this machine or this kind of model cannot do."""
    if device == "auto":
        device = "cuda" if precision != "int8" and torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ConfigError(
            f"listen.device: {device} was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} GPUs. Use auto or cpu, or install torch for CUDA."
        )
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    has_int8 = has_int8 and chosen.type == "cpu" and is_x86
    if precision == "int8" and not has_int8:
        raise ConfigError(
            "listen.precision: int8 is only for the aligner and Whisper on an x86 CPU. Use auto."
        )
    if chosen.type == "cuda":
        # torch prefers it from Hopper on, but it compiles anew for each length, so at every token.
        torch.backends.cuda.enable_cudnn_sdp(False)
        best = "bf16" if torch.cuda.get_device_capability(chosen) >= (8, 0) else "fp32"
        return Compute(chosen, best if precision == "auto" else precision, workers=1, batch_size=16)
    if precision == "auto":
        precision = "int8" if has_int8 else "fp32"
    workers = min(core_count(), MAX_WORKERS)
    return Compute(chosen, precision, workers, batch_size=2 if precision == "int8" else 1)


def _start_single_threaded(workers: int) -> ThreadPoolExecutor:
    """torch's setting is for the calling thread, and also for every thread that starts later.

    So all workers take theirs now, and the program's own is back before anything else can run.
    """
    default = torch.get_num_threads()
    all_started = threading.Barrier(workers)

    def use_one_thread(_: int) -> None:
        torch.get_num_threads()  # A thread's first call adopts the default, over its own setting.
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(workers, "listen")
    list(pool.map(use_one_thread, range(workers)))
    torch.set_num_threads(default)
    return pool
