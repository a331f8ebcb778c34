"""Keeps libmpg123's complaints off the terminal, since libsndfile has no switch for them.

It prints them for whole files too: for 55 of 824 published recitations, on every decoding. Loaders
decode inside the user's process, where closing file descriptor 2 would hide other threads' errors,
and FFmpeg, which is silent, takes 1.6 times as long.
"""

import ctypes
import os
import platform
import sys
import threading


class _Quiet:
    """Points C's `stderr` at the null device while any thread is inside.

    File descriptor 2 is left alone, so whatever Python prints meanwhile is still seen.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._pointer = ctypes.c_void_p()
        self._null: int | None = None
        # Other C libraries keep that pointer in read-only memory.
        if sys.platform == "darwin" or platform.libc_ver()[0] == "glibc":
            libc = ctypes.CDLL(None)
            libc.fopen.restype = ctypes.c_void_p
            name = "__stderrp" if sys.platform == "darwin" else "stderr"
            self._pointer = ctypes.c_void_p.in_dll(libc, name)
            self._null = libc.fopen(os.fsencode(os.devnull), b"w")
            os.register_at_fork(after_in_child=self._reset)
        self._terminal = self._pointer.value

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            self._pointer.value = self._null or self._terminal

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._pointer.value = self._terminal

    def _reset(self) -> None:
        """Starts afresh in a forked child, which lacks the threads that might hold the lock."""
        self._lock, self._inside = threading.Lock(), 0
        self._pointer.value = self._terminal


QUIET = _Quiet()
