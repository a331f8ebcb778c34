"""Runs work on several threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from importlib import import_module
from itertools import count
from typing import TypeVar

from threadpoolctl import ThreadpoolController

In = TypeVar("In")
Out = TypeVar("Out")


def core_count() -> int:
    """Counts the cores that this process may use, which in a container is not all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keeps NumPy's products on the calling thread, for work that fills the cores by itself.

    Between small products the threads of BLAS spin, which doubles the processor time of cutting.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("numpy")  # Only libraries that are loaded are found.
    return ThreadpoolController()


def map_ahead(
    pool: Executor, function: Callable[[In], Out], inputs: Iterable[In], ahead: int
) -> Generator[Out, None, None]:
    """Maps like `pool.map`, but never more than `ahead` inputs in front of the reader."""
    pending: deque[Future[Out]] = deque()
    try:
        for value in inputs:
            pending.append(pool.submit(function, value))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def read_ahead(values: Iterator[Out], ahead: int) -> Generator[Out, None, None]:
    """Makes the values on another thread, up to `ahead` in front of the reader, until a None."""
    with (
        ThreadPoolExecutor(1) as pool,
        closing(map_ahead(pool, lambda _: next(values, None), count(), ahead)) as made,
    ):
        while (value := next(made)) is not None:
            yield value


def map_threads(function: Callable[[In], Out], inputs: Iterable[In], threads: int) -> Iterator[Out]:
    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, function, inputs, 2 * threads)
