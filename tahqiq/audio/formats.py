"""Chooses a decoder by what a file holds, whatever its name."""

import re

from tahqiq.audio.demux import is_container
from tahqiq.audio.ffmpeg import open_ffmpeg
from tahqiq.audio.libsndfile import MAGIC, open_container
from tahqiq.audio.limits import check_size
from tahqiq.audio.mp3 import open_mp3
from tahqiq.audio.mp3_frames import find_frames
from tahqiq.audio.stream import Stream, damaged
from tahqiq.audio.tags import end_before_tags, skip_tags

_HEAD_SIZE = 512
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!|\?xml|[a-z]+[\s>0-9])", re.IGNORECASE)
_GIT_LFS = b"version https://git-lfs"
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")


def is_adts(data: bytes) -> bool:
    """Tells whether it is raw AAC, whose frames come with no header that states a length."""
    return bool(_ADTS.match(data, skip_tags(data, 0)))


def open_stream(data: bytes) -> Stream:
    if not data:
        raise damaged("The file is empty")
    check_size(len(data))
    start = skip_tags(data, 0)
    head = data[start : start + _HEAD_SIZE]
    if not head:
        raise damaged("The file holds tags but no sound")
    untagged = slice(start, end_before_tags(data))
    if head.startswith(MAGIC):
        return open_container(data[untagged])
    if not is_container(head) and (layout := find_frames(data)):
        return open_mp3(data, layout)
    if _MARKUP.match(head):
        raise damaged("The file is an HTML or XML page, as a failed download leaves, not audio")
    if head.startswith(_GIT_LFS):
        raise damaged("The file is a Git LFS pointer, not the audio that it points to")
    return open_ffmpeg(data[untagged])
