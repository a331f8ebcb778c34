"""Decodes an MP3 from its frames alone, to their true end."""

import re
from dataclasses import replace

from tahqiq.audio.ffmpeg import open_ffmpeg
from tahqiq.audio.libsndfile import open_frames
from tahqiq.audio.mp3_frames import HEADER_SIZE, FrameLayout, parse_header
from tahqiq.audio.stream import HEADER_MISMATCH, RAGGED_END, SKIPPED_DATA, Stream, cut_short

_XING = re.compile(rb"(?:Xing|Info)\x00\x00\x00(.)(....)", re.DOTALL)
_VBRI = re.compile(rb"VBRI.{10}(....)", re.DOTALL)
_XING_REACH = 50
_VBRI_OFFSET = 36
_FRAME_SLACK = 2
"""Encoders disagree on whether the count includes the header's frame and a last, flushed one."""
_ESTIMATE_SLACK = 0.01
"""At a constant bitrate, frames still differ in size by a byte of padding."""


def open_mp3(data: bytes, layout: FrameLayout) -> Stream:
    first = layout.runs[0].first
    sample_rate, _, frame_samples = first.format
    body = b"".join(memoryview(data)[run.start : run.end] for run in layout.runs)
    frames = sum(run.frames for run in layout.runs)

    xing = _XING.search(body, 0, _XING_REACH)
    if xing:
        promised = int.from_bytes(xing[2]) if ord(xing[1]) & 1 else 0
        frames -= 1
    else:
        vbri = _VBRI.match(body, _VBRI_OFFSET)
        promised = int.from_bytes(vbri[1]) if vbri else 0
    if promised > frames + _FRAME_SLACK:
        frame_seconds = frame_samples / sample_rate
        raise cut_short(frames * frame_seconds, promised * frame_seconds)

    flags = {SKIPPED_DATA} if layout.skipped else set()
    claimed = promised or len(body) / first.frame_size
    if abs(frames - claimed) > _FRAME_SLACK + (0 if promised else _ESTIMATE_SLACK * frames):
        flags.add(HEADER_MISMATCH)
    is_counted = promised > 0 and HEADER_MISMATCH not in flags
    # A broken download would have lost its closing tag too.
    if layout.breaks_off and not (is_counted or layout.ends_with_tag):
        flags.add(RAGGED_END)

    if xing and is_counted:
        return replace(open_frames(body), flags=flags)
    if xing:
        body = body[first.frame_size :]
    if any(run.first.format != first.format for run in layout.runs):
        return replace(open_ffmpeg(body), flags=flags | {HEADER_MISMATCH})
    return replace(open_frames(_padded(body, frames), frames * frame_samples), flags=flags)


def _padded(body: bytes, frames: int) -> bytes:
    """Pads the frames, since libsndfile stops at the file's size over its first frame's."""
    header = parse_header(body[:HEADER_SIZE])
    return body.ljust((frames + 1) * (header.frame_size + 1), b"\0") if header else body
