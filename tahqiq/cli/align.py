"""`tahqiq align` times the words of one recording."""

import sys
from collections.abc import Mapping
from typing import Any

from tahqiq.cli.terminal import err, out, show, table, terminal_progress
from tahqiq.config import load_config
from tahqiq.config.find import find_config
from tahqiq.core.errors import ConfigError
from tahqiq.core.export_formats import TimelineFormat
from tahqiq.export.aligned_audio import format_of
from tahqiq.export.subtitles import rendered
from tahqiq.export.timelines import Timeline
from tahqiq.pipeline.one_file import align_audio

_SECTIONS = {"listen", "labels", "clips", "text", "text_files"}


def settings_of(config: str | None, large_aligner: str | None) -> dict[str, Any]:
    settings = load_config(find_config(config)).model_dump(include=_SECTIONS) if config else {}
    if large_aligner:
        settings["listen"] = settings.get("listen", {}) | {"large_aligner": large_aligner}
    return settings


def align(
    file: str,
    to: str | None,
    format_: TimelineFormat | None,
    text: str | None,
    riwaya: str | None,
    settings: Mapping[str, object],
) -> None:
    if to and format_of(to) != (format_ or format_of(to)):
        raise ConfigError(f"{to} is not named as a {format_} file. Leave out --format.")
    heard = align_audio(file, text, riwaya, settings=settings, progress=terminal_progress())
    for note in heard.notes:
        err.print(note, style="yellow")
    if to:
        heard.write(to)
        out.print(f"Wrote {to}, from {repr(heard)[1:-1]}.")
    elif format_:
        sys.stdout.buffer.write(rendered(heard.timeline, format_))
    else:
        _show(heard.timeline)
        out.print(f"\n{repr(heard)[1:-1]}. For each word's times, add `--to FILE.json`.")


def _show(timeline: Timeline) -> None:
    shown = table("holds", "start", "end", "confidence", "text")
    for each in timeline.segments:
        confidence = "" if each.confidence is None else f"{each.confidence:.2f}"
        shown.add_row(each.title, f"{each.start:.2f}", f"{each.end:.2f}", confidence, each.text)
    show(shown)
