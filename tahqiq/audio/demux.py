"""Opens a container with FFmpeg, and gives the packets of the track that a player would play."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tahqiq.audio.limits import check_length
from tahqiq.audio.stream import cut_short, damaged
from tahqiq.store.containers.media import open_container

if TYPE_CHECKING:
    from av import Packet
    from av.container import InputContainer

_OPEN_OTHER_FILES = {
    *("avisynth", "concat", "dash", "hls", "image2", "imf", "lavfi", "mlv", "rtp", "rtsp", "sap"),
    *("sdp", "vapoursynth", "vobsub", "webm_dash_manifest"),
}
_HAVE_NO_SIGNATURE = {"amrnb", "amrwb", "gsm", "sbg"}
"""FFmpeg finds these in text and in runs of one byte, and would make up sound from them."""
_CONTAINER = re.compile(
    rb"....(ftyp|moov|mdat|wide|free|skip)|\x1aE\xdf\xa3|0&\xb2u|FLV\x01"  # MP4, MKV, ASF, FLV
    rb"|\0\0\x01\xba|G(.{187}G){2}|[^\xff]...G(.{191}G){2}"  # MPEG-PS, TS and M2TS
    rb"|nut/|\.RMF|[CF]WS",
    re.DOTALL,
)
_LENGTH_SLACK_SECONDS = 0.3
_LAST_PICTURE_SECONDS = 1.0
"""A container may not say for how long its last picture is shown."""
_MOST_FRAMING_BYTES = 512


def is_container(head: bytes) -> bool:
    """Tells whether the file opens as a container, which may hold MP3 frames among others."""
    return bool(_CONTAINER.match(head))


class Demuxer:
    """Reads one file. Its times are seconds on the container's clock, which need not start at 0."""

    def __init__(self, data: bytes) -> None:
        from av.stream import Disposition

        self.container = _open(data)
        self.format = self.container.format.name.partition(",")[0]
        streams = self.container.streams
        if not (tracks := [track for track in streams.audio if track.codec_context]):
            self.container.close()
            raise damaged("The file has no sound track that can be decoded")
        self.track = next((t for t in tracks if t.disposition & Disposition.default), tracks[0])
        self.is_first_track = self.track.index == streams.audio[0].index
        self.others = [
            stream
            for stream in (*streams.audio, *streams.video)
            if stream is not self.track and not stream.disposition & Disposition.attached_pic
        ]
        self.has_lost_data = False
        """So far FFmpeg has skipped bytes, as it does to get past damage."""
        self._end = 0.0

    @property
    def others_start(self) -> float | None:
        """This is when the picture or another sound track starts, if there is one."""
        timed = ((stream.start_time, stream.time_base) for stream in self.others)
        return min(
            (float(at * unit) for at, unit in timed if at is not None and unit), default=None
        )

    @property
    def stated_seconds(self) -> float | None:
        """The header gives this length for the track. Elsewhere FFmpeg only guesses one."""
        track = self.track
        if self.format in ("flac", "mov") and track.duration and track.time_base:
            return float(track.duration * track.time_base)
        return None if self.others else self._stated_end

    def packets(self) -> Iterator["Packet[Any]"]:
        check_length(round(self.stated_seconds or 0), sample_rate=1, channels=1)
        if self.format not in ("flv", "matroska", "ogg"):
            return self.container.demux(self.track)
        return self._watching_all_tracks()

    def check_whole(self, seconds: float) -> None:
        """Refuses a file that was cut short, given for how long its track has played."""
        if end := self._stated_end:
            if end - self._end > (_LAST_PICTURE_SECONDS if self.others else _LENGTH_SLACK_SECONDS):
                raise cut_short(self._end, end)
        elif (stated := self.stated_seconds) and stated - seconds > _LENGTH_SLACK_SECONDS:
            raise cut_short(seconds, stated)

    @property
    def _stated_end(self) -> float | None:
        """These formats state no track's length, but only when the last of them ends."""
        microseconds = self.container.duration
        return microseconds / 1e6 if microseconds and self.format in ("flv", "matroska") else None

    def _watching_all_tracks(self) -> Iterator["Packet[Any]"]:
        units = {stream.index: float(stream.time_base or 0) for stream in self.container.streams}
        own, reached = self.track.index, 0
        for packet in self.container.demux():
            if (position := packet.pos) is not None:
                self.has_lost_data |= 0 < reached < position - _MOST_FRAMING_BYTES
                reached = max(reached, position) + packet.size
            if (time := packet.pts) is not None:
                end = (time + (packet.duration or 0)) * units.get(packet.stream_index, 0)
                self._end = max(self._end, end)
            if packet.stream.index == own:
                yield packet


def _open(data: bytes) -> "InputContainer":
    import av

    try:
        return open_container(data, {"format_whitelist": _formats(), "protocol_whitelist": "none"})
    except (av.FFmpegError, OSError, ValueError) as error:
        if data[4:8] == b"ftyp":
            raise damaged("The MP4 file is cut short or corrupt: its index is missing") from error
        raise damaged("The file is not audio in any known format") from error


@functools.cache
def _formats() -> str:
    import av

    return ",".join(sorted(av.formats_available - _OPEN_OTHER_FILES - _HAVE_NO_SIGNATURE))
