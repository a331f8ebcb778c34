"""Reads LibriSpeech: `SUBSET/SPEAKER/CHAPTER/`, with a `.trans.txt` in each chapter."""

from collections.abc import Iterator, Sequence
from functools import partial

from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import Corpus, keyed_lines
from tahqiq.store import Entry, join, name_of, parent_of, relative_to

_NUMBERED_LEVELS = 2


def find(corpus: Corpus) -> Iterator[Index]:
    """Gives one index to each subset, as there are thousands of chapters."""
    named = (f for f in corpus.folders.subfolders(corpus.root) if not name_of(f).isdecimal())
    for subset in (corpus.root, *named):
        if files := tuple(_transcripts(corpus, subset, _NUMBERED_LEVELS)):
            rows = partial(_rows, subset, files)
            yield Index(join(subset, "transcripts"), files, "LibriSpeech", rows)


def _transcripts(corpus: Corpus, folder: str, depth: int) -> Iterator[Entry]:
    files = corpus.folders.list(folder).files
    yield from (e for e in files if e.name.endswith(".trans.txt") and not e.name.startswith("."))
    for child in corpus.folders.subfolders(folder) if depth else ():
        if name_of(child).isdecimal():
            yield from _transcripts(corpus, child, depth - 1)


def _rows(subset: str, files: Sequence[Entry], read: Read) -> Iterator[LabelRow]:
    for entry in files:
        for number, key, text in keyed_lines(read(entry)):
            file = relative_to(f"{parent_of(entry.path)}/{key}", subset)
            cells = {"file": file, "text": text, "speaker": key.partition("-")[0]}
            yield row_of(f"line {number}", cells, table=entry.name)
