"""A linear layer in int8."""

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

_ZERO = 128
_LARGEST_INPUT = 127
# Without VNNI, x86 adds pairs of products in 16 bits. 2 x 255 x 63 fits, so no sum saturates.
_LARGEST_WEIGHT = 63
_LEAST_PEAK = 1e-12
_POINTWISE = [1, 1], [0, 0], [1, 1], 1
"""Stride, padding, dilation and groups."""


class Int8Linear:
    """Each row of the input has its own scale, and sums are exact integers.

    So a row's result is the same whichever rows come with it. torch's own dynamic quantization
    takes one scale for the whole batch. It runs as a 1 x 1 convolution over the rows, because on
    AVX2 oneDNN's matrix product packs the weights anew in every call.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._scales = weight.abs().amax(1).clamp_(min=_LEAST_PEAK).div_(_LARGEST_WEIGHT)
        integers = (weight / self._scales[:, None]).round_()
        # Takes the input's zero point back out. oneDNN would work this out anew in each call.
        self._offsets = -_ZERO * integers.sum(1) * self._scales
        self._packed = torch.ops.onednn.qconv_prepack(
            integers.to(torch.int8)[:, :, None, None], self._scales, 1.0, 0, *_POINTWISE, None
        )
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.numpy()

    def __call__(self, inputs: Tensor) -> Tensor:
        integers, scales = _quantize(inputs.contiguous().numpy().reshape(-1, inputs.shape[-1]))
        image = torch.ops.onednn.qconv2d_pointwise.default(
            *(torch.from_numpy(integers[None, None].transpose(0, 3, 1, 2)), 1.0, 0),
            *(self._packed, self._scales, self._zero_points, self._offsets),
            *_POINTWISE,
            *(1.0, 0, torch.float32),
            *("none", [], ""),
        )
        sums = image.numpy()[0, :, 0].T
        _rescale(sums, scales, self._bias)
        return torch.from_numpy(sums.reshape(*inputs.shape[:-1], -1))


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
def _rescale(sums: Floats, scales: Floats, bias: Floats) -> None:
    for row, scale in enumerate(scales):
        for column in range(len(bias)):
            sums[row, column] = sums[row, column] * scale + bias[column]
