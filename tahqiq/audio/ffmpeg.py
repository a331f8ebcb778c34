"""Decodes AAC, video and whatever else libsndfile refuses with FFmpeg, as a player plays it."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import numpy as np

from tahqiq.audio.demux import Demuxer
from tahqiq.audio.limits import MAX_GAP_SECONDS, check_gaps
from tahqiq.audio.stream import BLOCK_SAMPLES, Blocks, Gap, Stream, damaged
from tahqiq.core.errors import ItemError
from tahqiq.core.sound import AS_PLAYED

if TYPE_CHECKING:
    from av import AudioFrame

LEAST_GAP_SECONDS = 0.1
"""Timestamps waver, so sound counts as late only when it is this much and one frame behind."""

_RESTART_THEIR_CLOCKS = ("mpeg", "mpegts", "ogg")
"""Files of these formats can be joined end to end, so their timestamps may leap anywhere."""
_HAVE_CLOCKS = (*_RESTART_THEIR_CLOCKS, "asf", "avi", "flv", "matroska", "mov", "mxf", "nut", "rm")
"""In the others FFmpeg makes timestamps up, or a gap in them is data that was lost."""
_WRAP_MP3 = ("mpeg", "nut", "rm", "swf")
"""A program that looks only for MP3 frames hears something else in these than a player does."""


def open_ffmpeg(data: bytes) -> Stream:
    demuxer, flags = Demuxer(data), set[str]()
    if not demuxer.is_first_track or demuxer.format in _WRAP_MP3:
        flags.add(AS_PLAYED)
    parts = _played(demuxer, flags)
    opening = [*itertools.islice(parts, 2)]  # A gap may come first.
    first = next((part for part in opening if not isinstance(part, float)), None)
    if first is None:
        raise damaged("The file has a header but no samples")
    return Stream(
        sample_rate=first.sample_rate,
        channels=first.layout.nb_channels,
        blocks=_converted(first, itertools.chain(opening, parts)),
        flags=flags,
    )


def has_gaps(data: bytes) -> bool:
    """Tells whether an Ogg file's packets last less long than its timestamps. It decodes none."""
    import av

    with suppress(ItemError, av.FFmpegError), (demuxer := Demuxer(data)).container:
        track = demuxer.track
        held = sum(packet.duration or 0 for packet in demuxer.container.demux(track))
        return ((track.duration or 0) - held) * (track.time_base or 0) > LEAST_GAP_SECONDS
    return False


def _played(demuxer: Demuxer, flags: set[str]) -> Iterator["AudioFrame | float"]:
    """Yields the frames, and before one that comes late the seconds of silence."""
    import av

    due = demuxer.others_start  # The next frame has this timestamp, unless there is a gap.
    seconds = silence = 0.0
    with demuxer.container:
        frames = (frame for packet in demuxer.packets() for frame in packet.decode())
        try:
            for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
                assert frame is not None
                length, time = frame.samples / frame.sample_rate, frame.time
                if due is None:
                    due = time or 0.0
                leap = 0.0 if time is None else time - due
                if abs(leap) > LEAST_GAP_SECONDS + length and not _is_stray(following, due, leap):
                    if gap := _gap(demuxer, leap, seconds):
                        silence += gap
                        check_gaps(silence)
                        flags.add(AS_PLAYED)
                        yield gap
                    seconds += gap if seconds else 0.0  # A track's length starts with its sound.
                    due += leap
                due += length
                seconds += length
                yield frame
        except (av.FFmpegError, OSError, ValueError) as error:
            raise _corrupt(seconds) from error
        demuxer.check_whole(seconds)


def _is_stray(following: "AudioFrame | None", due: float, leap: float) -> bool:
    """Tells that only one frame's timestamp is wrong, as the next is back where it was due."""
    if following is None or following.time is None:
        return False
    return abs(following.time - due) < abs(following.time - due - leap)


def _gap(demuxer: Demuxer, leap: float, seconds: float) -> float:
    """Returns for how long a player is silent where the timestamps leap, after so many seconds."""
    if leap < 0 or demuxer.format not in _HAVE_CLOCKS:
        return 0.0
    if leap > MAX_GAP_SECONDS and demuxer.format in _RESTART_THEIR_CLOCKS:
        return 0.0
    if demuxer.has_lost_data and seconds:
        raise _corrupt(seconds)
    return leap


def _corrupt(seconds: float) -> ItemError:
    return damaged(f"The file is cut short or corrupt: it cannot be decoded past {seconds:.2f} s")


def _converted(first: "AudioFrame", parts: Iterator["AudioFrame | float"]) -> Blocks:
    """Converts to floats in the first frame's rate and channels, which joined files change."""
    import av

    def shape(part: "AudioFrame | float") -> tuple[str, str, int] | float:
        if isinstance(part, float):
            return part
        return part.format.name, part.layout.name, part.sample_rate

    for key, alike in itertools.groupby(parts, shape):
        if isinstance(key, float):
            yield from _silence(round(key * first.sample_rate), first.layout.nb_channels)
            continue
        resampler = av.AudioResampler("flt", first.layout, first.sample_rate)
        for frame in itertools.chain(_joined(cast("Iterator[AudioFrame]", alike)), [None]):
            try:
                converted = resampler.resample(frame)
            except (av.FFmpegError, ValueError) as error:
                raise damaged("The file is corrupt: its channels change midway") from error
            for part in converted:
                yield np.asarray(part.to_ndarray(), np.float32).reshape(part.samples, -1)


def _silence(samples: int, channels: int) -> Blocks:
    step = BLOCK_SAMPLES // channels
    for start in range(0, samples, step):
        yield np.zeros((min(step, samples - start), channels), np.float32).view(Gap)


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
