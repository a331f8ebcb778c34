"""Decodes AAC, WebM, AMR, and whatever else libsndfile refuses, with FFmpeg."""

import itertools
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tahqiq.audio.limits import check_length
from tahqiq.audio.stream import BLOCK_SAMPLES, Blocks, Stream, cut_short, damaged
from tahqiq.store.containers.media import open_container

if TYPE_CHECKING:
    from av import AudioFrame

# Playlists are left out: FFmpeg would open the files and addresses that they name.
_FORMATS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpegts,ogg,w64,wav,wv"
_STATES_ITS_LENGTH = ("flac", "matroska", "mov")
"""Of the others, FFmpeg guesses the length from the bitrate."""
_LENGTH_SLACK_SECONDS = 0.3


def is_container(head: bytes) -> bool:
    """Tells whether the file opens as a container, which may hold MP3 frames among others."""
    return head[4:8] in (b"ftyp", b"moov", b"mdat") or head.startswith(
        (b"\x1aE\xdf\xa3", b"0&\xb2u", b"FLV\x01")
    )


def open_ffmpeg(data: bytes) -> Stream:
    frames = _decoded(data)
    first = next(frames, None)
    if first is None:
        raise damaged("The file has a header but no samples")
    return Stream(
        sample_rate=first.sample_rate,
        channels=first.layout.nb_channels,
        blocks=_converted(first, frames),
    )


def _decoded(data: bytes) -> Generator["AudioFrame", None, None]:
    import av

    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        container = open_container(data, options)
    except (av.FFmpegError, OSError, ValueError) as error:
        if data[4:8] == b"ftyp":
            raise damaged("The MP4 file is cut short or corrupt: its index is missing") from error
        raise damaged("The file is not audio in any known format") from error
    with container:
        if not container.streams.audio:
            raise damaged("The file has no sound track")
        track = container.streams.audio[0]
        promised = seconds = 0.0
        if container.format.name.startswith(_STATES_ITS_LENGTH):
            if track.duration and track.time_base:
                promised = float(track.duration * track.time_base)
            elif container.duration and len(container.streams) == 1:
                promised = container.duration / av.time_base
        check_length(round(promised), sample_rate=1, channels=1)
        try:
            for frame in container.decode(track):
                seconds += frame.samples / frame.sample_rate
                yield frame
        except (av.FFmpegError, OSError, ValueError) as error:
            raise damaged(
                f"The file is cut short or corrupt: it cannot be decoded past {seconds:.2f} s"
            ) from error
    if promised - seconds > _LENGTH_SLACK_SECONDS:
        raise cut_short(seconds, promised)


def _converted(first: "AudioFrame", rest: Iterator["AudioFrame"]) -> Blocks:
    """Converts to floats in the first frame's rate and channels, which joined files change."""
    import av

    def shape(frame: "AudioFrame") -> tuple[str, str, int]:
        return frame.format.name, frame.layout.name, frame.sample_rate

    for _, alike in itertools.groupby(itertools.chain([first], rest), shape):
        resampler = av.AudioResampler("flt", first.layout, first.sample_rate)
        for frame in itertools.chain(_joined(alike), [None]):
            try:
                parts = resampler.resample(frame)
            except (av.FFmpegError, ValueError) as error:
                raise damaged("The file is corrupt: its channels change midway") from error
            for part in parts:
                yield np.asarray(part.to_ndarray(), np.float32).reshape(part.samples, -1)


def _joined(frames: Iterator["AudioFrame"]) -> Iterator["AudioFrame"]:
    """Joins frames of one shape into blocks, as converting each alone takes a third of the time."""
    import av

    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The queue refuses times that have gaps.
        queue.write(frame)
        is_full = queue.samples * frame.layout.nb_channels >= BLOCK_SAMPLES
        if is_full and (block := queue.read()):
            yield block
    if block := queue.read():
        yield block
