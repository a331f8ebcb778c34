"""Writes a recording's timeline as JSON, as subtitles, or as a TextGrid for Praat."""

import html
from collections.abc import Iterable, Iterator

import msgspec

from tahqiq.core.export_formats import TimelineFormat
from tahqiq.export.timelines import Timeline


def rendered(timeline: Timeline, format: TimelineFormat) -> bytes:
    if format == "json":
        return msgspec.json.encode(timeline) + b"\n"
    lines = {"srt": _subrip, "vtt": _webvtt, "textgrid": _textgrid}[format](timeline)
    return "\n".join([*lines, ""]).encode()


def _webvtt(timeline: Timeline) -> Iterator[str]:
    """Gives each segment a cue, in which a timestamp stands before each word but the first."""
    yield "WEBVTT"
    for number, segment in enumerate(timeline.segments, 1):
        stamped = (
            (f"<{_clock(word.start)}>" if segment.start < word.start < segment.end else "")
            + _cue_text(word.shown)
            for word in segment.words
            if word.shown
        )
        text = " ".join(stamped) or _cue_text(segment.text) or f"[{segment.title}]"
        yield f"\n{number} {segment.title}\n{_clock(segment.start)} --> {_clock(segment.end)}"
        yield f"<c.{segment.type}>{text}</c>"


def _subrip(timeline: Timeline) -> Iterator[str]:
    """Gives a cue to each breath, as a long ayah would not fit on a screen."""
    breaths = (breath for segment in timeline.segments for breath in segment.breaths)
    for number, breath in enumerate(breaths, 1):
        times = f"{_clock(breath.start)} --> {_clock(breath.end)}".replace(".", ",")
        yield f"{number}\n{times}\n{_cue_text(breath.text)}\n"


def _cue_text(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _textgrid(timeline: Timeline) -> Iterator[str]:
    tiers = {
        "segments": [(each.start, each.end, each.title) for each in timeline.segments],
        "words": [(w.start, w.end, w.text) for each in timeline.segments for w in each.words],
    }
    extent = f"xmin = 0\nxmax = {timeline.duration}"
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{extent}'
    yield f"tiers? <exists>\nsize = {len(tiers)}\nitem []:"
    for number, (name, labelled) in enumerate(tiers.items(), 1):
        intervals = [*_tiled(labelled, timeline.duration)]
        yield f'item [{number}]:\nclass = "IntervalTier"\nname = "{name}"\n{extent}'
        yield f"intervals: size = {len(intervals)}"
        for index, (start, end, text) in enumerate(intervals, 1):
            quoted = text.replace('"', '""')
            yield f'intervals [{index}]:\nxmin = {start}\nxmax = {end}\ntext = "{quoted}"'


def _tiled(
    labelled: Iterable[tuple[float, float, str]], duration: float
) -> Iterator[tuple[float, float, str]]:
    """Fills the pauses with empty intervals, as Praat allows neither gaps nor overlaps."""
    reached = 0.0
    for start, end, text in (*labelled, (duration, duration, "")):
        for edge, label in (start, ""), (end, text):
            if edge > reached:
                yield reached, edge, label
                reached = edge
