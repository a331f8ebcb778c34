"""The transform and its inverse take NumPy arrays and torch tensors."""

import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.resonators import Resonators
from tahqiq.cspace.bank import Bank

if TYPE_CHECKING:
    from torch import Tensor

Backend = Literal["numba", "torch"]
Array = TypeVar("Array", "Tensor", NDArray[Any])


@dataclass(frozen=True, kw_only=True)
class CSpace(Bank):
    """Each node is a fixed one-pole resonator, `F[n] = pole * F[n-1] + gain * x[n]`."""

    @classmethod
    def of(cls, resonators: Resonators) -> "CSpace":
        return cls(**asdict(resonators))

    def encode(
        self,
        wave: Array,
        *,
        bidirectional: bool = False,
        state: Array | None = None,
        backend: Backend | None = None,
    ) -> Array:
        """Turns [..., time] samples into complex64 [..., time, nodes], of the same kind.

        With `bidirectional`, the backward nodes follow the forward ones. To go on with a stream,
        give the last row so far, `states[..., -1, :]`, as `state`. By default torch takes the
        tensors that need it (on a GPU, with gradients, or in float64, which gives complex128),
        and numba takes all else.
        """
        is_tensor = _is_tensor(wave)
        samples: Any = wave if is_tensor else np.asarray(wave)
        _check_wave(samples)
        if state is not None:
            if bidirectional:
                raise ValueError("A stream has no end to run back from: drop bidirectional.")
            self._check_state(state, samples.shape[:-1])
        if backend not in (None, "numba", "torch"):
            raise ValueError(f"backend must be 'numba' or 'torch', not {backend!r}")
        needs_torch = _needs_torch(wave) or _needs_torch(state)
        if needs_torch and backend == "numba":
            raise ValueError("numba gives no gradients, GPU or float64: use backend='torch'.")
        if needs_torch or backend == "torch":
            from tahqiq.cspace.scan import encode_tensor

            states = encode_tensor(self, samples, state, bidirectional)
            return cast(Array, states if is_tensor else states.numpy())

        from tahqiq.cspace.kernel import encode_array

        samples = samples.float().numpy() if is_tensor else samples
        array = encode_array(self, samples, state, bidirectional)
        return cast(Array, sys.modules["torch"].from_numpy(array) if is_tensor else array)

    def decode(self, states: Array, *, state: Array | None = None) -> Array:
        """Inverts `encode` exactly. It needs every time step, and only the forward nodes.

        In a stream, `state` is the row before `states`.
        """
        is_tensor = _is_tensor(states)
        given: Any = states if is_tensor else np.asarray(states)
        widths = self.nodes, 2 * self.nodes
        if given.ndim < 2 or given.shape[-1] not in widths or not _is_complex(given):
            raise ValueError(
                f"decode takes complex [..., time, {self.nodes}], as encode gives, "
                f"not {given.dtype} {list(given.shape)}."
            )
        # Least squares over the nodes, each of which says g x[n] = Re(F[n] - p F[n-1]).
        share = self.gains / (self.gains @ self.gains)

        def weighed(rows: Any, weights: NDArray[Any]) -> Any:
            if is_tensor:  # not a matrix product, which a GPU may round to 10 bits
                return (rows * rows.new_tensor(weights)).real.sum(-1)
            # einsum widens a block at a time, where a matrix product would copy the whole input.
            return np.einsum("...k,k->...", rows, weights).real

        forward, lagged = given[..., : self.nodes], share * self.poles
        wave = weighed(forward, share)
        wave[..., 1:] -= weighed(forward[..., :-1, :], lagged)
        if state is not None:
            self._check_state(state, given.shape[:-2])
            wave[..., 0] -= weighed(state, lagged)
        return cast(Array, wave if is_tensor else wave.astype(np.float32))

    def _check_state(self, state: Any, batch: tuple[int, ...]) -> None:
        if tuple(state.shape) != (*batch, self.nodes):
            raise ValueError(
                f"state must be the last row so far, of shape {[*batch, self.nodes]}, "
                f"not {list(state.shape)}."
            )


def _is_tensor(value: object) -> bool:
    # Nobody holds a tensor before torch is imported, and asking so spares importing it.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _is_complex(values: Any) -> bool:
    return bool(values.is_complex() if _is_tensor(values) else values.dtype.kind == "c")


def _needs_torch(value: Any) -> bool:
    return _is_tensor(value) and (
        value.requires_grad or not value.is_cpu or value.dtype == sys.modules["torch"].float64
    )


def _check_wave(wave: Any) -> None:
    if wave.ndim == 0 or 0 in wave.shape:
        raise ValueError(f"The wave is empty: its shape is {list(wave.shape)}, not [..., time].")
    if _is_complex(wave):
        raise ValueError(f"The wave must hold real samples, not {wave.dtype}.")
    if not (wave.isfinite() if _is_tensor(wave) else np.isfinite(wave)).all():
        raise ValueError("The wave holds NaN or infinite samples. Mend it or leave the clip out.")
