"""Tells label files and Parquet shards from other files, and one kind of them from another."""

import re
import zlib
from collections.abc import Iterable, Set
from contextlib import closing, suppress
from functools import partial
from itertools import islice

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.names import AUDIO_EXTENSIONS
from tahqiq.quran.search import find
from tahqiq.sources.tables.columns import HEADINGS, columns_of, spelled
from tahqiq.sources.tables.label_files import (
    LABEL_EXTENSIONS,
    Index,
    LabelFile,
    parse_labels,
    read_table_text,
)
from tahqiq.sources.tables.split_names import ANY_SPLIT, split_named
from tahqiq.sources.text_tables import LongTitleError
from tahqiq.store import Entry, Store, join, parent_of
from tahqiq.store.containers.parquet import NoAudioError, ParquetAudio
from tahqiq.store.reading import text_of

_SNIFFED_BYTES = 1 << 16
_MOST_SNIFFED_BYTES = 1 << 20
_SNIFFED_ROWS = 20
_SNIFFED_WORDS = 6
_ARABIC = re.compile("[\u0621-\u064a]")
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
    try:
        parse_labels(name, text[:_SNIFFED_BYTES])
    except BadInputError as error:
        if isinstance(error, LongTitleError):
            return False
    named = list(filter(None, map(audio_name_in, lines[:100])))
    if 20 * len(named) < len(lines[:100]):
        return True
    header = re.findall(r'"([^"]*)"\s*:', lines[0]) or re.findall(r'[^,;\t|"]+', lines[0])
    others = {spelled(heading) for heading in header}.difference(HEADINGS["file"])
    is_about_sound = bool(others) and all(map(_MEASUREMENT.search, others))
    is_held_out = split_named(name) in (Split.VALID, Split.TEST)
    return is_about_sound or not (is_held_out or labelled.isdisjoint(named))


def may_be_labels(store: Store, file: Entry) -> bool:
    """Says whether a file gives labels, or would if it could be read."""
    if is_parquet(file.name) or not is_index(file.name):
        return is_parquet(file.name) or is_unread_labels(file.name)
    try:
        start = start_of(store, file)
    except (BadInputError, OSError):
        return True
    has_rows = len(start.strip().splitlines()) > 1
    return not (has_rows and is_unrelated(file.name, start))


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
    for size in (_SNIFFED_BYTES, _MOST_SNIFFED_BYTES):  # One row may be longer than the first.
        if entry.name.lower() == _METADATA:
            start = read_table_text(store, entry)[:size]
            is_cut = len(start) == size
        else:
            data = store.read(entry.path, size=size)
            if entry.name.endswith(".gz"):
                with suppress(zlib.error):
                    data = zlib.decompressobj(wbits=31).decompress(data, size)
            start, is_cut = text_of(data, "replace"), max(entry.size, len(data)) >= size
        if not is_cut:
            return start
        if len(lines := start.rpartition("\n")[0]) > size // 2:
            break
    return lines or start


def holds_labels(store: Store, entry: Entry) -> bool:
    """Reads only a Parquet file's footer, or a label file's first rows."""
    if is_parquet(entry.name):
        columns = parquet_columns(store, entry)
        return bool(kind_of_columns(columns) or _text_column(columns))
    return _first_labels(store, Index.of(entry)) is not None


def outranks_names(store: Store, index: Index) -> bool:
    """Says whether labels are to be read even where the files are named as everyayah's are."""
    if is_parquet(index.path):
        return holds_labels(store, index.files[0])
    if not (labels := _first_labels(store, index)):
        return False
    plainly_named = labels.columns.intersection(map(spelled, labels.headings))
    if kind_of_columns(plainly_named) or labels.columns & {"split", "offset", "riwaya"}:
        return True
    return kind_of_index(store, index) == "speech"


def kind_of_index(store: Store, index: Index) -> str | None:
    """Guesses the kind of source that labels are for, from their columns and their first texts."""
    if is_parquet(index.path):
        return _kind_of_parquet(store, index.files[0])
    if not (labels := _first_labels(store, index)):
        return None
    kind = kind_of_columns(labels.columns)
    if kind == "sentences" and store.list(join(parent_of(index.path), "../audio/iqraeval")).folders:
        return kind
    if labels.columns >= {"sura", "aya"}:
        # A sentence keeps its text whatever is heard, so only Iqra'Eval's own form is trusted.
        splits = {row.split.lower() for row in labels.rows if row.split}
        is_iqra = index.path.lower().endswith((".jsonl", ".ndjson")) and splits <= {"train", "dev"}
        return kind if is_iqra else "crowd"
    texts = _first_texts(row.text for row in labels.rows)
    if any("\ufffd" in text for text in texts) and not index.rows:
        return None
    return (kind or "crowd") if are_quran(texts) else "speech"


def _first_texts(texts: Iterable[str | None]) -> list[str]:
    return list(islice(filter(None, texts), _SNIFFED_ROWS))


def are_quran(texts: list[str]) -> bool:
    """Says whether half of them are. A long one may have a basmala, so its middle is enough."""

    def is_quoted(text: str) -> bool:
        words = [word for word in text.split() if any(map(str.isalpha, word))]
        middle = words[len(words) // 2 :][:_SNIFFED_WORDS] if len(words) > 30 else None
        return bool(find(text) or (middle and find(" ".join(middle))))

    return 2 * sum(is_quoted(text) for text in texts if _ARABIC.search(text)) >= len(texts)


def parquet_columns(store: Store, entry: Entry) -> set[str]:
    """Returns none for a file that is no whole shard."""
    with suppress(BadInputError, OSError), closing(ParquetAudio(store, entry.path)) as parquet:
        return set(parquet.columns)
    return set()


def _text_column(columns: Iterable[str]) -> str | None:
    return next((h for h, column in columns_of(tuple(columns)).items() if column == "text"), None)


def _kind_of_parquet(store: Store, entry: Entry) -> str | None:
    try:
        with closing(ParquetAudio(store, entry.path)) as parquet:
            columns = set(parquet.columns)
            if not (heading := _text_column(parquet.columns)):
                return kind_of_columns(columns)
            cells = (row[heading] for row in parquet.rows([heading]))
            texts = _first_texts(cell for cell in cells if isinstance(cell, str))
    except (BadInputError, OSError):
        return None
    # Iqra'Eval has sentences of ordinary Arabic too, read as the Quran is.
    is_iqra = columns >= {"id", "sentence"} and any(map(_ARABIC.search, texts))
    return (kind_of_columns(columns) or "crowd") if is_iqra or are_quran(texts) else "speech"


def _first_labels(store: Store, index: Index) -> LabelFile | None:
    try:
        labels = index.labels(partial(start_of, store), most_rows=10 * _SNIFFED_ROWS)
    except (BadInputError, OSError):
        return None
    return labels if "text" in labels.columns or labels.columns >= {"sura", "aya"} else None
