"""Opens cached measurements of format 1. No other code knows of that format.

Format 1 read a file's first track from end to end, with no regard for its timestamps, and knew
fewer containers. Its entries hold for nearly all files, and a file's header shows for which.
"""

from dataclasses import replace

from tahqiq.audio.demux import Demuxer, is_container
from tahqiq.audio.ffmpeg import LEAST_GAP_SECONDS
from tahqiq.audio.formats import is_adts
from tahqiq.audio.libsndfile import MAGIC
from tahqiq.audio.mp3_frames import find_frames
from tahqiq.audio.stream import MISLEADING_FILE
from tahqiq.audio.tags import skip_tags
from tahqiq.audio.workers import MeasureResult
from tahqiq.core.errors import ItemError

FORMAT_VERSION = 2

_DOUBTFUL_CAUSES = ("not audio in any known format", "cut short", "not sound", "digital silence")
_HAVE_NO_CLOCK = (b"fLaC", b"WAVE", b"AIFF", b"#!AMR")
_HEAD_SIZE = 512


def holds_unseen(stored: MeasureResult) -> bool:
    """Tells whether an entry holds whatever its file is, as all do that libsndfile read rightly."""
    if stored.format_version == FORMAT_VERSION:
        return True
    if stored.measured:
        return MISLEADING_FILE not in stored.measured.flags
    return not any(cause in str(stored.rejection) for cause in _DOUBTFUL_CAUSES)


def migrated(stored: MeasureResult, data: bytes) -> MeasureResult | None:
    """Returns the entry for today's format, or None if the file must be measured again."""
    if stored.measured and is_adts(data):
        return replace(stored, measured=replace(stored.measured, flags=()))
    start = skip_tags(data, 0)
    head = data[start : start + _HEAD_SIZE]
    try:
        if any(magic in head[:12] for magic in _HAVE_NO_CLOCK):
            return stored
        if is_container(head) or head.startswith(MAGIC):
            holds = stored.measured and _plays_straight(data[start:], stored.measured.sound.seconds)
            return stored if holds else None
        return stored if find_frames(data) else None
    except ItemError:
        return None


def _plays_straight(data: bytes, seconds: float) -> bool:
    """Tells whether its header leaves no room for a gap, given how long its samples last."""
    demuxer = Demuxer(data)
    with demuxer.container:
        stated = demuxer.stated_seconds
        return not demuxer.others and stated is not None and stated - seconds < LEAST_GAP_SECONDS
