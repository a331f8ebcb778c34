"""Small corpora. Sources never decode, so any distinct bytes serve as audio."""

import hashlib
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.clips import Clip
from tahqiq.pipeline.detect import detect_sources
from tahqiq.sources.recitations.crowd import Crowd
from tahqiq.sources.recitations.reciters import Reciters
from tahqiq.sources.recitations.sentences import Sentences
from tahqiq.sources.speech import Speech
from tahqiq.store import Store
from tahqiq.store.tables import from_table, to_table
from tests.builders import make_config, make_context

KINDS = {"reciters": Reciters, "crowd": Crowd, "sentences": Sentences, "speech": Speech}


def put(folder, *names, data=None):
    """Each file holds its own name, unless `data` is given."""
    for name in names:
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = os.fsencode(name) if data is None else data
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def jsonl(*rows):
    return "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)


def put_parquet(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


class Run:
    """One run's view of the corpus at `folder/path`."""

    def __init__(self, folder, kind="reciters", path="corpus", store=None, **settings):
        self.config = make_config(folder, kind, path, settings)
        self.store = store or Store()
        self.source = KINDS[kind](self.config.sources[0], self.store)

    def verify(self, name, **overrides):
        context = make_context(self.config, name, store=self.store, **overrides)
        result = self.source.verify(context, self.source.files(name))
        assert from_table(Clip, to_table(Clip, result.rows)) == result.rows
        assert len({clip.id for clip in result.rows}) == len(result.rows)
        return result

    def clips(self):
        return [clip for name in self.source.names() for clip in self.verify(name).rows]

    def notes(self):
        """What the source tells of its unused files, as one text. A warning opens with `!`."""
        read = {file.path for name in self.source.names() for file in self.source.files(name)}
        told = self.source.notes(read)
        return "\n".join(f"{'!' * note.is_warning}{note.title}: {note.text}" for note in told)


def detected(folder, path="corpus"):
    """The run that a corpus gets with no config, where it is one source."""
    (source,) = detect_sources(Store(), str(folder / path))
    assert (source["name"], source["path"]) == (source["kind"], str(folder / path))
    return Run(folder, source["kind"], path)


def reasons(clips):
    """By file name."""
    return {Path(c.blob.path).name: c.rejection and c.rejection.reason for c in clips}


def notes(result):
    return {note.title: note for note in result.notes}
