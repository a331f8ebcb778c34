"""Knows the headings that people give to the columns of a table of labels."""

import re
from collections.abc import Mapping
from functools import lru_cache

from tahqiq.sources.text_tables import column_name

HEADINGS = {
    "file": (
        *("file", "path", "file_path", "filepath", "audio_filepath", "audio_path", "audio_file"),
        *("wav_file", "audio", "wav", "clip", "recording"),
    ),
    "sura": ("sura_number", "sura_no", "sura", "sura_id", "chapter", "chapter_number", "السورة"),
    "aya": (
        *("aya", "aya_number", "aya_no", "aya_start", "start_aya", "from_aya", "verse_key"),
        *("verse_number", "verse", "verse_start", "start_verse", "aya_key", "الآية"),
    ),
    "aya_end": ("aya_end", "end_aya", "to_aya", "aya_to", "last_aya", "verse_end", "end_verse"),
    "text": ("text", "sentence", "transcript", "transcription", "النص"),
    "label": ("label", "reference", "ref"),
    "speaker": ("speaker", "speaker_id", "client_id", "reciter", "reciter_id", "spk", "القارئ"),
    "split": ("split", "subset", "set"),
    "shard": ("shard",),
    "riwaya": ("riwaya", "riwayat", "rewaya", "narration", "الرواية"),
    "offset": ("offset", "start", "start_time"),
    "duration": ("duration",),
    "end": ("end", "end_time"),
}
"""Lists each column's headings. Of several in one table, the first here is read."""


@lru_cache(256)
def spelled(heading: str) -> str:
    """Returns a heading in one spelling, so that `Ayah End` is `aya_end`."""
    name = re.sub("file_?name", "file", column_name(heading))
    return re.sub("(?<=sura)h|(?<=aya)h", "", name)


@lru_cache(256)
def columns_of(headings: tuple[str, ...]) -> Mapping[str, str | None]:
    """Maps each heading to the column that it is read as, if any."""
    present = set(map(spelled, headings))
    first = {next((h for h in own if h in present), None): c for c, own in HEADINGS.items()}
    if any(first.get(heading) == "aya" for heading in present):
        first = {heading: column for heading, column in first.items() if column != "label"}
    if present.isdisjoint(HEADINGS["offset"]):  # A duration alone is the whole file's.
        first = {heading: c for heading, c in first.items() if c not in ("duration", "end")}
    return {heading: first.get(spelled(heading)) for heading in headings}
