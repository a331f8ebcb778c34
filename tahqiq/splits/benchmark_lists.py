"""Reading what `split.exclude` names. No audio is read here, so it is cheap to do on each run."""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.names import is_audio, is_litter, stem_of
from tahqiq.sources.checksums import parse_line
from tahqiq.store import Entry, Store, is_url, name_of, parent_of, relative_to, resolve
from tahqiq.store.reading import read_text

MAX_BENCHMARK_LIST_BYTES = 256 << 20
HOLDOUT = "tlog_holdout"

_SHA256_DIGITS = 64
_ARCHIVES = (".parquet", ".tar", ".tar.gz", ".tgz", ".zip")
_PATH_FIELDS = ("path", "audio_filepath", "file", "file_name", "audio")


@dataclass
class Listed:
    """The benchmark clips that one list or folder names."""

    location: str
    hashes: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    """The last parts of tlog names."""
    audio: list[tuple[Blob, str]] = field(default_factory=list)
    """With the stamp of the file that holds each."""
    absent: list[str] = field(default_factory=list)
    """The files that are named but not there, and that no id stands for."""


def read_listed(store: Store, location: str) -> Listed:
    listed = Listed(location)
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
    if not (listed.hashes or listed.ids or listed.audio):
        cause = "names no clip" if files else "is not there, or holds no audio"
        if listed.absent:
            cause = f"names only files that are not there, such as {listed.absent[0]}"
        raise ConfigError(
            f"split.exclude: {location} {cause}. Give a folder of audio, or a list of paths, "
            f"SHA-256 digests or `{HOLDOUT}` ids."
        )
    listed.audio = list(dict.fromkeys(listed.audio))
    return listed


def last_part(stem: str) -> str:
    """What identifies a tlog clip: the ID of `SURA_AYA_ID`."""
    return stem.rpartition("_")[2]


def _add_row(listed: Listed, row: Mapping[str, Any], store: Store, folder: str) -> None:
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
    elif not is_holdout:
        listed.absent.append(name_of(path))


def _rows(store: Store, entry: Entry) -> Iterator[Mapping[str, Any]]:
    if entry.name.lower().endswith(_ARCHIVES):
        raise ConfigError(
            f"split.exclude: {entry.path} is an archive, not a list. Unpack its audio, or run "
            "Tahqiq on it and name the manifests."
        )
    try:
        text = read_text(store, entry, MAX_BENCHMARK_LIST_BYTES)
    except BadInputError as error:
        raise ConfigError(f"split.exclude: {error}") from error
    lines = io.StringIO(text, newline=None)
    if entry.name.lower().endswith((".csv", ".tsv")):
        rows = _table_rows(lines)
    else:
        rows = _line_rows(lines, entry.path)
    try:
        for row in rows:
            yield {str(key).strip().lower(): value for key, value in row.items()}
    except csv.Error as error:
        raise ConfigError(f"split.exclude: {entry.path}: {error}. Mend the list.") from error


def _table_rows(lines: Iterator[str]) -> Iterator[Mapping[str, Any]]:
    """The header is the first line that names a known column."""
    for line in lines:
        delimiter = max(",;\t", key=line.count)
        header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter))]
        if not {"id", "sha256", *_PATH_FIELDS}.isdisjoint(header):
            yield from csv.DictReader(lines, header, delimiter=delimiter)


def _line_rows(lines: Iterator[str], path: str) -> Iterator[Mapping[str, Any]]:
    for number, raw in enumerate(lines, 1):
        line = raw.strip().lstrip("\ufeff")  # joined files keep their byte order marks
        if line.startswith("{"):
            try:
                yield from_json(line)
            except ValueError as error:
                raise ConfigError(
                    f"split.exclude: line {number} of {path} is not JSON. "
                    "Give one whole object on each line."
                ) from error
        elif (listed := parse_line(line)) and len(listed.digest) == _SHA256_DIGITS:
            yield {"sha256": listed.digest, "path": listed.name}
        elif listed and listed.name:
            yield {"path": listed.name}
        elif is_audio(line) and not line.startswith("#"):
            yield {"path": line}
        elif line and not line.startswith("#"):
            raise ConfigError(
                f"split.exclude: line {number} of {path} is no JSON object, SHA-256 digest or "
                "path of an audio file. Mend or remove it."
            )
