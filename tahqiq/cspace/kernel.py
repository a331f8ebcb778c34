"""On the CPU the transform is one loop over time, with the nodes in vector registers."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from tahqiq.core.parallel import core_count, map_threads
from tahqiq.cspace.bank import Bank
from tahqiq.cspace.memory import CACHE_LINE, allocate
from tahqiq.cspace.prefetch import prefetch

Floats = NDArray[np.float32]

_STEPS_AHEAD = 16
_SAMPLES_WORTH_A_THREAD = 16_000
_ZERO = np.float32(0)
_TINY = np.float32(1e-20)


def encode_array(
    space: Bank, wave: NDArray[Any], state: Any, bidirectional: bool
) -> NDArray[np.complex64]:
    *batch, time = wave.shape
    waves = np.require(wave.reshape(-1, time), np.float32, ("C", "W"))
    starts = np.zeros((len(waves), space.nodes), np.complex64)
    if state is not None:
        starts[:] = np.asarray(state).reshape(starts.shape)
    out = allocate((len(waves), time, 2 if bidirectional else 1, 2 * space.nodes))
    resonate, bank = _compile(space.nodes), _bank(space)

    def run(rows: range) -> None:
        for row in rows:
            for direction in range(out.shape[2]):
                resonate(waves[row], bank, starts[row], direction, out[row])

    threads = min(len(waves), waves.size // _SAMPLES_WORTH_A_THREAD, core_count())
    if threads > 1:  # Python's threads, since numba's own do not survive a DataLoader's fork
        list(map_threads(run, (range(k, len(waves), threads) for k in range(threads)), threads))
    else:
        run(range(len(waves)))
    return out.view(np.complex64).reshape(*batch, time, -1)


@lru_cache(maxsize=8)
def _bank(space: Bank) -> Floats:
    # Rounding a pole of 0.999 to float32 would change its node by 3e-5. Its distance from 1
    # keeps all its digits.
    return np.array([space.poles.real - 1, space.poles.imag, space.gains], np.float32)


@cache
def _compile(nodes: int) -> Callable[..., None]:
    """Compiles a kernel for each size of bank, since a loop of known length unrolls."""

    def resonate(
        wave: Floats, bank: Floats, start: NDArray[np.complex64], direction: int, out: Floats
    ) -> None:
        """Fills `out[:, direction]` with (re, im) pairs. Direction 1 runs from the end."""
        # In one block, the compiler can see that none of the five overlaps another.
        block = np.empty((5, nodes), np.float32)
        decay, turn, gain, real, imag = block[0], block[1], block[2], block[3], block[4]
        for k in range(nodes):  # Assigning slices would take seconds to compile.
            decay[k], turn[k], gain[k] = bank[0, k], bank[1, k], bank[2, k]
            real[k], imag[k] = start[k].real, start[k].imag
        ahead = out.strides[0] * (-_STEPS_AHEAD if direction else _STEPS_AHEAD)
        for step in range(len(wave)):
            time = len(wave) - 1 - step if direction else step
            sample, row = wave[time], out[time, direction]
            # A store that misses the cache would hold up the stores of the state behind it.
            for line in range(0, 8 * nodes, CACHE_LINE):
                prefetch(np.intp(row.ctypes.data) + ahead + line)  # type: ignore[call-arg]
            if abs(sample) > _TINY:
                for k in range(nodes):
                    re = real[k] + gain[k] * sample + decay[k] * real[k] - turn[k] * imag[k]
                    im = imag[k] + decay[k] * imag[k] + turn[k] * real[k]
                    real[k], imag[k], row[2 * k], row[2 * k + 1] = re, im, re, im
            else:
                # In silence a state would decay into denormal numbers, which many processors
                # are slow at. The choice rests on the sample alone, so that a stream gives the
                # same bits as one pass.
                for k in range(nodes):
                    re = real[k] + decay[k] * real[k] - turn[k] * imag[k]
                    im = imag[k] + decay[k] * imag[k] + turn[k] * real[k]
                    re = re if abs(re) > _TINY else _ZERO
                    im = im if abs(im) > _TINY else _ZERO
                    real[k], imag[k], row[2 * k], row[2 * k + 1] = re, im, re, im

    return numba.njit(cache=True, nogil=True, fastmath={"contract"})(resonate)
