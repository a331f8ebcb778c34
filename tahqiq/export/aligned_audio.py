"""Gives one recording's timeline as DataFrames, as a file, and as a player in a notebook."""

import base64
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, cast, get_args

from tahqiq.audio.decode import decode
from tahqiq.audio.mp3_encoding import encode_mp3
from tahqiq.core.errors import ConfigError
from tahqiq.core.export_formats import TimelineFormat
from tahqiq.core.names import counted
from tahqiq.core.sound import HEARING_RATE
from tahqiq.export.subtitles import rendered
from tahqiq.export.timelines import Segment, SpokenWord, Timeline
from tahqiq.store import Store, name_of, resolve

if TYPE_CHECKING:
    import pandas as pd

PLAYED_SECONDS = 900
"""A notebook stores its player's sound, which for this long takes about 5 MB."""

_DTYPES = {"sura": "Int64", "aya": "Int64", "word": "Int64", "confidence": "float64"}
# The handlers are attributes, because notebooks do not all run the scripts in an output.
_MARK = (
    "for (const word of this.parentNode.querySelectorAll('[data-start]')) word.style.background = "
    "word.dataset.start <= this.currentTime && this.currentTime < word.dataset.end "
    "? '#2a9d8f66' : ''"
)
_SEEK = (
    "const start = event.target.dataset.start, audio = this.parentNode.querySelector('audio'); "
    "if (start) { audio.currentTime = start; audio.play() }"
)


def format_of(path: str | os.PathLike[str]) -> TimelineFormat:
    if (suffix := PurePath(path).suffix[1:].lower()) not in get_args(TimelineFormat):
        raise ConfigError(f"{path} names no format. End it in .json, .srt, .vtt or .TextGrid.")
    return cast(TimelineFormat, suffix)


@dataclass(frozen=True, repr=False)
class AlignedAudio:
    timeline: Timeline
    notes: Sequence[str] = ()
    """These sentences say where the sound is not what was expected."""

    def __repr__(self) -> str:
        ayat = [segment.title for segment in self.timeline.segments if segment.aya]
        place = " to ".join(dict.fromkeys([*ayat[:1], *ayat[-1:]]))
        words = counted(sum(len(segment.words) for segment in self.timeline.segments), "word")
        return f"<{name_of(self.timeline.path)}: {place} in {self.riwaya.title()}, {words}>"

    @property
    def riwaya(self) -> str:
        return str(self.timeline.riwaya)

    @cached_property
    def words(self) -> "pd.DataFrame":
        """Gives a row for each word as it was said. A formula's words have no numbers."""
        return _frame(
            [
                _row(segment, word.word, word) | {"is_repeat": word.is_repeat}
                for segment in self.timeline.segments
                for word in segment.words
            ]
        )

    @cached_property
    def segments(self) -> "pd.DataFrame":
        """Gives a row for each ayah, formula and stretch of other speech."""
        return _frame(
            [
                _row(each, each.words[0].word if each.words else None, each)
                | {"type": each.type, "reason": each.reason}
                for each in self.timeline.segments
            ]
        )

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, SRT, VTT or a TextGrid, as the name's ending says."""
        Store().write(resolve(path), rendered(self.timeline, format_of(path)))

    def _repr_html_(self) -> str:
        audio = decode(Store().read(self.timeline.path), HEARING_RATE, PLAYED_SECONDS)
        sound = base64.b64encode(encode_mp3(audio, compression=0.8)).decode()
        notes = [repr(self)[1:-1], *self.notes]
        if self.timeline.duration > PLAYED_SECONDS:
            notes.append(f"The player has only the first {PLAYED_SECONDS // 60} minutes.")
        played = (each for each in self.timeline.segments if each.start < PLAYED_SECONDS)
        return (
            f"<div>{''.join(f'<p>{html.escape(note)}</p>' for note in notes)}"
            f'<audio controls src="data:audio/mpeg;base64,{sound}" '
            f'ontimeupdate="{html.escape(_MARK)}"></audio>'
            f'<p dir="rtl" lang="ar" style="font-size: 1.6em; line-height: 2; cursor: pointer" '
            f'onclick="{html.escape(_SEEK)}">{" ".join(map(_html_of, played))}</p></div>'
        )


def _row(segment: Segment, word: int | None, said: Segment | SpokenWord) -> dict[str, Any]:
    names = "text", "start", "end", "confidence", "text_diacritized"
    place = {"sura": segment.sura, "aya": segment.aya, "word": word}
    return place | {name: getattr(said, name) for name in names}


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows).astype(_DTYPES)


def _html_of(segment: Segment) -> str:
    spans = [(word.start, word.end, word.shown) for word in segment.words]
    spans.append((segment.start, segment.start if spans else segment.end, f"[{segment.title}]"))
    return " ".join(
        f'<bdi data-start="{start}" data-end="{end}">{html.escape(text)}</bdi>'
        for start, end, text in spans
    )
