"""Writes the times of ayat and words in the original recordings, as JSON, WebVTT and TextGrid."""

import html
from collections.abc import Iterable, Iterator

import msgspec

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.published import WORDS
from tahqiq.datasets.selection import Selection
from tahqiq.export.destination import Destination
from tahqiq.export.timelines import Timeline, timelines

_LONGEST_NAME = 50
"""So many characters of four bytes still fit in a file's name."""


def write_timings(selection: Selection, destination: Destination) -> list[float]:
    """Writes the whole of each recording that a chosen row is from, and returns their lengths."""
    if (dataset := selection.dataset) is None:
        raise ConfigError("Word times lie in the dataset. Take the rows from `open_dataset`.")
    if WORDS not in dataset.card.files:
        raise ConfigError(
            f"This version of {dataset.card.name} has no word times. "
            "Run `tahqiq run`, and export again."
        )
    lines, lengths = [], []
    wanted = {(row.origin or row).id for _, row in selection.kept(SpeechRow)}
    for timeline in (one for one in timelines(dataset) if one.id in wanted):
        stem = _stem(timeline.id)
        destination.file(f"{stem}.json").write_bytes(msgspec.json.encode(timeline) + b"\n")
        for extension, text in (("vtt", _webvtt(timeline)), ("TextGrid", _textgrid(timeline))):
            destination.file(f"{stem}.{extension}").write_bytes("\n".join([*text, ""]).encode())
        place = {"id": timeline.id, "path": timeline.path, "member": timeline.member}
        lines.append(msgspec.json.encode(place | {"stem": stem}))
        lengths.append(timeline.duration)
    destination.write_lines("recordings.jsonl", lines)
    return lengths


def _stem(id_: str) -> str:
    """Keeps an id that is a safe path. Any other also gets a hash, so that no two meet."""
    plain = "".join(c if c.isalpha() or c.isdecimal() or c in "/-" else "_" for c in id_)
    stem = "/".join(part.lstrip("-")[:_LONGEST_NAME] or "_" for part in plain.split("/"))
    return stem if stem == id_ else f"{stem}.{digest_of(id_)[:8]}"


def _webvtt(timeline: Timeline) -> Iterator[str]:
    """Gives each segment a cue, in which a timestamp stands before each word but the first."""
    yield "WEBVTT"
    for number, segment in enumerate(timeline.segments, 1):
        stamped = (
            (f"<{_clock(word.start)}>" if segment.start < word.start < segment.end else "")
            + _cue_text(word.text)
            for word in segment.words
        )
        text = " ".join(stamped) or _cue_text(segment.text) or f"[{segment.title}]"
        yield f"\n{number} {segment.title}\n{_clock(segment.start)} --> {_clock(segment.end)}"
        yield f"<c.{segment.type}>{text}</c>"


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
