"""Takes frames from a video by index, decoding no more than they depend on."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import av
import numpy as np

from tahqiq.robots.documents import damaged, require_at_most
from tahqiq.store.containers.media import open_container

MAX_FRAMES = 200_000
MAX_FRAME_PIXELS = 4096 * 4096

_THUMBNAIL, _LEVELS_OF_CODEC_NOISE = (16, 16), 32
"""In so small a picture, a codec's noise stays under so many of the 256 levels of grey."""
# Playlists and the like would have FFmpeg open other files and hosts.
_OPTIONS = {"format_whitelist": "mov,matroska", "max_pixels": str(MAX_FRAME_PIXELS)}


class Video(AbstractContextManager["Video"]):
    """Reads the first video stream of an MP4, MOV, MKV or WebM. Its faults raise `ItemError`.

    Frame i is the one shown i-th, whatever the times say and in whatever order it is stored.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        with self._mapped_errors():
            self._container = open_container(data, _OPTIONS)
            streams = self._container.streams.video
            if not streams or streams[0].codec_context is None:
                raise damaged(f"{name} holds no video that can be decoded. Encode it as H.264.")
            self._codec = streams[0].codec_context
            require_at_most(
                self._codec.width * self._codec.height, MAX_FRAME_PIXELS, name, "pixels"
            )
            self.size: tuple[int, int] = self._codec.height, self._codec.width
            self._codec.thread_count = 1
            self._codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            self._packets: list[Any] = []
            for packet in self._container.demux(streams[0]):
                if packet.size:
                    self._packets.append(packet)
                    require_at_most(len(self._packets), MAX_FRAMES, name, "frames or more")
        self._positions = {packet.pts: at for at, packet in enumerate(self._packets)}
        if None in self._positions or len(self._positions) < len(self._packets):
            raise damaged(f"{name} has frames with no time of their own. Encode it again.")
        if any(packet.is_corrupt for packet in self._packets):
            raise damaged(f"{name} is cut short. Copy it again.")
        self._times = sorted(packet.pts for packet in self._packets if not packet.is_discard)
        self._key_times = sorted(packet.pts for packet in self._packets if packet.is_keyframe)

    def __len__(self) -> int:
        return len(self._times)

    def frames(self, indices: Iterable[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """Yields each of the frames asked for, once, in the order of their indices."""
        wanted = {self._times[index]: index for index in sorted(indices)}
        with self._mapped_errors():
            for start, stop in self._runs(wanted):
                for frame in self._decode(self._packets[start:stop], wanted):
                    if frame.pts in wanted and not frame.is_corrupt:
                        yield wanted.pop(frame.pts), frame
        if wanted:
            raise damaged(
                f"Frame {min(wanted.values())} of {self._name} cannot be decoded. Copy it again."
            )

    def is_still(self) -> bool:
        """Tells whether all frames show one picture. It stops at the first that does not."""
        frames = self.frames(range(len(self)))
        small = (f.reformat(*_THUMBNAIL, "gray", interpolation="AREA") for _, f in frames)
        pictures = (frame.to_ndarray().astype(np.int16) for frame in small)
        first = next(pictures, 0)
        return all(abs(each - first).max() <= _LEVELS_OF_CODEC_NOISE for each in pictures)

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def _runs(self, times: Iterable[int]) -> list[list[int]]:
        """Returns the stretches of packets to decode, each from a key frame."""
        runs: list[list[int]] = []
        for time in times:
            key = bisect_right(self._key_times, time)
            start = self._positions[self._key_times[key - 1]] if key else 0
            stop = self._positions[time] + 1
            if runs and start <= runs[-1][1]:
                runs[-1][1] = max(runs[-1][1], stop)
            else:
                runs.append([start, stop])
        return runs

    def _decode(self, packets: Iterable[Any], wanted: dict[int, int]) -> Iterator[av.VideoFrame]:
        # Only in H.264 is a frame that is marked as no reference never referred to.
        may_skip = self._codec.name == "h264"
        self._codec.flush_buffers()
        for packet in packets:
            self._codec.skip_frame = (
                "NONREF" if may_skip and packet.pts not in wanted else "DEFAULT"
            )
            yield from self._codec.decode(packet)
        yield from self._codec.decode(None)

    @contextmanager
    def _mapped_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, ValueError) as error:
            raise damaged(
                f"{self._name} is not a whole MP4, MOV, MKV or WebM video. Copy or encode it again."
            ) from error
