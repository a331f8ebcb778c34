"""Reads Kaldi's data folders: `wav.scp` and `text`, with `utt2spk` and `segments` if given."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from tahqiq.core.errors import BadInputError
from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import COMMAND, ONE_CHANNEL, Corpus, keyed_lines
from tahqiq.store import Entry, parent_of

_NAMES = ("wav.scp", "text", "utt2spk", "segments")
_IN_ARCHIVE = re.compile(r":\d+$")


def find(corpus: Corpus) -> Iterator[Index]:
    for entry in corpus.files:
        if entry.name == "wav.scp":
            beside = corpus.folders.list(parent_of(entry.path)).files
            # Notepad adds `.txt` to a name that has no extension.
            named = {e.name.removesuffix(".txt"): e for e in beside} | {e.name: e for e in beside}
            files = {name: named[name] for name in _NAMES if name in named}
            rows = partial(_rows, files)
            yield Index(entry.path, (*files.values(),), "Kaldi", rows, has_free_paths=True)


def _rows(files: Mapping[str, Entry], read: Read) -> Iterator[LabelRow]:
    """Yields a row for each utterance that has a text, a segment or a recording of its own."""
    tables = {name: _table(entry, read) for name, entry in files.items()}
    recordings, texts = tables["wav.scp"], tables.get("text", {})
    speakers, segments = tables.get("utt2spk", {}), tables.get("segments")
    for utterance in texts | (recordings if segments is None else segments):
        cells = {"text": texts.get(utterance), "speaker": speakers.get(utterance)}
        recording, fault = utterance, None
        if segments is not None:
            match segments.get(utterance, "").split():
                case [recording, start, end]:
                    cells |= {"offset": start, "end": end}
                case [recording, _, _, _]:
                    fault = ONE_CHANNEL
                case _:
                    fault = "`segments` does not give its recording, start and end"
        if not (location := recordings.get(recording)):
            fault = fault or f"its recording {recording!r:.60} is not listed"
        elif location.endswith("|"):
            fault = f"{location!r:.100} {COMMAND}"
        elif _IN_ARCHIVE.search(location):
            fault = f"{location!r:.100} is a place in an archive. Save it as a file"
        else:
            cells["file"] = location.strip('"')
        yield row_of(f"utterance {utterance:.100}", cells, fault)


def _table(entry: Entry, read: Read) -> dict[str, str]:
    table: dict[str, str] = {}
    for number, key, value in keyed_lines(read(entry)):
        if not key.startswith("#") and table.setdefault(key, value) != value:
            raise BadInputError(
                f"{entry.path}, line {number}: {key:.100} is given twice. Keep one."
            )
    return table
