"""Reads label files: tables that give each recording its ayah or its text."""

import gzip
import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, Self

import pyarrow.parquet as pq

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import AUDIO_EXTENSIONS
from tahqiq.sources.tables.columns import HEADINGS, columns_of, spelled
from tahqiq.sources.tables.split_names import split_named
from tahqiq.sources.text_tables import (
    COMMENTS,
    CSV_EXTENSIONS,
    MAX_ROW_CHARACTERS,
    MAX_TITLE_LINES,
    TableRow,
    csv_rows,
    json_rows,
)
from tahqiq.store import Entry, Store
from tahqiq.store.containers.parquet import MAX_PARQUET_ROWS, damage_as_bad_input
from tahqiq.store.reading import lines_of, read_text, text_of, unreadable_as_bad_input

MAX_LABEL_FILE_BYTES = 1 << 30

LABEL_EXTENSIONS = (".jsonl", ".ndjson", *CSV_EXTENSIONS)

_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_NO_TEXT = {"", "-", "NA", "N/A", "#N/A", "nan", "NaN", "NULL", "\\N"}
"""These must match in letter case, as `null` and `none` are words that people say."""
# As spreadsheets show one: 7, '007, 7,00 or 7E+00. Not 7.000, which may mean seven thousand.
_NUMBER = re.compile(r"'?([+-]?\d{1,9}([.,]\d{1,2}|(\.\d{1,18})?[eE]\+?0?[0-8])?)")
_AYAT = re.compile(
    r"'?(?:(?P<sura>\d{1,3}):)?(?P<aya>\d{1,3})(?:[-–—−](?:(?P=sura):)?(?P<aya_end>\d{1,3}))?"
)
_SECONDS = re.compile(r"'?(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{0,9}[.,]?\d+(?:[eE][+-]?0?\d)?) ?s?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_TIMES = "offset", "duration", "end"
_FILE_THEN_LABEL = re.compile(
    rf"(.+?\.(?:{'|'.join(AUDIO_EXTENSIONS)}))\s*[\s|,;:]\s*([^\t|]+)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelRow:
    """Holds what a label file or a Parquet shard says of one recording."""

    place: str
    """It says where the row is, such as `line 7`."""
    file: str | None = None
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    shard: int | None = None
    text: str | None = None
    speaker: str | None = None
    split: str | None = None
    riwaya: str | None = None
    offset: float | None = None
    """The row is of a stretch that starts so many seconds into its file."""
    duration: float | None = None
    end: float | None = None
    fault: str | None = None
    """It says what is wrong with the row. The fields that could be read are still set."""
    exclusion: str | None = None
    """It says why the corpus's publisher would have the recording left out."""
    table: str | None = None
    """It names the file that the row is in, where a partition has several."""

    @property
    def stretch_end(self) -> float | None:
        """Says where the row's stretch ends, unless it runs to the end of its file."""
        if self.offset is None:
            return None
        return self.end if self.duration is None else round(self.offset + self.duration, 3)


@dataclass(frozen=True, slots=True)
class LabelFile:
    rows: list[LabelRow]
    columns: frozenset[str]
    """These have a value in some row."""
    headings: Mapping[str, str | None]
    """Gives the column that each heading is read as, or None for one that is not used."""


Read = Callable[[Entry], str]
"""It returns the text of a file, or only its first lines while a corpus is being recognized."""


@dataclass(frozen=True)
class Index:
    """Holds the labels of one partition: a table, a Parquet shard, or the files of a layout."""

    path: str
    """It names the partition, and relative paths start beside it. It need not be a file."""
    files: tuple[Entry, ...]
    layout: str | None = None
    """It is the name of the layout, such as `Kaldi`. A plain table has none."""
    rows: Callable[[Read], Iterable[LabelRow]] | None = None
    """It reads files that are no plain table."""
    has_free_paths: bool = False
    """Its tool takes absolute paths, and starts relative ones wherever it is run."""
    recordings: tuple[Entry, ...] = ()
    """Where the files' names alone tell these, the rows are read only for their own partition."""
    needs_text: bool = True
    """Otherwise a recording that has no text is transcribed."""

    @classmethod
    def of(cls, table: Entry) -> Self:
        return cls(table.path, (table,))

    def labels(self, read: Read, most_rows: int | None = None) -> LabelFile:
        """Stops a layout after `most_rows`, as it may have thousands of files to open."""
        if self.rows:
            return _label_file(list(islice(self.rows(read), most_rows)), {})
        return parse_labels(self.path, read(self.files[0]))


def read_table_text(store: Store, entry: Entry, encoding: str | None = None) -> str:
    """Returns a table as text, and one in Parquet as JSON lines. JSON is always Unicode."""
    name = entry.name.lower()
    with unreadable_as_bad_input(entry.path):
        if name.endswith(".parquet") and entry.size <= MAX_LABEL_FILE_BYTES:
            return _as_json_lines(store, entry)
        if name.endswith(".gz"):
            return _unpacked_text(store, entry)
    if name.endswith((".json", ".jsonl", ".ndjson", ".parquet")):
        return read_text(store, entry, MAX_LABEL_FILE_BYTES)
    try:
        return read_text(store, entry, MAX_LABEL_FILE_BYTES, encoding=encoding)
    except BadInputError as error:
        if not isinstance(error.__cause__, UnicodeDecodeError):
            raise
        raise BadInputError(
            f"{entry.path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or give the "
            "source's `encoding`, such as `encoding: windows-1256` for Excel in Arabic."
        ) from error


def parse_labels(location: str, text: str) -> LabelFile:
    """Raises `BadInputError` if the file is no table of labels at all."""
    rows: list[LabelRow] = []
    headings: dict[str, str | None] = {}
    times: set[str] = set()
    for row in _table_rows(location, text):
        rows.append(row_of(f"line {row.number}", row.cells, row.fault))
        headings.update(columns := columns_of(tuple(row.cells)))
        times.update(str(row.cells[own]).strip() for own in columns if columns[own] in _TIMES)
    require_a_file(location, rows)
    _require_clear_commas(location, times)
    return _label_file(rows, headings)


def require_a_file(location: str, rows: list[LabelRow]) -> None:
    if not any(row.file for row in rows):
        fault = next((f" ({row.place}: {row.fault})" for row in rows if row.fault), "")
        raise BadInputError(
            f"{location} has no row that names a `file`{fault}. "
            "Correct it or, if it holds no labels, move it out of the source."
        )


def _require_clear_commas(location: str, times: set[str]) -> None:
    """Refuses `1,203` beside `850`, unless another time shows that the comma is a decimal one."""
    with_commas = {time for time in times if "," in time}
    has_plain = any(time.strip("0.").replace(".", "").isdecimal() for time in times)
    if has_plain and with_commas and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise BadInputError(
            f"{location} has the time {min(with_commas)}, whose comma may be a decimal one or mark "
            "thousands. Write the times with a decimal point, and with no comma."
        )


def _label_file(rows: list[LabelRow], headings: Mapping[str, str | None]) -> LabelFile:
    has_value = (c for c in HEADINGS if any(getattr(r, c, None) is not None for r in rows))
    return LabelFile(rows, frozenset(has_value), headings)


def row_of(
    place: str, cells: Mapping[str, object], fault: str | None = None, table: str | None = None
) -> LabelRow:
    """Reads the cells by their headings. A `fault` that is given outranks any in the cells."""
    values: dict[str, Any] = {"fault": fault} if fault else {}
    columns = columns_of(tuple(cells))
    for heading, column in columns.items():
        if column is None or (cell := cells[heading]) is None:
            continue
        if column == "label" and "sura" not in _ayat(str(cell)):
            if "text" in columns.values():
                continue
            column = "text"
        try:
            for field, value in _values(column, cell).items():
                if values.setdefault(field, value) != value:
                    raise ValueError("is given twice")
            if spelled(heading) == "split" and not split_named(values.get("split", "train")):
                raise ValueError("is none of train, valid and test, so it may be held out")
        except ValueError as error:
            values.setdefault("fault", f"`{column}` {error}: {cell!r:.60}")
    row = LabelRow(place=place, table=table, **values)
    if row.offset is not None and row.stretch_end is not None and row.stretch_end <= row.offset:
        return replace(row, fault=row.fault or "its stretch does not end after it starts")
    return row


def one_line(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _values(column: str, cell: object) -> Mapping[str, object]:
    """Reads a cell, which may give several fields, as `2:1-3` does."""
    if column in ("sura", "aya", "aya_end", "shard"):
        return _numbers(column, str(cell))
    if column in _TIMES:
        return _seconds(column, _visible(str(cell)).strip())
    if column == "label":
        return _ayat(str(cell))
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # pandas turns a column of numbered speakers with gaps into floats
    text = str(cell).rstrip("\0").strip()
    if isinstance(cell, list | dict | bytes) or "\0" in text:
        raise ValueError("is not text")
    if len(text) > MAX_ROW_CHARACTERS:
        raise ValueError(f"is past the limit of {MAX_ROW_CHARACTERS} characters")
    if text in _NO_TEXT if column == "text" else text.lower() in _NO_VALUE:
        return {}
    if column == "file":
        return {column: text}
    return {column: one_line(text if column == "text" else _visible(text))}


@lru_cache(4096)
def _numbers(column: str, cell: str) -> Mapping[str, int]:
    text = _visible(cell).strip()
    if match := _NUMBER.fullmatch(text):
        value = float(match[1].replace(",", "."))
        if value.is_integer():
            return {} if value == -1 else {column: int(value)}  # tlog writes -1 for "not known"
    if text.lower() in _NO_VALUE:
        return {}
    ayat = _ayat(text)
    if ayat and (column == "aya" or (column == "sura" and "sura" in ayat)):
        return ayat
    forms = ", nor ayat such as 1-3 or 2:255" if column == "aya" else ""
    raise ValueError(f"is not a whole number{forms}")


def _seconds(column: str, text: str) -> Mapping[str, float]:
    if text.lower() in (*_NO_VALUE, "-1", "-1.0"):
        return {}
    if not (match := _SECONDS.fullmatch(text)):
        raise ValueError("is not a time in seconds, such as 12.5 or 0:01:12.5")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in match.groups())
    return {column: round(3600 * hours + 60 * minutes + seconds, 3)}


def _ayat(cell: str) -> dict[str, int]:
    match = _AYAT.fullmatch("".join(_visible(cell[:100]).split()))
    return {name: int(value) for name, value in match.groupdict().items() if value} if match else {}


def _visible(text: str) -> str:
    """Drops the direction marks that come with digits copied from Arabic text."""
    return text if text.isascii() else "".join(c for c in text if unicodedata.category(c) != "Cf")


def _table_rows(location: str, text: str) -> Iterator[TableRow]:
    def is_header(headings: list[str]) -> bool:
        columns = columns_of(tuple(headings))
        known = [heading for heading in headings if columns[heading]]
        if "file" in columns.values() and len(set(known)) < len(known):
            twice = max(known, key=known.count)
            raise BadInputError(f"{location} has two columns `{twice}`. Remove one.")
        return "file" in columns.values() and len(known) > 1

    is_txt = location.lower().endswith(".txt") and not text.lstrip().startswith("{")
    if not (is_txt or location.lower().endswith(CSV_EXTENSIONS)):
        return (r for r in json_rows(text, MAX_ROW_CHARACTERS) if not r.line.startswith(COMMENTS))
    if rows := csv_rows(location, text, is_header, spelled) or (is_txt and _bare_rows(text)):
        return rows
    raise BadInputError(
        f"{location} has no header, such as `file,sura,aya` or `file,text`, in its first "
        f"{MAX_TITLE_LINES} lines. Add one or, if it holds no labels, move it out of the source."
    )


def _bare_rows(text: str) -> Iterator[TableRow] | None:
    """Reads lines of a file's name and then its ayat or its text, if most lines are such."""
    rows = []
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if match := len(line) <= MAX_ROW_CHARACTERS and _FILE_THEN_LABEL.fullmatch(line):
            is_label = any(map(str.isalpha, match[2])) or "sura" in _ayat(match[2])
            fault = None if is_label else "its label is neither text nor ayat such as 2:255"
            rows.append(TableRow(number, line, {"file": match[1], "label": match[2]}, fault))
        elif line and not line.startswith(COMMENTS):
            rows.append(TableRow(number, line, {}, "it is not a file's name and then a label"))
    return iter(rows) if 2 * sum(not row.fault for row in rows) > len(rows) else None


def _unpacked_text(store: Store, entry: Entry) -> str:
    try:
        with store.open(entry.path) as packed, gzip.open(packed) as stream:
            data = stream.read(MAX_LABEL_FILE_BYTES + 1)
        if len(data) > MAX_LABEL_FILE_BYTES:
            raise BadInputError(
                f"{entry.path} is past the limit of {MAX_LABEL_FILE_BYTES >> 20} MiB unpacked. "
                "Split it."
            )
        return text_of(data)
    except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
        raise BadInputError(
            f"{entry.path} is not a whole gzip file of UTF-8 text. Copy it again."
        ) from error


def _as_json_lines(store: Store, entry: Entry) -> str:
    with damage_as_bad_input(entry.path), store.open(entry.path) as stream:
        file = pq.ParquetFile(stream)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        if size > MAX_LABEL_FILE_BYTES or file.metadata.num_rows > MAX_PARQUET_ROWS:
            raise BadInputError(
                f"{entry.path} is past the limit of {MAX_LABEL_FILE_BYTES >> 20} MiB or "
                f"{MAX_PARQUET_ROWS} rows. Split it."
            )
        rows = (row for batch in file.iter_batches() for row in batch.to_pylist())
        return "\n".join(json.dumps(row, ensure_ascii=False, default=str) for row in rows)
