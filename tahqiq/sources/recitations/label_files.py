"""Label files, JSONL or CSV, as programs write them and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic_core import from_json

from tahqiq.core.errors import BadInputError

MAX_LABEL_FILE_BYTES = 1 << 30
MAX_ROW_CHARACTERS = 100_000
MAX_TITLE_LINES = 50

_CSV_EXTENSIONS = (".csv", ".tsv")
LABEL_EXTENSIONS = (".jsonl", ".ndjson", *_CSV_EXTENSIONS)

_NUMBERS = ("sura", "aya", "aya_end", "shard")
_WORDS = ("file", "text", "speaker", "split")
_COLUMNS = (*_NUMBERS, *_WORDS)
_ALIASES = {
    "filename": "file",
    "file_name": "file",
    "surah": "sura",
    "ayah": "aya",
    "ayah_end": "aya_end",
}
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
# As spreadsheets show one: 7, '007, 7,00 or 7E+00. Not 7.000, which may mean seven thousand.
_NUMBER = re.compile(r"'?([+-]?\d{1,9}([.,]\d{1,2}|(\.\d{1,18})?[eE]\+?0?[0-8])?)")
_COMMENTS = ("#", "//", "```")


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelRow:
    """What a label file or a Parquet shard says of one recording."""

    place: str
    """Such as `line 7`."""
    file: str | None = None
    sura: int | None = None
    aya: int | None = None
    aya_end: int | None = None
    shard: int | None = None
    text: str | None = None
    speaker: str | None = None
    split: str | None = None
    fault: str | None = None
    """What is wrong with the row. The fields that could be read are still set."""


@dataclass(frozen=True, slots=True)
class LabelFile:
    rows: list[LabelRow]
    columns: frozenset[str]
    """Those that have a value in some row."""


def parse_labels(location: str, text: str) -> LabelFile:
    """Raises `BadInputError` if the file is no table of labels at all."""
    lines = io.StringIO(text, newline=None)
    is_csv = location.lower().endswith(_CSV_EXTENSIONS)
    rows = list(_csv_rows(location, lines) if is_csv else _json_rows(lines))
    if not any(row.file for row in rows):
        fault = next((f" ({row.place}: {row.fault})" for row in rows if row.fault), "")
        raise BadInputError(
            f"{location} has no row that names a `file`{fault}. "
            "Correct it or, if it holds no labels, move it out of the source."
        )
    has_value = (c for c in _COLUMNS if any(getattr(r, c) is not None for r in rows))
    return LabelFile(rows, frozenset(has_value))


def row_of(place: str, cells: Mapping[str, object]) -> LabelRow:
    values: dict[str, Any] = {}
    for key, cell in cells.items():
        column = _column(key)
        if cell is None or column not in _COLUMNS:
            continue
        try:
            value = _number(str(cell).strip()) if column in _NUMBERS else _words(cell)
            if isinstance(value, str) and column != "file":
                value = " ".join(unicodedata.normalize("NFC", value).split())
            if values.setdefault(column, value) != value:
                raise ValueError("is given twice")
        except ValueError as error:
            values.setdefault("fault", f"`{column}` {error}: {cell!r:.60}")
    return LabelRow(place=place, **values)


@lru_cache(256)
def _column(heading: str) -> str:
    name = re.sub(r"[\s-]+", "_", heading.replace("\ufeff", "").strip().lower())
    return _ALIASES.get(name, name)


@lru_cache(4096)
def _number(text: str) -> int | None:
    if (match := _NUMBER.fullmatch(text)) and (value := float(match[1].replace(",", "."))) % 1 == 0:
        return None if value == -1 else int(value)  # tlog writes -1 for "not known"
    if text.lower() in _NO_VALUE:
        return None
    raise ValueError("is not a whole number")


def _words(cell: object) -> str | None:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # pandas turns a column of numbered speakers with gaps into floats
    text = str(cell).rstrip("\0").strip()
    if isinstance(cell, list | dict | bytes) or "\0" in text:
        raise ValueError("is not text")
    if len(text) > MAX_ROW_CHARACTERS:
        raise ValueError(f"is past the limit of {MAX_ROW_CHARACTERS} characters")
    return None if text.lower() in _NO_VALUE else text


def _json_rows(lines: io.StringIO) -> Iterator[LabelRow]:
    for number, raw in enumerate(lines, 1):
        place, line = f"line {number}", raw.strip().lstrip("\ufeff")  # joined files keep their BOMs
        if len(line) > MAX_ROW_CHARACTERS:
            yield LabelRow(
                place=place, fault=f"it is past the limit of {MAX_ROW_CHARACTERS} characters"
            )
        elif line and not line.startswith(_COMMENTS):
            try:
                cells = from_json(line.removesuffix(","))
            except ValueError:
                cells = None
            if isinstance(cells, dict):
                yield row_of(place, cells)
            elif line.startswith("["):
                yield LabelRow(place=place, fault="it opens an array, and must be one JSON object")
            else:
                yield LabelRow(place=place, fault="it is not one whole JSON object")


def _csv_rows(location: str, lines: io.StringIO) -> Iterator[LabelRow]:
    header = _find_header(location, lines)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        lines_before = reader.line_num
        place = f"line {header.line + lines_before + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > lines_before + 1:  # There is no telling where the next row starts.
                raise BadInputError(
                    f"{location}, {place}: a quote is not closed. Close it."
                ) from error
            yield LabelRow(place=place, fault=f"it is not CSV ({error})")
            continue
        filled = [cell for cell in cells if cell.strip()]
        is_comment = len(filled) == 1 and filled[0].startswith(_COMMENTS)
        if not filled or is_comment or list(map(_column, cells)) == header.columns:
            continue
        named = dict(zip(header.columns, cells, strict=False))
        if any(cell.strip() for cell in cells[len(header.columns) :]):
            fault = f"it has more cells than the header: quote any {header.separator!r} in a cell"
            yield replace(row_of(place, named), fault=fault)
        else:
            yield row_of(place, named)


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    separator: str
    columns: list[str]


def _find_header(location: str, lines: io.StringIO) -> _Header:
    """Reads up to the line that names the columns, which also shows the separator."""
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for separator in ",;\t|":
            start = line[:MAX_ROW_CHARACTERS]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
            columns = list(map(_column, cells))
            known = [column for column in columns if column in _COLUMNS]
            if "file" in known and len(known) > 1:
                if len(set(known)) < len(known):
                    twice = max(known, key=known.count)
                    raise BadInputError(f"{location} has two columns `{twice}`. Remove one.")
                return _Header(number, separator, columns)
    raise BadInputError(
        f"{location} has no header, such as `file,sura,aya`, in its first {MAX_TITLE_LINES} lines. "
        "Add one or, if it holds no labels, move it out of the source."
    )
