"""Runs a linear layer in int8, on oneDNN's private operators where they prove to work."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tahqiq.listen.devices import cpu_has

Floats = NDArray[np.float32]

_ZERO = 128
_LARGEST_INPUT = 127
# Without VNNI, x86 adds pairs of products in 16 bits. 2 x 255 x 63 fits, so no sum saturates.
_LARGEST_WEIGHT = 63
_LEAST_PEAK = 1e-12
_POINTWISE = [1, 1], [0, 0], [1, 1], 1
"""Stride, padding, dilation and groups."""
_PLAIN_OUTPUT: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""
_USUAL_ROWS = 256
_EXACT_TERMS = 1024
"""So many products of 255 and 63 add up to less than 2 ** 24, so float32 holds their sum."""

_Multiply = Callable[[NDArray[np.uint8]], Floats]
_Pack = Callable[[Tensor, Tensor, Tensor, Tensor], _Multiply]


class Int8Linear:
    """Each row of the input has its own scale, and sums are exact integers.

    So a row's result is the same whichever rows come with it. torch's own dynamic quantization
    takes one scale for the whole batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        scales = weight.abs().amax(1).clamp_(min=_LEAST_PEAK).div_(_LARGEST_WEIGHT)
        integers = (weight / scales[:, None]).round_()
        # Takes the input's zero point back out. oneDNN would work this out anew in each call.
        offsets = -_ZERO * integers.sum(1) * scales
        zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._multiply = _quickest_pack()(integers.to(torch.int8), scales, zero_points, offsets)
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.numpy()

    def __call__(self, inputs: Tensor) -> Tensor:
        integers, scales = _quantize(inputs.contiguous().numpy().reshape(-1, inputs.shape[-1]))
        sums = self._multiply(integers)
        _rescale(sums, scales, self._bias)
        return torch.from_numpy(sums.reshape(*inputs.shape[:-1], -1))


@cache
def _quickest_pack() -> _Pack:
    """Tries the private operators on a known sum, as any torch may drop or alter them."""
    pack = _as_product if cpu_has("avx512f") or cpu_has("avxvnni") else _as_convolution
    weight = (torch.arange(16 * 64).view(16, 64) % 127 - _LARGEST_WEIGHT).to(torch.int8)
    layer = weight, 0.5 ** torch.arange(16.0), torch.zeros(16, dtype=torch.int64), torch.ones(16)
    rows = np.arange(256, dtype=np.uint8).reshape(4, 64)
    with suppress(AttributeError, RuntimeError):
        if np.array_equal(pack(*layer)(rows), _as_floats(*layer)(rows)):
            return pack
    return _as_floats


def _as_floats(weight: Tensor, scales: Tensor, zero_points: Tensor, offsets: Tensor) -> _Multiply:
    """Gets the same exact sums from torch's public product, on any CPU, at the speed of fp32."""
    parts = [part.float().T for part in torch.split(weight, _EXACT_TERMS, dim=1)]

    def multiply(rows: NDArray[np.uint8]) -> Floats:
        terms = torch.split(torch.from_numpy(rows).float(), _EXACT_TERMS, dim=1)
        first, *others = ((left @ right).int() for left, right in zip(terms, parts, strict=True))
        return (sum(others, first) * scales + offsets).numpy()

    return multiply


def _as_product(weight: Tensor, scales: Tensor, zero_points: Tensor, offsets: Tensor) -> _Multiply:
    """Packs for AVX-512, where a convolution packs anew in each call, at 50 times the cost."""
    packed = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])

    def multiply(rows: NDArray[np.uint8]) -> Floats:
        sums: Floats = torch.ops.onednn.qlinear_pointwise.default(
            torch.from_numpy(rows), 1.0, 0, packed, scales, zero_points, offsets, *_PLAIN_OUTPUT
        ).numpy()
        return sums

    return multiply


def _as_convolution(
    weight: Tensor, scales: Tensor, zero_points: Tensor, offsets: Tensor
) -> _Multiply:
    """Packs for AVX2, where it is the matrix product that packs anew in each call."""
    kernel = weight[:, :, None, None]
    packed = torch.ops.onednn.qconv_prepack(kernel, scales, 1.0, 0, *_POINTWISE, None)

    def multiply(rows: NDArray[np.uint8]) -> Floats:
        image: Floats = torch.ops.onednn.qconv2d_pointwise.default(
            *(torch.from_numpy(rows[None, None].transpose(0, 3, 1, 2)), 1.0, 0),
            *(packed, scales, zero_points, offsets, *_POINTWISE, *_PLAIN_OUTPUT),
        ).numpy()
        return image[0, :, 0].T

    return multiply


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
