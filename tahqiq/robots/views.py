"""Turns a camera's video into the frames of a window."""

from collections.abc import Sequence

import torch
from av.video.reformatter import VideoReformatter
from torch.nn.functional import interpolate

from tahqiq.core.errors import BadInputError
from tahqiq.robots.video import Video

Size = tuple[int, int]
Frames = dict[int, torch.Tensor]
"""Each frame is uint8 [H, W, 3], under its index."""


def kept_size(video: Video, size: Size | None) -> Size:
    """Returns the size to keep: frames are shrunk as they are decoded, but enlarged on use."""
    return size if size and size[0] * size[1] < video.size[0] * video.size[1] else video.size


def decode(video: Video, indices: Sequence[int], size: Size) -> Frames:
    converter, frames = VideoReformatter(), {}
    for index, frame in video.frames(indices):
        rgb = torch.from_numpy(converter.reformat(frame, format="rgb24").to_ndarray())
        frames[index] = _resized(rgb[None], size)[0]
    return frames


def side_by_side(views: Sequence[Sequence[torch.Tensor]], size: Size | None) -> torch.Tensor:
    """Joins each view's T frames into uint8 [3, T, H, views * W]."""
    sizes = [size or (frames[0].shape[0], frames[0].shape[1]) for frames in views]
    if len({height for height, _ in sizes}) > 1:
        raise BadInputError(f"Views of the sizes {sizes} cannot lie side by side. Set video_size.")
    widths = [width for _, width in sizes]
    video = torch.empty(3, len(views[0]), sizes[0][0], sum(widths), dtype=torch.uint8)
    for frames, own_size, slot in zip(views, sizes, torch.split(video, widths, 3), strict=True):
        for time, frame in enumerate(frames):  # one at a time, they stay in the CPU's cache
            slot[:, time] = _resized(frame[None], own_size)[0].permute(2, 0, 1)
    return video


def _resized(frames: torch.Tensor, size: Size) -> torch.Tensor:
    """Resizes [N, H, W, 3], since torch's vectorised kernel wants uint8 with channels last."""
    if frames.shape[1:3] == size:
        return frames
    resized = interpolate(frames.permute(0, 3, 1, 2), size, mode="bilinear", antialias=True)
    return resized.permute(0, 2, 3, 1)
