"""Reads corpora that are rows of labels, with their audio in files or in Parquet."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence, Set
from functools import cached_property
from itertools import islice
from typing import ClassVar, TypeVar

from tahqiq.config.source import TableConfig
from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason, Rejection, Split
from tahqiq.core.names import comma_separated, counted, is_audio, natural_order, printable, stem_of
from tahqiq.core.results import Note, Result
from tahqiq.sources.checksums import Checksums, sha256_and_md5
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import Folders, ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import FileDigest, Hasher
from tahqiq.sources.passed_over import Cause, Group, unread_notes
from tahqiq.sources.source import Source
from tahqiq.sources.tables.columns import spelled
from tahqiq.sources.tables.indexes import (
    holds_labels,
    is_index,
    is_other_parquet,
    is_parquet,
    kind_of_columns,
    kind_of_index,
    parquet_columns,
)
from tahqiq.sources.tables.label_files import Index, LabelFile, read_table_text
from tahqiq.sources.tables.shard_clips import ClipMaker
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.shard_layout import Shard, ShardLayout
from tahqiq.sources.tables.split_names import ANY_SPLIT, split_called, split_named
from tahqiq.sources.tables.tables import Tables
from tahqiq.store import Entry, Store, join, name_of, parent_of, relative_to

Settings = TypeVar("Settings", bound=TableConfig)

_SNIFFED_FILES = 10
# Labels in a subfolder with any other name are a corpus of their own, among others.
_PART_OF_A_CORPUS = re.compile(
    rf"data|default|labels|manifests|metadata|{ANY_SPLIT}([\W\d_].*)?|(shard[_-]?)?[0-9]+",
    re.IGNORECASE,
)
_APART = Cause("that no table names, apart from those that are named", is_warning=True)


class ShardSource(Source[Settings, Clip]):
    """A partition is a Parquet file, a label file, or the rows of one shard in a label file."""

    form: ClassVar[ShardFormat]

    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._label_digests: dict[Entry, tuple[str, str]] = {}

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        return bool(cls.tables_of_its_kind(store, path))

    @classmethod
    def tables_of_its_kind(cls, store: Store, path: str) -> dict[str, Index]:
        """Returns those among the first few indexes of a folder, by their names there."""
        layout, tree = ShardLayout(store, Folders(store), path), cls.form.audio_folder
        has_tree = tree and layout.folders.list(join(layout.root, "audio", tree)).folders

        def is_own(name: str, index: Index) -> bool:
            top, slash, _ = name.partition("/")
            if has_tree or not slash or _PART_OF_A_CORPUS.fullmatch(top):
                return True
            # A folder of manifests is no corpus without the audio that lies around it.
            below = layout.folders.walk(join(layout.root, top))
            is_manifest = index.has_free_paths and not is_index(name_of(name))
            return is_manifest and not any(map(layout.folders.audio, below))

        first = islice((pair for pair in layout.indexes.items() if is_own(*pair)), _SNIFFED_FILES)
        return {name: each for name, each in first if kind_of_index(store, each) == cls.form.kind}

    def names(self) -> list[str]:
        return sorted(self._shards, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        if not (shard := self._shards.get(name)):
            return []
        audio = (shard.audio[location] for location in sorted(shard.audio))
        files = [*(shard.index.files if shard.index else ()), *audio]
        lists = self.folders.checksum_lists({parent_of(e.path) for e in files}, self._layout.root)
        return [with_printable_path(entry) for entry in (*files, *lists)]

    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[Clip]:
        name = context.partition.name
        if not (shard := self._shards.get(name)):
            raise BadInputError(f"{self.settings.path} has no shard {name!r}.")
        if shard.fault:
            raise BadInputError(shard.fault)
        index = shard.index
        if index and index.recordings:
            (shard,) = self._divide(name, index, index.labels(self._read)).values()
        tables = [] if not index or index.recordings else [*map(with_printable_path, index.files)]
        if tables and self._is_other_parquet(tables[0]):
            return Result([], list(Tables(others=[name]).notes(self.form.kind)))
        listed = self.checksums.read(files)
        with Hasher(context) as hasher:
            for table in tables:
                if fault := self._fault_of_table(table, hasher, listed):
                    raise BadInputError(f"{table.path}: {fault.detail}")
        maker = ClipMaker(context, self.form, shard, self._layout)
        if tables and is_parquet(tables[0].path):
            return Result(maker.from_parquet(hasher), listed.notes([tables[0].path]))
        held = {printable(location) for location in shard.audio}
        audio = [entry for entry in files if entry.path in held]
        if shard.exclusion:
            left_out = FileDigest(None, Rejection(Reason.EXCLUDED, shard.exclusion))
            hashes, notes = dict.fromkeys(held, left_out), []
        else:
            hashes = hasher.hash_files(audio, listed)
            notes = [*listed.notes(list(hashes)), *ignored_notes(self._ignored(shard))]
        return Result(maker.from_files(audio, hashes, has_all_labels=self._has_all_labels), notes)

    def describe(self, name: str) -> str:
        shard = self._shards[name]
        labels = self._tables.labels.get(self._name_of(shard))
        if shard.fault or (shard.index and is_parquet(shard.index.path)):
            return shard.fault or "A Parquet shard"
        files = counted(len(shard.audio), "audio file")
        if shard.index and shard.index.recordings:
            return f"{files}, with {counted(len(shard.index.files), 'text file')} beside them"
        if shard.exclusion or not (labels and shard.rows):
            return f"{files}, left out" if shard.exclusion else f"{files} with no label"
        read = ((spelled(heading), column) for heading, column in labels.headings.items() if column)
        columns = (h if h == column else f"{h} as {column}" for h, column in read)
        told = [counted(len(shard.rows), "row"), files]
        if speakers := {located.row.speaker for located in shard.rows} - {None}:
            told.append(counted(len(speakers), "speaker"))
        splits = Counter(filter(None, self._splits_in(shard)))
        told += (f"{count:,} in {split}" for split, count in splits.items())
        if shard.index and shard.index.rows:
            return f"{', '.join(told)}. Layout: {shard.index.layout}"
        return f"{', '.join(told)}. Columns: {', '.join(columns)}"

    def notes(self, read: Set[str]) -> list[Note]:
        notes = [*self._tables.notes(self.form.kind), *self._unheeded_splits()]
        if self._layout.named_file:
            return notes
        root = self._layout.root
        unread = unread_notes(self.folders, root, read, lambda e: Group(parent_of(e.path), _APART))
        return [*unread, *notes]

    def _unheeded_splits(self) -> Iterator[Note]:
        """Warns where `path` is too narrow to see which clips the corpus holds out."""
        root, table = self._layout.root, self._layout.named_file
        if any(split for shard in self._shards.values() for split in self._splits_in(shard)):
            return
        beside = (e.name for e in self.folders.list(root).files if table and is_index(e.name))
        names = (name_of(root), *beside)
        if held := [n for n in names if split_called(stem_of(n)) in (Split.VALID, Split.TEST)]:
            text = (
                f"Only the names below a source's `path` give splits, so nothing is held out by "
                f"{comma_separated(held)}. To heed that, make the folder around it the `path`."
            )
            yield Note("Splits", text, is_warning=True)

    @cached_property
    def _layout(self) -> ShardLayout:
        path, with_sidecars = self.settings.path, self.form.has_sidecars
        return ShardLayout(self.store, self.folders, path, with_sidecars=with_sidecars)

    def _read(self, entry: Entry) -> str:
        return read_table_text(self.store, with_printable_path(entry), self.settings.encoding)

    @cached_property
    def _tables(self) -> Tables:
        return Tables.read(self._layout.indexes, self.form, self._read)

    @cached_property
    def _shards(self) -> dict[str, Shard]:
        indexes, tables = self._layout.indexes, self._tables
        others = set(tables.others)
        if others == indexes.keys():
            if not self.form.needs_labels and (unlabelled := self._layout.unlabelled_shards()):
                return unlabelled
            others.clear()  # With nothing else to read, each must say why it fails.
        shards = {
            name: Shard(
                index, audio={e.path: e for e in index.recordings}, fault=tables.faults.get(name)
            )
            for name, index in indexes.items()
            if name not in others and name not in tables.labels
        }
        exclusions = {
            name: self.form.exclusion(name, tables.labels.keys()) for name in tables.labels
        }
        for name in sorted(exclusions, key=lambda name: bool(exclusions[name])):
            if exclusions[name]:
                shards |= self._left_out(name, indexes[name], exclusions[name], shards.values())
            else:
                shards |= self._divide(name, indexes[name], tables.labels[name])
        self._layout.assign_unlabelled(shards)
        return shards

    def _divide(self, name: str, index: Index, labels: LabelFile) -> dict[str, Shard]:
        shards: dict[str, Shard] = {}
        for row in labels.rows:
            part = self.form.shard_of(row)
            key = f"{name}/{part}" if part else name
            if key not in shards:
                shards[key] = Shard(index)
            tree = part and f"{self.form.audio_folder}/{part}"
            self._layout.add_row(shards[key], row, index, tree)
        return shards

    def _left_out(
        self, name: str, index: Index, why: str | None, others: Collection[Shard]
    ) -> dict[str, Shard]:
        """Makes a shard of the files that an outranked table names, and that no other does."""
        taken = {location for shard in others for location in shard.audio}
        (whole,) = self._divide(name, index, self._tables.labels[name]).values()
        audio = {path: entry for path, entry in whole.audio.items() if path not in taken}
        rows = [located for located in whole.rows if located.location in audio]
        return {name: Shard(index, rows, audio, exclusion=why)} if rows else {}

    def _name_of(self, shard: Shard) -> str:
        """Returns the name of a shard's table."""
        return printable(relative_to(shard.index.path, self._layout.root)) if shard.index else ""

    def _splits_in(self, shard: Shard) -> list[Split | None]:
        """Returns the split that each row is given. A Parquet shard counts as one row."""
        table = shard.index.path if shard.index else ""
        if not shard.rows:
            return [split for split in [self._layout.split_of_place(table)] if split != Split.TRAIN]
        folders = (f"{parent_of(located.location or table)}/" for located in shard.rows)
        placed = (self._layout.split_of_place(table, folder) for folder in folders)
        return list(map(self.form.split_of, (located.row for located in shard.rows), placed))

    @cached_property
    def _has_all_labels(self) -> bool:
        """Says whether all was read that could hold out a file which no row seems to name."""
        read = {s.index.path for s in self._shards.values() if s.index and not s.fault}
        around = self._layout
        if around.named_file:
            around = ShardLayout(self.store, self.folders, around.root)
        unread = (index for index in around.indexes.values() if index.path not in read)
        has_fault = any(shard.fault for shard in self._shards.values()) or any(
            (split_named(name) or labels.columns & {"split", "speaker"})
            and any(row.fault and not row.file for row in labels.rows)
            for name, labels in self._tables.labels.items()
        )
        return not (
            has_fault or any(i.rows or holds_labels(self.store, i.files[0]) for i in unread)
        )

    def _is_other_parquet(self, index: Entry) -> bool:
        """Says whether to pass it over. With nothing else to read, it must fail and say why.

        It has a partition all the same, or every run would read the footer of every shard.
        """
        kind = self.form.kind
        if not (is_parquet(index.path) and is_other_parquet(self.store, index, kind)):
            return False
        shards = (each.files[0] for each in self._layout.indexes.values() if is_parquet(each.path))
        kinds = (kind_of_columns(parquet_columns(self.store, entry)) for entry in shards)
        return bool(self._tables.labels) or kind in kinds

    def _fault_of_table(self, index: Entry, hasher: Hasher, listed: Checksums) -> Rejection | None:
        if is_parquet(index.path):
            return hasher.hash_files([index], listed)[index.path].rejection
        if index not in self._label_digests:  # One label file may serve hundreds of shards.
            self._label_digests[index] = sha256_and_md5(self.store.read(index.path))
        digests = self._label_digests[index]
        return hasher.observe(index, *digests) or listed.mismatch(index.path, *digests)

    def _ignored(self, shard: Shard) -> list[str]:
        read = {entry.path for index in self._layout.indexes.values() for entry in index.files}
        return [
            entry.name
            for folder in shard.folders
            for entry in self.folders.list(folder).files
            if entry.path not in shard.audio
            and entry.path not in read
            and not (is_audio(entry.name) or is_checksum_list(entry.name) or is_index(entry.name))
        ]
