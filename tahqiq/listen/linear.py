"""A linear layer in int8."""

from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]

_ZERO = 128
# Without VNNI, x86 adds pairs of products in 16 bits. 2 x 255 x 63 fits, so no sum saturates.
_LARGEST_WEIGHT = 63
_POINTWISE = [1, 1], [0, 0], [1, 1], 1
"""Stride, padding, dilation and groups."""


class Int8Linear:
    """Each row of the input has its own scale, and sums are exact integers.

    So a row's result is the same whichever rows come with it. torch's own dynamic quantization
    takes one scale for the whole batch. It runs as a 1 x 1 convolution over the rows, because on
    AVX2 oneDNN's matrix product packs the weights anew in every call.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._scales = _row_scales(weight, _LARGEST_WEIGHT).squeeze(1)
        integers = (weight / self._scales[:, None]).round_()
        # Takes the input's zero point back out. oneDNN would work this out anew in each call.
        self._offsets = -_ZERO * integers.sum(1) * self._scales
        self._packed = torch.ops.onednn.qconv_prepack(
            integers.to(torch.int8)[:, :, None, None], self._scales, 1.0, 0, *_POINTWISE, None
        )
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = torch.zeros(len(weight)) if bias is None else bias
        self._rounding = torch.full(weight.shape[1:], _ZERO + 0.5)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        scales = _row_scales(rows, _ZERO - 1)
        # By way of int16, since the direct cast is not vectorized.
        shifted = torch.addcmul(self._rounding, rows, scales.reciprocal())
        integers = shifted.to(torch.int16).to(torch.uint8)
        image = torch.ops.onednn.qconv2d_pointwise(
            *(integers[None, None].permute(0, 3, 1, 2), 1.0, 0),
            *(self._packed, self._scales, self._zero_points, self._offsets),
            *_POINTWISE,
            *(1.0, 0, torch.float32),
            *("none", [], ""),
        )
        sums = image[0, :, 0].T
        return torch.addcmul(self._bias, sums, scales, out=sums).view(*inputs.shape[:-1], -1)


def _row_scales(rows: Tensor, largest: int) -> Tensor:
    peaks = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
    return peaks.clamp_(min=1e-12).div_(largest)
