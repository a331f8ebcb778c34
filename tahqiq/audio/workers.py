"""Measures on all cores, in processes that are kept from one partition to the next.

Threads would queue for the interpreter at every MP3 frame, and a decoder that crashes would take
the run with it. These are plain subprocesses, since `multiprocessing` refuses to start inside a
Celery worker, and imports the main program again in each child.
"""

import atexit
import functools
import json
import os
import queue
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple, cast

from pydantic import ConfigDict, TypeAdapter

from tahqiq.audio.renditions import Rendition
from tahqiq.audio.scratch import Extent, Scratch
from tahqiq.audio.worker import HEADER, RESULTS
from tahqiq.core.errors import TransientError
from tahqiq.core.items import Rejection
from tahqiq.core.parallel import core_count
from tahqiq.core.sound import Measured

if sys.platform == "win32":
    _CRASHES = {
        0xC0000005: "an access violation",
        0xC000001D: "an illegal instruction",
        0xC0000094: "a division by zero",
        0xC00000FD: "a stack overflow",
        0xC0000409: "an abort",
    }
else:
    _FAULTS = signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL
    _CRASHES = {-fault: fault.name for fault in _FAULTS}
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each block's memory back to the kernel, and fault it in again. These
    # save a tenth to a quarter of the CPU time that MP3s take.
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(32 * 2**20),
}


@dataclass(frozen=True, slots=True)
class MeasureResult:
    """A result has exactly one of its first three fields set."""

    __pydantic_config__ = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    measured: Measured | None = None
    rejection: Rejection | None = None
    failure: str | None = None
    """It says how the decoder itself broke down, which another version of it may not."""
    format_version: int = 1
    """It is that of the cache's entry."""


class Request(NamedTuple):
    """Asks for a file to be measured, and for renditions of its sound to be kept."""

    data: bytes
    sha256: str = ""
    """The scratch file holds the renditions under this name."""
    renditions: Sequence[tuple[Rendition, float]] = ()
    """Each is made only if the recording lasts longer than its seconds."""


_RESULTS = TypeAdapter(list[MeasureResult])


class DecoderPool:
    """Measures files for any number of threads. A process starts only when all are busy."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._all = [_Worker() for _ in range(count)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def measure(self, data: bytes) -> MeasureResult:
        return self.measure_each([Request(data)], Scratch())[0]

    def measure_each(self, requests: Sequence[Request], scratch: Scratch) -> list[MeasureResult]:
        """Sends the files to a process at once, as sending costs a fifth of a short clip's work."""
        worker = self._idle.get()
        try:
            # A worker may have been killed while idle, so its first death proves nothing.
            results = worker.ask(requests, scratch)
            if results is None:
                results = worker.ask(requests, scratch)
            status = worker.last_status
        finally:
            self._idle.put(worker)
        if results is not None:
            return results
        if status not in _CRASHES:
            raise TransientError(
                f"A process that decodes audio ended twice with status {status}. "
                "If the machine is short of memory, free some. Then run again."
            )
        if len(requests) > 1:  # One by one, to find the file at fault.
            return [self.measure_each([request], scratch)[0] for request in requests]
        return [MeasureResult(failure=_CRASHES[status])]

    def close(self) -> None:
        for worker in self._all:
            worker.stop()


def shared_pool() -> DecoderPool:
    return _pool_of(os.getpid())


@functools.cache
def _pool_of(process: int) -> DecoderPool:
    """Returns this process's pool, because a forked child must not use its parent's."""
    workers = DecoderPool(core_count())

    @atexit.register
    def close() -> None:
        if os.getpid() == process:
            workers.close()

    return workers


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.last_status = 0

    def ask(self, requests: Sequence[Request], scratch: Scratch) -> list[MeasureResult] | None:
        """Returns the results, or None if the process died."""
        process = self._process = self._process or _start()
        asking, replies = cast("tuple[IO[bytes], IO[bytes]]", (process.stdin, process.stdout))
        line = json.dumps([(len(request.data), request.renditions) for request in requests])
        results = None
        try:
            with suppress(OSError, EOFError):  # A broken pipe is EINVAL on Windows.
                asking.writelines([line.encode(), b"\n", *(request.data for request in requests)])
                asking.flush()
                results = _receive(replies, requests, scratch)
        finally:
            if results is None:
                self.stop()
        return results

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
            self.last_status = process.returncode


def _receive(
    replies: IO[bytes], requests: Sequence[Request], scratch: Scratch
) -> list[MeasureResult]:
    """Moves the renditions to the scratch file as they arrive, until the results do."""

    def read(size: int) -> bytes:
        if len(data := replies.read(size)) < size:
            raise EOFError
        return data

    extents: dict[tuple[int, int], list[Extent | None]] = {}
    while True:
        place, rendition, size = HEADER.unpack(read(HEADER.size))
        if rendition == RESULTS:
            break
        if size:
            extents[place, rendition].append(scratch.write(read(size)))
        else:
            extents[place, rendition] = []
    results = _RESULTS.validate_json(read(size))
    for (place, rendition), own in extents.items():
        if results[place].measured:
            scratch.name(requests[place].sha256, Rendition(rendition), own)
    return results


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "tahqiq.audio.worker", str(os.getpid())],
        bufsize=2**19,  # A batch of short files goes in one write.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent to handle.
    )
