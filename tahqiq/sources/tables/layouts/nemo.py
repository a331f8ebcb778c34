"""Finds NeMo's manifests: JSON lines with `audio_filepath`, which are read as any table is."""

import re
from collections.abc import Iterator
from contextlib import suppress

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import is_audio, stem_of
from tahqiq.sources.tables.indexes import start_of
from tahqiq.sources.tables.label_files import Index
from tahqiq.sources.tables.layouts.corpus import Corpus

_ROW = re.compile(r'^[ \t]*\{(?=[^\r\n]*"audio_filepath")', re.MULTILINE)


def find(corpus: Corpus) -> Iterator[Index]:
    manifests = [e for e in corpus.files if e.name.lower().endswith((".json", ".jsonl"))]
    # Some corpora have a JSON file for each recording, and those are too many to open.
    recordings = {stem_of(e.path) for e in corpus.files if manifests and is_audio(e.name)}
    for entry in manifests:
        if not (entry.name.startswith(".") or stem_of(entry.path) in recordings):
            with suppress(BadInputError, OSError):
                if _ROW.search(start_of(corpus.store, entry)):
                    yield Index(entry.path, (entry,), layout="NeMo", has_free_paths=True)
