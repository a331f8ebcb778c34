"""Chooses the layout in which a corpus is read."""

from collections.abc import Sequence

from tahqiq.sources.tables.indexes import holds_labels, is_index, may_be_labels
from tahqiq.sources.tables.label_files import Index
from tahqiq.sources.tables.layouts import (
    kaldi,
    lhotse,
    librispeech,
    ljspeech,
    nemo,
    sidecars,
    spontaneous,
)
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.store import Entry, parent_of

_LAYOUTS = (nemo.find, lhotse.find, kaldi.find, librispeech.find, ljspeech.find, spontaneous.find)
"""A corpus is often kept in several of these at once, so only the first that is found is read."""


def indexes_of(corpus: Corpus, *, with_sidecars: bool) -> list[Index]:
    """Returns the corpus's tables and, unless one of them gives labels, its layout's indexes."""
    tables = [entry for entry in corpus.files if is_index(entry.name)]
    is_exported = corpus.folders.is_exported
    for find in _LAYOUTS:
        # An export that was written into its corpus only repeats it.
        found = [i for i in find(corpus) if not is_exported(parent_of(i.path), corpus.root)]
        if found:
            others = _unread(tables, found)
            if not any(holds_labels(corpus.store, entry) for entry in others):
                return [*found, *map(Index.of, others)]
    if with_sidecars and not any(holds_labels(corpus.store, entry) for entry in tables):
        found = list(sidecars.find(corpus))
        # Nothing is transcribed while labels that could not be read may hold it out.
        has_text = any(index.needs_text for index in found)
        others = _unread(corpus.files, found)
        if has_text or not any(may_be_labels(corpus.store, entry) for entry in others):
            return [*found, *map(Index.of, _unread(tables, found))]
    return list(map(Index.of, tables))


def _unread(files: Sequence[Entry], indexes: Sequence[Index]) -> list[Entry]:
    read = {entry.path for index in indexes for entry in index.files}
    return [entry for entry in files if entry.path not in read]
