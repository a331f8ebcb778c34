"""Tells label files and Parquet shards from other files, and one kind of them from another."""

import re
from collections.abc import Set
from contextlib import closing
from itertools import islice

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.names import AUDIO_EXTENSIONS
from tahqiq.quran.search import find
from tahqiq.sources.tables.columns import HEADINGS, spelled
from tahqiq.sources.tables.label_files import (
    LABEL_EXTENSIONS,
    LabelFile,
    parse_labels,
    read_table_text,
)
from tahqiq.sources.tables.split_names import ANY_SPLIT, split_named
from tahqiq.store import Entry, Store, join, parent_of
from tahqiq.store.containers.parquet import NoAudioError, ParquetAudio
from tahqiq.store.reading import text_of

_SNIFFED_BYTES = 1 << 16
_SNIFFED_ROWS = 20
_METADATA = "metadata.parquet"
"""A Hugging Face audiofolder may keep its labels in this file, and its audio beside it."""
_LABELS = rf"((.*[ _.-])?(labels?|metadata|transcript(ion)?s)|{ANY_SPLIT})"
_LABEL_TEXT_FILE = re.compile(rf"{_LABELS}\.txt", re.IGNORECASE)
_UNREAD_LABELS = re.compile(rf"{_LABELS}\.(json|xlsx?|ods)", re.IGNORECASE)
_AUDIO_NAME = re.compile(
    rf'(?<![^\s/\\,;|"])[^\s/\\,;|"]*\.(?:{"|".join(AUDIO_EXTENSIONS)})\b', re.IGNORECASE
)
_MEASUREMENT = re.compile("duration|length|seconds|size|bytes|rate|speaker|age|gender|md5|sha|hash")


def is_parquet(name: str) -> bool:
    """Says whether it is a shard that holds its audio."""
    return name.lower().endswith(".parquet") and not f"/{name.lower()}".endswith(f"/{_METADATA}")


def is_index(name: str) -> bool:
    is_hidden = name.startswith((".", "~$"))  # Excel keeps `~$NAME` beside a file that is open.
    is_table = name.lower().endswith((".parquet", *LABEL_EXTENSIONS))
    return not is_hidden and (is_table or bool(_LABEL_TEXT_FILE.fullmatch(name)))


def is_unread_labels(name: str) -> bool:
    """Says whether it is named as labels are, but is in a format that is not read."""
    return bool(_UNREAD_LABELS.fullmatch(name))


def audio_name_in(text: str) -> str | None:
    """Returns the first name of an audio file, from its last space on and in lower case."""
    match = _AUDIO_NAME.search(text.lower())
    return match[0] if match else None


def is_unrelated(name: str, text: str, labelled: Set[str] = frozenset()) -> bool:
    """Says whether a file that gives no labels is some other table, and not labels gone wrong.

    A failed download is empty or a page of HTML, and labels with wrong columns still name audio.
    So does a table of durations, but its header says so, or others have `labelled` those names.
    """
    lines = [line for line in text[:_SNIFFED_BYTES].lower().splitlines() if line.strip()]
    if not lines or lines[0].lstrip().startswith(("<", "\0")):
        return False
    named = list(filter(None, map(audio_name_in, lines[:100])))
    if 20 * len(named) < len(lines[:100]):
        return True
    header = re.findall(r'"([^"]*)"\s*:', lines[0]) or re.findall(r'[^,;\t|"]+', lines[0])
    others = {spelled(heading) for heading in header}.difference(HEADINGS["file"])
    is_about_sound = bool(others) and all(map(_MEASUREMENT.search, others))
    is_held_out = split_named(name) in (Split.VALID, Split.TEST)
    return is_about_sound or not (is_held_out or labelled.isdisjoint(named))


def is_other_parquet(store: Store, entry: Entry, kind: str) -> bool:
    """Says whether it is a sound table of something else, and not a shard of `kind` gone wrong."""
    try:
        with closing(ParquetAudio(store, entry.path)) as parquet:
            return kind_of_columns(set(parquet.columns)) not in (kind, None)
    except (BadInputError, OSError) as error:
        return isinstance(error, NoAudioError)


def kind_of_columns(columns: Set[str]) -> str | None:
    """Returns `crowd` or `sentences`, for the columns that tlog and Iqra'Eval have."""
    if columns >= {"audio", "sentence"}:
        return "sentences"
    if columns >= {"file", "text", "split"} and "shard" not in columns:
        return "sentences"
    if columns >= {"audio", "label"} or columns >= {"file", "sura", "aya"}:
        return "crowd"
    return None


def start_of(store: Store, entry: Entry) -> str:
    """Returns the first lines of a table that is not a shard, whatever its encoding."""
    if entry.name.lower() == _METADATA:
        start = read_table_text(store, entry)[:_SNIFFED_BYTES]
    else:
        start = text_of(store.read(entry.path, size=_SNIFFED_BYTES), "replace")
    is_cut = entry.size > _SNIFFED_BYTES or len(start) == _SNIFFED_BYTES
    return (is_cut and start.rpartition("\n")[0]) or start


def holds_labels(store: Store, entry: Entry) -> bool:
    """Reads only a Parquet file's footer, or a label file's first rows."""
    if is_parquet(entry.name):
        return kind_of_index(store, entry) is not None
    return _first_labels(store, entry) is not None


def outranks_names(store: Store, entry: Entry) -> bool:
    """Says whether a table is to be read even where the files are named as everyayah's are."""
    if is_parquet(entry.name) or not (labels := _first_labels(store, entry)):
        return holds_labels(store, entry)
    plainly_named = labels.columns.intersection(map(spelled, labels.headings))
    if kind_of_columns(plainly_named) or labels.columns & {"split", "offset", "riwaya"}:
        return True
    return kind_of_index(store, entry) == "speech"


def kind_of_index(store: Store, entry: Entry) -> str | None:
    """Guesses the kind of source that a table is for, from its columns and its first texts."""
    if is_parquet(entry.name):
        try:
            with closing(ParquetAudio(store, entry.path)) as parquet:
                return kind_of_columns(set(parquet.columns))
        except (BadInputError, OSError):
            return None
    if not (labels := _first_labels(store, entry)):
        return None
    kind = kind_of_columns(labels.columns)
    if kind == "sentences" and store.list(join(parent_of(entry.path), "../audio/iqraeval")).folders:
        return kind
    if labels.columns >= {"sura", "aya"}:
        # A sentence keeps its text whatever is heard, so only Iqra'Eval's own form is trusted.
        splits = {row.split.lower() for row in labels.rows if row.split}
        is_iqra = entry.name.lower().endswith((".jsonl", ".ndjson")) and splits <= {"train", "dev"}
        return kind if is_iqra else "crowd"
    texts = list(islice(filter(None, (row.text for row in labels.rows)), _SNIFFED_ROWS))
    if any("\ufffd" in text for text in texts):
        return None
    quoted = sum(not text.isascii() and find(text) is not None for text in texts)
    return (kind or "crowd") if 2 * quoted >= len(texts) else "speech"


def _first_labels(store: Store, entry: Entry) -> LabelFile | None:
    try:
        labels = parse_labels(entry.path, start_of(store, entry))
    except (BadInputError, OSError):
        return None
    return labels if "text" in labels.columns or labels.columns >= {"sura", "aya"} else None
