"""Writes the times of ayat and words in the original recordings, for people and for apps."""

from collections.abc import Iterable, Iterator

import msgspec

from tahqiq.export.apps import APPS
from tahqiq.export.destination import Destination, safe_path
from tahqiq.export.subtitles import rendered
from tahqiq.export.timelines import Timeline

TIMING_FORMATS = "timings", *APPS


def write_timings(
    timelines: Iterable[Timeline], format: str, destination: Destination
) -> list[float]:
    """Writes one of `TIMING_FORMATS`, and returns the lengths of the recordings."""
    lengths = []

    def counted() -> Iterator[Timeline]:
        for timeline in timelines:
            lengths.append(timeline.duration)
            yield timeline

    if format in APPS:
        for name, content in APPS[format](counted()).items():
            destination.file(name).write_bytes(msgspec.json.encode(content) + b"\n")
    else:
        lines = [_write_each_form(timeline, destination) for timeline in counted()]
        destination.write_lines("recordings.jsonl", lines)
    return lengths


def _write_each_form(timeline: Timeline, destination: Destination) -> bytes:
    """Returns the recording's line of the index."""
    stem = safe_path(timeline.id)
    destination.file(f"{stem}.json").write_bytes(rendered(timeline, "json"))
    destination.file(f"{stem}.vtt").write_bytes(rendered(timeline, "vtt"))
    destination.file(f"{stem}.TextGrid").write_bytes(rendered(timeline, "textgrid"))
    place = {"id": timeline.id, "path": timeline.path, "member": timeline.member}
    return msgspec.json.encode(place | {"stem": stem})
