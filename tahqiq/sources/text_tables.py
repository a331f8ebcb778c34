"""The one reader of users' tables: CSV and JSON lines, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from math import inf
from operator import eq
from typing import Any, NamedTuple

from pydantic_core import from_json

from tahqiq.core.errors import BadInputError
from tahqiq.store.reading import lines_of

MAX_TITLE_LINES = 50
MAX_ROW_CHARACTERS = 100_000
CSV_EXTENSIONS = (".csv", ".tsv")
COMMENTS = ("#", "//", "```")

_SEPARATORS = ",;\t|"
_LONGEST_TITLE_SEEN = 1000
_QUOTED = re.compile(r'"([^"]|"")*"')
_COMMON_VOICE = "client_id"
"""A table with this column quotes no cell, so a quote that opens a sentence may never close."""


class LongTitleError(BadInputError):
    """A table has a header, but too far down."""


class TableRow(NamedTuple):
    """A row of a table. One with a `fault` still has the cells that could be read."""

    number: int
    """Its first line in the file, counted from 1."""
    line: str
    cells: Mapping[str, Any]
    fault: str | None = None


@lru_cache(256)
def column_name(heading: str) -> str:
    """Returns a heading in its plain form, so that `Aya End` and `aya-end` are both `aya_end`."""
    name = "_".join(heading.lower().replace("-", " ").split())
    return name if name.isprintable() else "".join(filter(str.isprintable, name)).strip("_")


def json_rows(text: str, max_characters: float = inf) -> Iterator[TableRow]:
    """Yields a row for each line that is not blank. A comment is a row with a fault."""
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if len(line) > max_characters:
            yield TableRow(number, "", {}, f"it is past the limit of {max_characters} characters")
        elif line:
            try:
                cells = from_json(line.removesuffix(","))
            except ValueError:
                cells = None
            if isinstance(cells, dict):
                yield TableRow(number, line, cells)
            elif line.startswith("["):
                yield TableRow(number, line, {}, "it opens an array, and must be one JSON object")
            else:
                yield TableRow(number, line, {}, "it is not one whole JSON object")


def csv_rows(
    location: str,
    text: str,
    is_header: Callable[[list[str]], bool],
    column: Callable[[str], str] = column_name,
) -> Iterator[TableRow] | None:
    """Returns the rows below the header, or None if the first lines hold no header.

    The header also shows the separator. Blank rows, comments and repeated headers are passed over.
    """
    lines = enumerate(lines_of(text), 1)
    # Spaces part the cells only of a plain text file, or a title could pass for a header.
    separators = f"{_SEPARATORS} " if location.lower().endswith(".txt") else _SEPARATORS
    for number, line in islice(lines, _LONGEST_TITLE_SEEN + 1):
        is_too_low = number > MAX_TITLE_LINES + 1
        for separator in filter(line.__contains__, _SEPARATORS) if is_too_low else separators:
            if is_header(columns := list(map(column, _loose_cells(line, separator)))):
                if is_too_low:
                    raise LongTitleError(
                        f"{location} has a title of {number - 1} lines above its header, which is "
                        f"past the limit of {MAX_TITLE_LINES} lines. Shorten the title."
                    )
                is_bare = separator == "\t" and _COMMON_VOICE in columns and '"' not in line
                return _rows_below(location, lines, separator, columns, column, is_bare=is_bare)
    return None


def _rows_below(
    location: str,
    lines: Iterator[tuple[int, str]],
    separator: str,
    columns: list[str],
    column: Callable[[str], str],
    *,
    is_bare: bool,
) -> Iterator[TableRow]:
    lines = whole_rows(lines, separator) if is_bare else lines
    following = (line for _, line in lines)  # A quoted cell may go on over several lines.
    for number, line in lines:
        reader = csv.reader(
            chain([line], following), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            cells, fault = _unquoted_cells(line) if is_bare else next(reader), None
        except csv.Error as error:
            is_too_long = "field limit" in str(error)
            too_long = f"a cell is past the limit of {MAX_ROW_CHARACTERS} characters"
            if reader.line_num > 1:  # There is no telling where the next row starts.
                other_cause = f" Or else {too_long}." if is_too_long else ""
                raise BadInputError(
                    f"{location}, line {number}: a quote is not closed. Close it.{other_cause}"
                ) from error
            if separator == "\t" and line.count("\t") + 1 == len(columns):
                cells, fault = _unquoted_cells(line), None
            else:
                cells = _loose_cells(line, separator)
                fault = too_long if is_too_long else f"it is not CSV ({error})"
        filled = [cell for cell in cells if cell.strip()]
        is_comment = len(filled) == 1 < len(columns) and filled[0].startswith(COMMENTS)
        is_header = len(cells) == len(columns) and all(map(eq, map(column, cells), columns))
        if not fault and (not filled or is_comment or is_header):
            continue
        if not fault and any(cell.strip() for cell in cells[len(columns) :]):
            fault = f"it has more cells than the header: quote any {separator!r} in a cell"
        yield TableRow(number, line, dict(zip(columns, cells, strict=False)), fault)


def whole_rows(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[tuple[int, str]]:
    """Joins the lines of a quoted cell, in a table where a quote may also be just a character.

    A quote that opens a sentence may never close, so a line that starts like a row is a new one.
    """
    first, is_open = 0, False
    parts: list[str] = []
    for number, line in lines:
        is_odd = line.count('"') % 2 == 1
        starts_a_row = separator in line.replace('""', "").partition('"')[0]
        # Sentences hold commas too, but a table of commas pairs all its quotes.
        if is_open and (not starts_a_row or separator in ",;"):
            is_open = not is_odd
        else:
            if parts:
                yield first, "\n".join(parts)
            first, parts, is_open = number, [], is_odd and f'{separator}"' in line
        parts.append(line.rstrip("\n"))
    if parts:
        yield first, "\n".join(parts)


def _unquoted_cells(line: str) -> list[str]:
    """Splits at tabs, and leaves a sentence its quotes unless a CSV writer had to add them."""
    return [
        c[1:-1].replace('""', '"') if ('""' in c or "\n" in c) and _QUOTED.fullmatch(c) else c
        for c in line.rstrip("\n").split("\t")
    ]


def _loose_cells(line: str, separator: str) -> list[str]:
    """Splits the start of one line, however it is quoted."""
    start = line[: csv.field_size_limit()]
    return next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
