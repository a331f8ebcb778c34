"""Writes the times of ayat and words in the original recordings, as JSON, WebVTT and TextGrid."""

import msgspec

from tahqiq.datasets.selection import Selection
from tahqiq.export.destination import Destination, safe_path
from tahqiq.export.recordings import timelines
from tahqiq.export.subtitles import rendered


def write_timings(selection: Selection, destination: Destination) -> list[float]:
    """Writes the whole of each recording that a chosen row is from, and returns their lengths."""
    lines, lengths = [], []
    for timeline in timelines(selection):
        stem = safe_path(timeline.id)
        destination.file(f"{stem}.json").write_bytes(rendered(timeline, "json"))
        destination.file(f"{stem}.vtt").write_bytes(rendered(timeline, "vtt"))
        destination.file(f"{stem}.TextGrid").write_bytes(rendered(timeline, "textgrid"))
        place = {"id": timeline.id, "path": timeline.path, "member": timeline.member}
        lines.append(msgspec.json.encode(place | {"stem": stem}))
        lengths.append(timeline.duration)
    destination.write_lines("recordings.jsonl", lines)
    return lengths
