"""Runs batches on one device and in one precision, such that a clip's result is its own alone."""

import functools
import math
import pickle
import platform
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from tahqiq.core.collector import return_freed_memory
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import core_count
from tahqiq.core.progress import Progress
from tahqiq.listen.devices import CPU, choose_devices
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.interface import Wave

In = TypeVar("In")
Out = TypeVar("Out")
Linear = Callable[[Tensor], Tensor]

MAX_WORKERS = 16
"""Each holds one batch in memory. More would mostly wait for Python's lock."""

_MOST_ROWS_ON_A_GPU = 64
_LARGEST_REUSED_BYTES = 31 << 20
_loading = threading.RLock()
"""transformers changes torch's global defaults while it loads a model."""


@dataclass
class Compute:
    """Floating-point kernels round by the shape of their input and by their thread count.

    So a CPU runs one batch on each core, single-threaded, and a batch in floating point is always
    filled up to the size of its length bucket. Sums in int8 are exact, and need no filling.
    """

    device: torch.device
    precision: str
    workers: int
    batch_size: int
    """A batch has no more rows. It is halved for good whenever memory runs out."""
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

            return_freed_memory()
            return Int8Linear(weight.float(), bias)
        return functools.partial(F.linear, weight=self.place(weight), bias=bias)

    @contextmanager
    def loading(self, files: ModelFiles, kind: str) -> Iterator[None]:
        """Turns whatever goes wrong while a model loads into one message."""
        try:
            with _loading:
                yield
        except pickle.UnpicklingError as error:
            raise ConfigError(
                f"{files.key}: the weights in {files.folder} are damaged, or hold more than "
                "tensors, and nothing else is ever unpickled. Get the model again."
            ) from error
        except torch.OutOfMemoryError as error:
            raise self._out_of_memory("while loading the model") from error
        except Exception as error:  # safetensors and tokenizers raise nothing narrower
            raise ConfigError(
                f"{files.key}: {files.folder} cannot be loaded as {kind} ({error!r}). "
                "Get the model again."
            ) from error

    def run(
        self,
        function: Callable[[list[In], int], list[Out]],
        inputs: Sequence[In],
        bucket: Callable[[In], int],
        total_length: int = 0,
    ) -> list[Out]:
        """Calls `function` on batches of inputs of one length bucket, and keeps their order.

        A batch holds as many as fit `total_length`, in the unit of `bucket`, and at least one.
        `function` is also told how many rows to fill it up to.
        """
        most = self.batch_size
        if self.is_exact:
            most = min(most, len(inputs) // self.workers)
        buckets = defaultdict(list)
        for index, value in enumerate(inputs):
            buckets[bucket(value)].append(index)
        batches = []
        # The longest go first, so that no core is left with one of them at the end.
        for length, indices in sorted(buckets.items(), reverse=True):
            size = min(most, total_length // max(length, 1)) or 1
            batches += [(indices[at : at + size], size) for at in range(0, len(indices), size)]

        def run_batch(batch: tuple[list[int], int]) -> Iterator[tuple[int, Out]]:
            indices, size = batch
            outputs = self._run_batch(function, [inputs[index] for index in indices], size)
            return zip(indices, outputs, strict=True)

        found = dict(chain.from_iterable(self._pool.map(run_batch, batches)))
        return [found[index] for index in range(len(inputs))]

    def stack(self, waves: Sequence[Wave], rows: int, samples: int, lead: int = 0) -> Tensor:
        """Puts waves on the device as [rows, samples], each after `lead` samples, in silence."""
        # A GPU fetches pinned memory by itself, while this thread goes on to queue its work.
        staged = torch.zeros(len(waves), samples, pin_memory=self.device.type == "cuda")
        for row, wave in zip(staged.numpy(), waves, strict=True):
            row[lead : lead + len(wave)] = wave
        return F.pad(staged.to(self.device, non_blocking=True), (0, 0, 0, rows - len(waves)))

    def _run_batch(
        self, function: Callable[[list[In], int], list[Out]], batch: list[In], size: int
    ) -> list[Out]:
        outputs: list[Out] = []
        while len(outputs) < len(batch):
            size = min(size, self.batch_size)
            some = batch[len(outputs) :][:size]
            try:
                with torch.inference_mode():
                    outputs += function(some, len(some) if self.is_exact else size)
            except torch.OutOfMemoryError as error:
                if size == 1:
                    raise self._out_of_memory("on a single clip") from error
                self.batch_size = size // 2
            except RuntimeError as error:
                if self.device == CPU:
                    raise
                # After most of CUDA's errors, the process can no longer use the card.
                cause = str(error).strip().partition("\n")[0]
                raise ConfigError(
                    f"listen.device: {self.device} failed ({cause}). Nothing that was heard is "
                    "lost. Run again, or choose another device."
                ) from error
        return outputs

    def _out_of_memory(self, when: str) -> ConfigError:
        return ConfigError(
            f"listen.device: {self.device} ran out of memory {when}. "
            "Free its memory, or choose a smaller model or another device."
        )


def choose_computes(
    device: str, precision: str, progress: Progress, *, has_int8: bool = True
) -> list[Compute]:
    """Settles `auto`, refuses what cannot be done, and returns a `Compute` for each device."""
    if precision == "int8" and (device.startswith("cuda") or not has_int8):
        raise ConfigError(
            "listen.precision: int8 is only for the aligner and Whisper on a CPU. Use auto."
        )
    devices = choose_devices("cpu" if precision == "int8" else device, progress)
    if devices != [CPU]:
        # torch prefers it from Hopper on, but it compiles anew for each length, so at every token.
        torch.backends.cuda.enable_cudnn_sdp(False)
        if precision == "auto":
            precision = "bf16" if torch.cuda.get_device_capability(devices[0]) >= (8, 0) else "fp32"
        return [Compute(card, precision, 1, _MOST_ROWS_ON_A_GPU) for card in devices]
    if precision == "auto":
        is_x86 = platform.machine().lower() in ("x86_64", "amd64")
        precision = "int8" if has_int8 and is_x86 else "fp32"
    workers = min(core_count(), MAX_WORKERS)
    return [Compute(CPU, precision, workers, batch_size=2 if precision == "int8" else 1)]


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
