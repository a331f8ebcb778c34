"""Finds the frames of an MP3. They give its true length, which its headers may not."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

from tahqiq.audio.limits import MAX_SECONDS, check_length
from tahqiq.audio.stream import damaged
from tahqiq.audio.tags import end_before_tags, skip_tags

MAX_SKIPPED_BYTES = 4 * 2**20

HEADER_SIZE = 4
_LAYER_III_HEADER = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef].", re.DOTALL)
_MPEG_1 = 3
_SAMPLE_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG_1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_UNFILLED = bytes(8192)
_CONVINCING_FRAMES = 3
"""Junk holds something like a header every few kilobytes, but not this many in a row."""


class FrameFormat(NamedTuple):
    sample_rate: int
    channels: int
    frame_samples: int


class FrameHeader(NamedTuple):
    format: FrameFormat
    frame_size: int


class FrameRun(NamedTuple):
    """A run holds whole frames of one format, with nothing between them."""

    start: int
    end: int
    frames: int
    first: FrameHeader


@dataclass(frozen=True, slots=True)
class FrameLayout:
    runs: list[FrameRun]
    skipped: int
    """This many bytes are neither frames nor tags."""
    breaks_off: bool
    """It ends inside a frame, or in the zeros of a download that never finished."""
    ends_with_tag: bool


def find_frames(data: bytes) -> FrameLayout | None:
    """Returns where the frames lie, or None if the bytes are no MP3."""
    end = end_before_tags(data)
    runs: list[FrameRun] = []
    position = skipped = samples = 0
    is_in_step, is_ragged = True, False
    while (position := skip_tags(data, position)) < end:
        header = parse_header(data[position : position + HEADER_SIZE])
        if header and (run := _run_from(data, position, end, header)).frames:
            is_like_last = bool(runs) and runs[-1].first.format == header.format
            if is_in_step or is_like_last or run.frames >= _CONVINCING_FRAMES:
                runs.append(run)
                samples += run.frames * header.format.frame_samples
                check_length(samples, header.format.sample_rate, header.format.channels)
                position, is_in_step = run.end, True
                continue
        elif is_in_step and (header or (data[position] == 0xFF and end - position < HEADER_SIZE)):
            is_ragged = True
            break
        found = _LAYER_III_HEADER.search(data, position + 1, min(end, position + MAX_SKIPPED_BYTES))
        following = found.start() if found else end
        skipped += following - position
        position, is_in_step = following, False
        if skipped > MAX_SKIPPED_BYTES:
            if not runs:
                return None
            raise damaged(f"Over {MAX_SKIPPED_BYTES >> 20} MiB of this MP3 are not sound")
    if not runs:
        return None
    is_unfilled = data.endswith(_UNFILLED, runs[-1].end)
    return FrameLayout(runs, skipped, is_ragged or is_unfilled, ends_with_tag=end < len(data))


def _run_from(data: bytes, start: int, end: int, first: FrameHeader) -> FrameRun:
    format, size = first
    most_frames = MAX_SECONDS * format.sample_rate // format.frame_samples
    position, frames = start, 0
    sizes: dict[bytes, int] = {}  # A file has few distinct headers, and this loop is hot.
    while size and position + size <= end and frames <= most_frames:
        position += size
        frames += 1
        try:
            size = sizes[raw := data[position : position + HEADER_SIZE]]
        except KeyError:
            header = parse_header(raw)
            size = sizes[raw] = header.frame_size if header and header.format == format else 0
    return FrameRun(start, position, frames, first)


@functools.lru_cache(maxsize=4096)
def parse_header(header: bytes) -> FrameHeader | None:
    if not _LAYER_III_HEADER.match(header) or (rate_index := header[2] >> 2 & 3) == 3:
        return None
    version = header[1] >> 3 & 3
    sample_rate = _SAMPLE_RATES[version][rate_index]
    samples, kbps = (1152, _MPEG_1_KBPS) if version == _MPEG_1 else (576, _MPEG_2_KBPS)
    padding = header[2] >> 1 & 1
    size = samples * kbps[header[2] >> 4] * 125 // sample_rate + padding
    channels = 1 if header[3] >> 6 == 3 else 2
    return FrameHeader(FrameFormat(sample_rate, channels, samples), size)
