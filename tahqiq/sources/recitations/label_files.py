"""Reads label files: tables that give each recording its ayah or its text."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from tahqiq.core.errors import BadInputError
from tahqiq.sources.text_tables import (
    COMMENTS,
    CSV_EXTENSIONS,
    MAX_TITLE_LINES,
    TableRow,
    column_name,
    csv_rows,
    json_rows,
)

MAX_LABEL_FILE_BYTES = 1 << 30
MAX_ROW_CHARACTERS = 100_000

LABEL_EXTENSIONS = (".jsonl", ".ndjson", *CSV_EXTENSIONS)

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
    fault: str | None = None
    """It says what is wrong with the row. The fields that could be read are still set."""


@dataclass(frozen=True, slots=True)
class LabelFile:
    rows: list[LabelRow]
    columns: frozenset[str]
    """These have a value in some row."""


def parse_labels(location: str, text: str) -> LabelFile:
    """Raises `BadInputError` if the file is no table of labels at all."""
    rows = list(map(_label_row, _table_rows(location, text)))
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
    name = column_name(heading)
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


def _label_row(row: TableRow) -> LabelRow:
    label = row_of(f"line {row.number}", row.cells)
    return replace(label, fault=row.fault) if row.fault else label


def _table_rows(location: str, text: str) -> Iterator[TableRow]:
    def is_header(columns: list[str]) -> bool:
        known = [column for column in columns if column in _COLUMNS]
        if "file" in known and len(set(known)) < len(known):
            twice = max(known, key=known.count)
            raise BadInputError(f"{location} has two columns `{twice}`. Remove one.")
        return "file" in known and len(known) > 1

    if not location.lower().endswith(CSV_EXTENSIONS):
        return (r for r in json_rows(text, MAX_ROW_CHARACTERS) if not r.line.startswith(COMMENTS))
    if rows := csv_rows(location, text, is_header, _column):
        return rows
    raise BadInputError(
        f"{location} has no header, such as `file,sura,aya`, in its first {MAX_TITLE_LINES} lines. "
        "Add one or, if it holds no labels, move it out of the source."
    )
