"""Reads Common Voice Spontaneous Speech: `ss-corpus-LANGUAGE.tsv`, and the clips it reports."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tahqiq.core.errors import BadInputError
from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.sources.text_tables import TableRow, csv_rows
from tahqiq.store import Entry, parent_of

_MAIN = re.compile(r"ss-corpus-(.+\.tsv)")
_UNASSIGNED = "Its split is `unassigned`, so nobody has validated a text for it."


def find(corpus: Corpus) -> Iterator[Index]:
    for entry in corpus.files:
        if match := _MAIN.fullmatch(entry.name):
            beside = corpus.folders.list(parent_of(entry.path)).files
            reports = [e for e in beside if e.name == f"ss-reported-audios-{match[1]}"]
            rows = partial(_rows, entry, reports)
            yield Index(entry.path, (entry, *reports), "Common Voice", rows)


def _rows(main: Entry, reports: list[Entry], read: Read) -> Iterator[LabelRow]:
    """A reported clip lies among the others, whether or not the main table still has its row."""
    reported = {}
    for entry in reports:
        for row in _table(entry, read):
            why = (
                f"{entry.name} reports it as {row.cells.get('reason')!r:.60}. Nothing needs doing."
            )
            label = row_of(f"line {row.number}", {"file": row.cells.get("audio_file")})
            if label.file:
                reported[label.file] = replace(label, exclusion=why)
    for row in _table(main, read):
        is_unassigned = row.cells.get("split", "").strip().lower() == "unassigned"
        cells = {**row.cells, "split": None} if is_unassigned else row.cells
        label = row_of(f"line {row.number}", cells, row.fault)
        if label.file not in reported:
            yield replace(label, exclusion=_UNASSIGNED) if is_unassigned else label
    yield from reported.values()


def _table(entry: Entry, read: Read) -> Iterator[TableRow]:
    text = read(entry)
    rows = csv_rows(entry.path, text, lambda headings: "audio_file" in headings)
    if rows is None and text.strip():
        raise BadInputError(f"{entry.path} has no column `audio_file`. Download it again.")
    return rows or iter(())
