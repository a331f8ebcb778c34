"""Reads crowd and sentence corpora: rows of labels, with audio in files or in Parquet."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Rejection
from tahqiq.core.names import is_audio, natural_order, printable, some_of
from tahqiq.sources.checksums import Checksums, sha256_and_md5
from tahqiq.sources.folders import Folders, ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import Hasher
from tahqiq.sources.recitations.indexes import (
    is_index,
    is_other_parquet,
    is_parquet,
    is_unrelated,
    kind_of_columns,
    kind_of_index,
)
from tahqiq.sources.recitations.label_files import MAX_LABEL_FILE_BYTES, LabelFile, parse_labels
from tahqiq.sources.recitations.shard_clips import ClipMaker
from tahqiq.sources.recitations.shard_form import ShardFormat
from tahqiq.sources.recitations.shard_layout import Shard, ShardLayout
from tahqiq.sources.source import Settings, Source
from tahqiq.stages.stage import Note, Result, Work
from tahqiq.store import Entry, Store, join, parent_of
from tahqiq.store.reading import read_text

_SNIFFED_FILES = 5
# Labels in a subfolder with any other name are a corpus of their own, among others.
_PART_OF_A_CORPUS = re.compile(
    r"data|default|labels|manifests|metadata|train|dev|test|(shard[_-]?)?[0-9]+", re.IGNORECASE
)


class ShardSource(Source[Settings, Clip]):
    """A partition is a Parquet file, a label file, or the rows of one shard in a label file."""

    form: ClassVar[ShardFormat]

    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._label_digests: dict[Entry, tuple[str, str]] = {}

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        layout = ShardLayout(store, Folders(store), path)
        tree = join(layout.root, "audio", cls.form.audio_folder)
        has_tree = bool(layout.folders.list(tree).folders)
        own = [
            entry
            for name, entry in layout.indexes().items()
            if has_tree or "/" not in name or _PART_OF_A_CORPUS.fullmatch(name.split("/")[0])
        ]
        return any(kind_of_index(store, entry) == cls.form.kind for entry in own[:_SNIFFED_FILES])

    def names(self) -> list[str]:
        return sorted(self._shards, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        if name not in self._shards:
            return []
        shard = self._shards[name]
        files = [shard.index, *(shard.audio[location] for location in sorted(shard.audio))]
        lists = self.folders.checksum_lists({parent_of(e.path) for e in files}, self._layout.root)
        # Only their names bear on the result, and a log that grows must not make it stale.
        named = (Entry(entry.path, 0, "", 0.0) for entry in shard.passed_over)
        return [with_printable_path(entry) for entry in (*files, *lists, *named)]

    def verify(self, work: Work, files: Sequence[Entry]) -> Result[Clip]:
        name = work.partition.name
        if name not in self._shards:
            raise BadInputError(f"{self.settings.path} has no shard {name!r}.")
        shard = self._shards[name]
        if shard.fault:
            raise BadInputError(shard.fault)
        index = with_printable_path(shard.index)
        if self._is_other_parquet(index):
            return Result([], [self._passing_over([index])])
        listed = self.checksums.read(files)
        hasher = Hasher(work)
        if fault := self._fault_of_index(index, hasher, listed):
            raise BadInputError(f"{index.path}: {fault.detail}")
        maker = ClipMaker(work, self.form, shard)
        if is_parquet(index.path):
            clips, checked = maker.from_parquet(), [index]
        else:
            held = {printable(location) for location in shard.audio}
            checked = [entry for entry in files if entry.path in held]
            hashes = hasher.hash_files(checked, listed)
            clips = maker.from_files(
                checked, hashes, self.folders, has_all_labels=self._has_all_labels
            )
        notes = listed.notes([entry.path for entry in checked])
        if shard.passed_over:
            notes.append(self._passing_over(shard.passed_over))
        return Result(clips, [*notes, *ignored_notes(self._ignored(shard))])

    @cached_property
    def _layout(self) -> ShardLayout:
        return ShardLayout(self.store, self.folders, self.settings.path)

    @cached_property
    def _shards(self) -> dict[str, Shard]:
        indexes = self._layout.indexes()
        shards: dict[str, Shard] = {}
        labels: dict[str, LabelFile] = {}
        others: set[str] = set()
        for name, entry in indexes.items():
            if is_parquet(name):
                shards[name] = Shard(entry)
                continue
            text = ""
            try:
                text = read_text(self.store, with_printable_path(entry), MAX_LABEL_FILE_BYTES)
                labels[name] = parse_labels(entry.path, text)
            except BadInputError as error:
                shards[name] = Shard(entry, fault=str(error))
                if is_unrelated(text):
                    others.add(name)
        if others == indexes.keys():  # With nothing else to read, each must say why it fails.
            others.clear()
        # One folder may hold the label files of both kinds, each for a source of its own.
        kinds = {name: kind_of_columns(label_file.columns) for name, label_file in labels.items()}
        if self.form.kind in kinds.values():
            others |= {name for name, kind in kinds.items() if kind not in (self.form.kind, None)}
        shards = {name: shard for name, shard in shards.items() if name not in others}
        for name, label_file in labels.items():
            if name not in others:
                shards |= self._divide(name, indexes[name], label_file)
        self._layout.assign_unlabelled(shards, indexes)
        if others:
            first = shards[min(shards, key=natural_order)]
            first.passed_over = [entry for name, entry in indexes.items() if name in others]
        return shards

    @cached_property
    def _has_all_labels(self) -> bool:
        """Says whether every label file around the audio was read as this source's."""
        read = {shard.index.path for shard in self._shards.values() if not shard.fault}
        around = ShardLayout(self.store, self.folders, self._layout.root).indexes().values()
        unread = (entry for entry in around if entry.path not in read)
        has_fault = any(shard.fault for shard in self._shards.values())
        return not (has_fault or any(kind_of_index(self.store, entry) for entry in unread))

    def _divide(self, name: str, index: Entry, labels: LabelFile) -> dict[str, Shard]:
        if lack := self.form.missing_columns(labels.columns):
            fault = f"No row of {index.path} has {lack}. Check its columns' names and values."
            return {name: Shard(index, fault=fault)}
        shards: dict[str, Shard] = {}
        for row in labels.rows:
            part = self.form.shard_of(row)
            key = f"{name}/{part}" if part else name
            if key not in shards:
                shards[key] = Shard(index)
            self._layout.add_row(shards[key], row, part and f"{self.form.audio_folder}/{part}")
        return shards

    def _is_other_parquet(self, index: Entry) -> bool:
        """Says whether to pass it over. With nothing else to read, it must fail and say why.

        It has a partition all the same, or every run would read the footer of every shard.
        """
        kind = self.form.kind
        if not (is_parquet(index.path) and is_other_parquet(self.store, index, kind)):
            return False
        return any(kind_of_index(self.store, e) == kind for e in self._layout.indexes().values())

    def _passing_over(self, tables: Sequence[Entry]) -> Note:
        names = some_of([entry.name for entry in tables])
        text = f"Not read, as they hold no labels of the kind {self.form.kind}: {names}."
        return Note("Other tables", text)

    def _fault_of_index(self, index: Entry, hasher: Hasher, listed: Checksums) -> Rejection | None:
        if is_parquet(index.path):
            return hasher.hash_files([index], listed)[index.path].rejection
        if index not in self._label_digests:  # One label file may serve hundreds of shards.
            self._label_digests[index] = sha256_and_md5(self.store.read(index.path))
        digests = self._label_digests[index]
        return hasher.observe(index, *digests) or listed.mismatch(index.path, *digests)

    def _ignored(self, shard: Shard) -> list[str]:
        used = {shard.index.path, *shard.audio}
        return [
            entry.name
            for folder in shard.folders
            for entry in self.folders.list(folder).files
            if entry.path not in used
            and not (is_audio(entry.name) or is_checksum_list(entry.name) or is_index(entry.name))
        ]
