"""Tells label files and Parquet shards from other files, and one kind of them from the other."""

import re
from collections.abc import Set
from contextlib import closing

from tahqiq.containers.parquet import NoAudioError, ParquetAudio
from tahqiq.core.errors import BadInputError
from tahqiq.core.names import AUDIO_EXTENSIONS
from tahqiq.sources.recitations.label_files import LABEL_EXTENSIONS, parse_labels
from tahqiq.store import Entry, Store
from tahqiq.store.reading import text_of

_SNIFFED_BYTES = 1 << 16
_AUDIO_NAME = re.compile(rf"\.({'|'.join(AUDIO_EXTENSIONS)})\b", re.IGNORECASE)


def is_parquet(name: str) -> bool:
    return name.lower().endswith(".parquet")


def is_index(name: str) -> bool:
    is_hidden = name.startswith((".", "~$"))  # Excel keeps `~$NAME` beside a file that is open.
    return not is_hidden and (is_parquet(name) or name.lower().endswith(LABEL_EXTENSIONS))


def is_unrelated(text: str) -> bool:
    """Says whether a file that gives no labels is some other table, and not labels gone wrong.

    A failed download is empty or a page of HTML, and labels with wrong columns still name audio.
    """
    return text.lstrip()[:1] not in ("", "<", "\0") and not _AUDIO_NAME.search(text)


def is_other_parquet(store: Store, entry: Entry, kind: str) -> bool:
    """Says whether it is a sound table of something else, and not a shard of `kind` gone wrong."""
    try:
        with closing(ParquetAudio(store, entry.path, whole=True)) as parquet:
            return kind_of_columns(set(parquet.columns)) not in (kind, None)
    except (BadInputError, OSError) as error:
        return isinstance(error, NoAudioError)


def kind_of_columns(columns: Set[str]) -> str | None:
    """Returns `crowd` or `sentences`, where the columns settle it."""
    if columns >= {"audio", "sentence"}:
        return "sentences"
    if columns >= {"file", "text", "split"} and "shard" not in columns:
        return "sentences"
    if columns >= {"audio", "label"} or columns >= {"file", "sura", "aya"}:
        return "crowd"
    return None


def kind_of_index(store: Store, entry: Entry) -> str | None:
    """Reads only a Parquet file's footer, or a label file's first rows."""
    try:
        if is_parquet(entry.name):
            with closing(ParquetAudio(store, entry.path)) as parquet:
                return kind_of_columns(set(parquet.columns))
        start = text_of(store.read(entry.path, size=_SNIFFED_BYTES), "ignore")
        return kind_of_columns(parse_labels(entry.path, start).columns)
    except (BadInputError, OSError):
        return None
