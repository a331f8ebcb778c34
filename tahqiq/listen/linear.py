"""Runs a linear layer in int8, on ONNX Runtime's product of integer matrices."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, helper, numpy_helper
from torch import Tensor

from tahqiq.listen.frames import Floats
from tahqiq.listen.sessions import open_session

_ZERO = 128
_LARGEST_INPUT = 127
# Without VNNI, x86 adds pairs of products in 16 bits. 2 x 255 x 63 fits, so no sum saturates.
_LARGEST_WEIGHT = 63
_LEAST_PEAK = 1e-12


class Int8Linear:
    """Each row of the input has its own scale, and sums are exact integers.

    So a row's result is the same whichever rows come with it. The dynamic quantization of torch
    and of ONNX Runtime takes one scale for the whole batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        scales = weight.abs().amax(1).clamp_(min=_LEAST_PEAK).div_(_LARGEST_WEIGHT)
        integers = (weight / scales[:, None]).round_()
        self._session = open_session(_product_with(integers.to(torch.int8).T))
        self._scales = scales.numpy()
        self._offsets = (-_ZERO * integers.sum(1) * scales).numpy()
        """They take the input's zero point back out."""
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.numpy()

    def __call__(self, inputs: Tensor) -> Tensor:
        rows, row_scales = _quantize(inputs.contiguous().numpy().reshape(-1, inputs.shape[-1]))
        (sums,) = self._session.run(["sums"], {"rows": rows})
        outputs = _dequantize(sums, self._scales, self._offsets, row_scales, self._bias)
        return torch.from_numpy(outputs.reshape(*inputs.shape[:-1], -1))


def _product_with(weight: Tensor) -> GraphProto:
    return helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weight"], ["sums"])],
        "product",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [None, len(weight)])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, None)],
        [numpy_helper.from_array(weight.numpy(), "weight")],
    )


@numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def _quantize(rows: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """A row at a time, while it is in the cache. torch would take five passes over them all."""
    integers = np.empty(rows.shape, np.uint8)
    scales = np.empty(len(rows), np.float32)
    # Without their signs, floats are ordered as their bits are, and those compare in vectors.
    bits, peaks = rows.view(np.int32), scales.view(np.int32)
    for row in range(len(rows)):
        peak = np.int32(0)
        for column in range(rows.shape[1]):
            peak = max(peak, np.int32(bits[row, column] & 0x7FFFFFFF))
        peaks[row] = peak
        scales[row] = max(scales[row], np.float32(_LEAST_PEAK)) / np.float32(_LARGEST_INPUT)
        factor = np.float32(1) / scales[row]
        for column in range(rows.shape[1]):
            integers[row, column] = np.int32(rows[row, column] * factor + np.float32(_ZERO + 0.5))
    return integers, scales


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _dequantize(
    sums: NDArray[np.int32], scales: Floats, offsets: Floats, row_scales: Floats, bias: Floats
) -> Floats:
    """Writes each output over its sum, while that is still in the cache."""
    for row, row_scale in enumerate(row_scales):
        for column in range(len(bias)):
            centred = _rounded_twice(np.float32(sums[row, column]), scales[column], offsets[column])
            sums[row, column] = np.float32(centred * row_scale + bias[column]).view(np.int32)
    return sums.view(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=False)
def _rounded_twice(value: np.float32, scale: np.float32, offset: np.float32) -> np.float32:
    """Keeps these two steps apart. Fused, they give other last bits, and a few cuts would move."""
    return value * scale + offset
