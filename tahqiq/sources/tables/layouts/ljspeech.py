"""Reads LJSpeech: lines of `ID|TEXT|NORMALIZED TEXT` with no header, and the audio in `wavs/`."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import stem_of
from tahqiq.sources.tables.indexes import holds_labels, is_index, start_of
from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.sources.text_tables import COMMENTS, whole_rows
from tahqiq.store import Entry, join, name_of, parent_of
from tahqiq.store.reading import lines_of

_LINE = re.compile(r"(?P<id>[^|,;\t]++)(?P<separator>[|,;\t]).*[^\W\d_]")


def find(corpus: Corpus) -> Iterator[Index]:
    for entry in corpus.files:
        if is_index(entry.name) and entry.name.lower().endswith((".csv", ".txt")):
            beside = map(name_of, corpus.folders.list(parent_of(entry.path)).folders)
            is_in_place = entry.name.lower() == "metadata.csv" or "wavs" in beside
            if is_in_place and (separator := _separator(corpus, entry)):
                yield Index(entry.path, (entry,), "LJSpeech", partial(_rows, entry, separator))


def _separator(corpus: Corpus, entry: Entry) -> str | None:
    """Returns `|`, or what a spreadsheet saved in its place, or None for any other table."""
    with suppress(BadInputError, OSError):
        lines = [_LINE.match(line) for _, line in _lines(start_of(corpus.store, entry))]
        separator = "|"
        if lines and lines[0] and entry.name.lower() == "metadata.csv":
            recordings = corpus.folders.audio(join(parent_of(entry.path), "wavs"))
            if lines[0]["id"].strip('"') in (stem_of(each.name) for each in recordings):
                separator = lines[0]["separator"]
        fitting = sum(line["separator"] == separator for line in lines if line)
        if 2 * fitting > len(lines) and not holds_labels(corpus.store, entry):
            return separator
    return None


def _rows(entry: Entry, separator: str, read: Read) -> Iterator[LabelRow]:
    """Takes the text as it is written, as Lhotse does."""
    lines = whole_rows(_lines(read(entry)), separator)
    rows = [(number, _cells(line, separator)) for number, line in lines]
    # Piper's form of it is `ID|SPEAKER|TEXT`.
    threes = [cells for _, cells in rows if len(cells) == 3]
    one_word = [len(second.split()) == 1 for _, second, _ in threes]
    has_speakers = all(one_word) and any(len(third.split()) > 3 for _, _, third in threes)
    for number, cells in rows:
        columns = ("file", "speaker", "text") if has_speakers else ("file", "text")
        fault = None if len(cells) in (2, 3) else "it is not `ID|TEXT` or `ID|TEXT|NORMALIZED TEXT`"
        yield row_of(f"line {number}", dict(zip(columns, cells, strict=False)), fault)


def _cells(line: str, separator: str) -> list[str]:
    """Takes a quote for just a character, unless a spreadsheet wrote the line."""
    line = line.rstrip(separator)
    if separator != "|" or line.startswith('"') or "\n" in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, strict="\n" in line))
    return line.split(separator)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if line.strip("|,; \t") and not line.startswith(COMMENTS):
            yield number, line
