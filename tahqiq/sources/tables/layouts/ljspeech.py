"""Reads LJSpeech: lines of `ID|TEXT|NORMALIZED TEXT` with no header, and the audio in `wavs/`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from tahqiq.core.errors import BadInputError
from tahqiq.sources.tables.indexes import holds_labels, is_index, start_of
from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.sources.text_tables import COMMENTS
from tahqiq.store import Entry, name_of, parent_of
from tahqiq.store.reading import lines_of

_LINE = re.compile(r"[^|,;\t]++\|.*[^\W\d_]")


def find(corpus: Corpus) -> Iterator[Index]:
    for entry in corpus.files:
        if is_index(entry.name) and entry.name.lower().endswith((".csv", ".txt")):
            beside = map(name_of, corpus.folders.list(parent_of(entry.path)).folders)
            if (entry.name.lower() == "metadata.csv" or "wavs" in beside) and _fits(corpus, entry):
                yield Index(entry.path, (entry,), "LJSpeech", partial(_rows, entry))


def _fits(corpus: Corpus, entry: Entry) -> bool:
    with suppress(BadInputError, OSError):
        fits = [bool(_LINE.match(line)) for _, line in _lines(start_of(corpus.store, entry))]
        return 2 * sum(fits) > len(fits) and not holds_labels(corpus.store, entry)
    return False


def _rows(entry: Entry, read: Read) -> Iterator[LabelRow]:
    """Takes the text as it is written, as Lhotse does. A quote in it is just a character."""
    rows = [(number, line.split("|")) for number, line in _lines(read(entry))]
    # Piper's form of it is `ID|SPEAKER|TEXT`.
    threes = [cells for _, cells in rows if len(cells) == 3]
    one_word = [len(second.split()) == 1 for _, second, _ in threes]
    has_speakers = all(one_word) and any(len(third.split()) > 3 for _, _, third in threes)
    for number, cells in rows:
        columns = ("file", "speaker", "text") if has_speakers else ("file", "text")
        fault = None if len(cells) in (2, 3) else "it is not `ID|TEXT` or `ID|TEXT|NORMALIZED TEXT`"
        yield row_of(f"line {number}", dict(zip(columns, cells, strict=False)), fault)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if line.strip("|,; \t") and not line.startswith(COMMENTS):
            yield number, line
