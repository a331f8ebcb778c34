"""The one decoder, so that stages, loaders and exports all hear the same."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from tahqiq.errors import ItemError
from tahqiq.items import Reason


@dataclass(frozen=True, slots=True)
class Audio:
    wave: NDArray[np.float32]
    """One channel."""
    sample_rate: int


def decode(data: bytes, sample_rate: int | None = None) -> Audio:
    """The sound in a file's bytes, at its own rate unless one is given. Raises `ItemError`."""
    try:
        frames, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError:
        frames, rate = _with_ffmpeg(data)
    wave = frames.mean(axis=1)
    if np.square(wave).sum() < 0.05 * np.square(frames[:, 0]).sum():
        wave = np.ascontiguousarray(frames[:, 0])
    if sample_rate and sample_rate != rate:
        return Audio(soxr.resample(wave, rate, sample_rate), sample_rate)
    return Audio(wave, rate)


def _with_ffmpeg(data: bytes) -> tuple[NDArray[np.float32], int]:
    import av

    try:
        with av.open(io.BytesIO(data), "r") as container:
            to_float = av.AudioResampler(format="fltp")
            frames = [
                part for frame in container.decode(audio=0) for part in to_float.resample(frame)
            ]
        return np.hstack([frame.to_ndarray() for frame in frames]).T, frames[0].sample_rate
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise ItemError(Reason.DAMAGED, "The file cannot be decoded. Fetch it again.") from error
