"""Reads what `split.exclude` names. No audio is read here, so it is cheap to do on each run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.names import comma_separated, is_audio, is_litter, stem_of
from tahqiq.sources.checksums import parse_line
from tahqiq.sources.text_tables import (
    COMMENTS,
    CSV_EXTENSIONS,
    TableRow,
    column_name,
    csv_rows,
    json_rows,
)
from tahqiq.store import Entry, Store, is_url, name_of, parent_of, relative_to, resolve
from tahqiq.store.reading import read_text

MAX_BENCHMARK_LIST_BYTES = 256 << 20
HOLDOUT = "tlog_holdout"

_SHA256_DIGITS = 64
_ARCHIVES = (".parquet", ".tar", ".tar.gz", ".tgz", ".zip")
_PATH_FIELDS = ("path", "audio_filepath", "file", "file_name", "audio")
_COLUMNS = {"id", "sha256", *_PATH_FIELDS}


@dataclass
class BenchmarkList:
    """Holds the benchmark clips that one list or folder names."""

    location: str
    hashes: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """These are the last parts of tlog names."""
    audio: list[tuple[Blob, str]] = field(default_factory=list)
    """Each comes with the stamp of the file that holds it."""
    absent: list[str] = field(default_factory=list)
    """These files are named but not there, and no id or hash stands for them."""


def read_benchmark_list(store: Store, location: str) -> BenchmarkList:
    listed = BenchmarkList(location)
    if entry := store.stat(location):
        files = [entry]
    else:
        files = [
            entry
            for entry in store.walk(location)
            if not is_litter(relative_to(entry.path, location))
            and (is_audio(entry.name) or entry.name.lower().endswith(".jsonl"))
        ]
    for entry in files:
        if is_audio(entry.name):
            listed.audio.append((Blob(entry.path), entry.stamp))
        else:
            for row in _rows(store, entry):
                _add_row(listed, row, store, parent_of(entry.path))
    if listed.absent:
        raise ConfigError(
            f"split.exclude: {location} names files that are not there, so their copies could end "
            f"in train: {comma_separated(listed.absent)}. "
            "Restore them, give their SHA-256, or remove their lines."
        )
    if not (listed.hashes or listed.ids or listed.audio):
        cause = "names no clip" if files else "is not there, or holds no audio"
        raise ConfigError(
            f"split.exclude: {location} {cause}. Give a folder of audio, or a list of paths, "
            f"SHA-256 digests or `{HOLDOUT}` ids."
        )
    listed.audio = list(dict.fromkeys(listed.audio))
    return listed


def last_part(stem: str) -> str:
    """Returns what identifies a tlog clip: the ID of `SURA_AYA_ID`."""
    return stem.rpartition("_")[2]


def _add_row(listed: BenchmarkList, row: Mapping[str, Any], store: Store, folder: str) -> None:
    words = {key: value.strip() for key, value in row.items() if isinstance(value, str)}
    is_holdout = row.get("id") is not None and HOLDOUT in map(str.lower, words.values())
    if is_holdout:
        id_ = str(row["id"]).strip()
        listed.ids.append(last_part(stem_of(id_) if is_audio(id_) else id_))
    if words.get("sha256"):
        listed.hashes.append(words["sha256"].lower())
    name = next(filter(None, map(words.get, _PATH_FIELDS)), None)
    if name is None:
        return
    path = resolve(name.replace("\\", "/"), folder)
    is_readable = not is_url(path) or path.startswith(("s3://", "hf://"))
    if is_readable and (entry := store.stat(path)):
        offset, size = (n if isinstance(n := row.get(k), int) else None for k in ("offset", "size"))
        listed.audio.append((Blob(path, words.get("member") or None, offset, size), entry.stamp))
    elif not (is_holdout or words.get("sha256")):
        listed.absent.append(name_of(path))


def _rows(store: Store, entry: Entry) -> Iterator[Mapping[str, Any]]:
    if entry.name.lower().endswith(_ARCHIVES):
        raise ConfigError(
            f"split.exclude: {entry.path} is an archive, not a list. Unpack its audio, or run "
            "Tahqiq on it and name the manifests."
        )
    try:
        text = read_text(store, entry, MAX_BENCHMARK_LIST_BYTES)
        if entry.name.lower().endswith(CSV_EXTENSIONS):
            rows = csv_rows(entry.path, text, lambda columns: not _COLUMNS.isdisjoint(columns))
            yield from (row.cells for row in rows or ())
        else:
            yield from (_line_cells(row, entry.path) for row in json_rows(text))
    except BadInputError as error:
        raise ConfigError(f"split.exclude: {error}") from error


def _line_cells(row: TableRow, path: str) -> Mapping[str, Any]:
    """Reads a JSON object, a checksum line or a bare path. A comment has no cells."""
    if not row.fault:
        return {column_name(key): value for key, value in row.cells.items()}
    if row.line.startswith("{"):
        raise BadInputError(
            f"line {row.number} of {path} is not JSON. Give one whole object on each line."
        )
    if (listed := parse_line(row.line)) and len(listed.digest) == _SHA256_DIGITS:
        return {"sha256": listed.digest, "path": listed.name}
    if listed and listed.name:
        return {"path": listed.name}
    if is_audio(row.line) and not row.line.startswith("#"):
        return {"path": row.line}
    if row.line.startswith(COMMENTS):
        return {}
    raise BadInputError(
        f"line {row.number} of {path} is no JSON object, SHA-256 digest or path of an audio file. "
        "Mend or remove it."
    )
