"""In torch, for GPUs and gradients, the transform is a scan over chunks.

Within a chunk, the response from rest is one matrix product that lands in the output's own
layout. What earlier chunks leave ringing is a recursion over chunk ends alone, and is added on.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from tahqiq.cspace.bank import Bank

_CHUNK = 32


@dataclass(frozen=True)
class _Tables:
    response: Tensor
    """This real [sample, time * nodes * 2] holds what each sample of a chunk adds at each time."""
    ringing: Tensor
    """This complex [time, nodes] holds what is left of the state before the chunk."""
    leaps: tuple[Tensor, ...]
    """Each complex [nodes] holds what is left of a state after 1, 2, 4... chunks, if anything."""


def encode_tensor(space: Bank, wave: Any, state: Any, bidirectional: bool) -> Tensor:
    samples = wave if isinstance(wave, Tensor) else torch.tensor(np.array(wave, np.float32))
    samples = samples if samples.dtype == torch.float64 else samples.float()
    *batch, time = samples.shape
    waves = samples.reshape(-1, time)
    tables = _tables(space, waves.dtype, waves.device)
    start = tables.ringing.new_zeros(len(waves), space.nodes)
    if state is not None:
        start = torch.as_tensor(state).to(start).reshape(start.shape)
    with torch.autocast(waves.device.type, enabled=False):
        states = _scan(waves, start, tables)
        if bidirectional:
            states = torch.cat([states, _scan(waves.flip(1), start, tables).flip(1)], dim=2)
    return states.reshape(*batch, time, -1)


def _scan(waves: Tensor, start: Tensor, tables: _Tables) -> Tensor:
    (count, time), nodes = waves.shape, start.shape[1]
    chunks = pad(waves, (0, -time % _CHUNK)).view(count, -1, _CHUNK)

    def complex_product(columns: Tensor) -> Tensor:
        return torch.view_as_complex((chunks @ columns).view(count, chunks.shape[1], -1, nodes, 2))

    ends = complex_product(tables.response[:, -2 * nodes :])[:, :-1]
    carried = torch.cat([start[:, None, None], ends], dim=1)
    for doubling, leap in enumerate(tables.leaps):
        reach = 2**doubling
        if reach >= carried.shape[1]:
            break
        later = carried[:, reach:].addcmul(carried[:, :-reach], leap)
        carried = torch.cat([carried[:, :reach], later], dim=1)
    states = complex_product(tables.response).addcmul_(carried, tables.ringing)
    return states.flatten(1, 2)[:, :time]


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # tables first made in validation must also serve in training
def _tables(space: Bank, dtype: torch.dtype, device: torch.device) -> _Tables:
    negligible = torch.finfo(dtype).eps / 1000

    def powers(exponents: Any) -> NDArray[np.complex128]:
        values = space.poles ** np.asarray(exponents, np.float64)[..., None]
        return np.where(np.abs(values) > negligible, values, 0)

    def tensor(values: NDArray[np.complex128]) -> Tensor:
        return torch.from_numpy(values).to(dtype.to_complex()).to(device)

    times = np.arange(_CHUNK)
    lags = times[None, :] - times[:, None]
    response = np.where(lags[..., None] >= 0, space.gains * powers(np.abs(lags)), 0)
    leaps: list[Tensor] = []
    while (leap := powers(_CHUNK * 2.0 ** len(leaps))).any():
        leaps.append(tensor(leap))
    return _Tables(
        torch.view_as_real(tensor(response)).flatten(1), tensor(powers(times + 1)), tuple(leaps)
    )
