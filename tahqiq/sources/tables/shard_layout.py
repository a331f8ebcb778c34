"""Finds a corpus's labels and audio, and divides them into shards."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tahqiq.core.items import Split
from tahqiq.core.names import caseless, is_audio, natural_order, printable, stem_of
from tahqiq.sources.folders import Folders
from tahqiq.sources.tables.indexes import is_index, is_parquet
from tahqiq.sources.tables.label_files import Index, LabelRow
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.sources.tables.layouts.known import indexes_of
from tahqiq.sources.tables.split_names import lies_beside_train, split_called, split_named
from tahqiq.store import Entry, Store, is_url, join, name_of, parent_of, relative_to

MAX_LABEL_DEPTH = 2
"""It is deep enough for `data/dev/0.parquet`."""

_AUDIO_FOLDERS = {"audio", "audios", "clips", "recordings", "wav", "wavs"}
"""Audio that is not beside its table is looked for in these, as Common Voice has `clips`."""
_ABSOLUTE = re.compile("([a-zA-Z]:)?/")
_RECIPE_DEPTH = 3
"""A tool may have been run this many folders above its index, as Kaldi is above `data/train`."""
_LONGEST_TAIL = 16


@dataclass(frozen=True, slots=True)
class LocatedRow:
    row: LabelRow
    location: str | None
    """Says where the row's audio is or should be, if the row tells."""


@dataclass
class Shard:
    index: Index | None
    """A crowd's folder with no labels has none."""
    rows: list[LocatedRow] = field(default_factory=list)
    audio: dict[str, Entry] = field(default_factory=dict)
    """Holds by location the files that its rows name, then those that no shard's row names."""
    folders: list[str] = field(default_factory=list)
    """It answers for the unlabelled files in these."""
    fault: str | None = None
    exclusion: str | None = None
    """It says why all of its clips are left out."""


class ShardLayout:
    def __init__(
        self, store: Store, folders: Folders, path: str, *, with_sidecars: bool = False
    ) -> None:
        self.folders = folders
        self.named_file = store.stat(path)
        self.root = parent_of(path) if self.named_file else path
        self._store, self._with_sidecars = store, with_sidecars
        self._homes: dict[tuple[str, str | None, str], list[str]] = {}
        self._files: dict[str, dict[str, Entry]] = {}

    @cached_property
    def indexes(self) -> dict[str, Index]:
        """Holds them by their names under the root, in natural order."""
        own = self.named_file
        files = list(self._search(self.root, 0 if own else MAX_LABEL_DEPTH))
        # The tables beside a file that is named do not outrank it.
        files = [e for e in files if not own or e.path == own.path or not is_index(e.name)]
        corpus = Corpus(self._store, self.folders, self.root, files)
        found = indexes_of(corpus, with_sidecars=self._with_sidecars and not own)
        if own:
            found = [index for index in found if index.path == own.path] or [Index.of(own)]
        named = {printable(relative_to(index.path, self.root)): index for index in found}
        return {name: named[name] for name in sorted(named, key=natural_order)}

    def add_row(self, shard: Shard, row: LabelRow, index: Index, audio_folder: str | None) -> None:
        """Adds a row whose audio is in `audio_folder` under `../audio`, or beside its index."""
        if row.file is None:
            shard.rows.append(LocatedRow(replace(row, fault=row.fault or "it has no `file`"), None))
            return
        written, slash, name = row.file.replace("\\", "/").rpartition("/")
        beside, key = parent_of(index.path), (index.path, audio_folder, written + slash)
        if key not in self._homes:
            self._homes[key] = self._possible_homes(beside, audio_folder, written + slash)
            if index.has_free_paths and not any(map(self.folders.audio, self._homes[key])):
                self._homes[key] = self._free_homes(beside, written + slash) or self._homes[key]
        homes = self._homes[key]
        if not homes or name == "..":
            fault = f"`file` leads outside the corpus: {row.file!r:.100}"
            shard.rows.append(LocatedRow(replace(row, fault=fault), None))
            return
        for home in homes:
            entry = self._find(home, name)
            if entry and (is_audio(entry.name) or self._is_inside(home, beside)):
                shard.audio[entry.path] = entry
                shard.rows.append(LocatedRow(row, entry.path))
                return
        # A missing file is named where the others are.
        home = next((home for home in homes if self.folders.audio(home)), homes[-1])
        shard.rows.append(LocatedRow(row, f"{home}/{name}"))

    def assign_unlabelled(self, shards: dict[str, Shard]) -> None:
        """Gives each audio file that no row names to one shard, so that none vanishes."""
        labelled = {location for shard in shards.values() for location in shard.audio}
        owners: dict[str, str] = {}
        around: dict[str, str] = {}
        index_names = {index.path: name for name, index in self.indexes.items()}
        for name in sorted(shards, key=natural_order):
            shard = shards[name]
            if not shard.index or shard.exclusion or is_parquet(shard.index.path):
                continue
            beside = parent_of(shard.index.path)
            around.setdefault(beside, index_names[shard.index.path])
            for folder in sorted({parent_of(p.location) for p in shard.rows if p.location}):
                if self._is_inside(folder, beside):
                    owners.setdefault(folder, name)
                if folder != beside and self._is_inside(parent_of(folder), beside):
                    around.setdefault(parent_of(folder), index_names[shard.index.path])
        for parent, name in around.items():
            for folder in (parent, *self.folders.subfolders(parent)):
                owners.setdefault(folder, name)
        for folder, name in owners.items():
            files = self.folders.list(folder).files
            spare = {e.path: e for e in files if is_audio(e.name) and e.path not in labelled}
            if spare and name not in shards:
                shards[name] = Shard(self.indexes[name])
            if name in shards:
                shards[name].audio.update(spare)
                shards[name].folders.append(folder)

    def unlabelled_shards(self) -> dict[str, Shard]:
        """Makes a shard of each folder of audio, for a source that has no labels at all."""
        return {
            printable(f"unlabelled{folder.removeprefix(self.root)}"): Shard(
                None, audio={entry.path: entry for entry in audio}, folders=[folder]
            )
            for folder in self.folders.walk(self.root)
            if (audio := self.folders.audio(folder))
        }

    def split_of_place(self, *locations: str) -> Split | None:
        """Returns the split that the first of these paths to name one names, below the root."""
        below = (
            relative_to(each, self.root) for each in locations if each.startswith(f"{self.root}/")
        )
        return next(filter(None, map(split_named, below)), self._split_of_root)

    @cached_property
    def _split_of_root(self) -> Split | None:
        split = split_called(name_of(self.root))
        is_held_out = split in (Split.VALID, Split.TEST)
        return split if is_held_out and lies_beside_train(self.folders, self.root) else None

    def _possible_homes(self, beside: str, audio_folder: str | None, written: str) -> list[str]:
        starts = [beside]
        if audio_folder:
            in_tree = f"{_audio_tree(beside)}/{audio_folder}"
            starts.insert(0, self.folders.as_spelled(in_tree) or in_tree)
        usual = (
            f for f in self.folders.list(beside).folders if name_of(f).lower() in _AUDIO_FOLDERS
        )
        starts += usual if not written else ()
        if is_url(written):
            starts, written = [written], ""
        homes = (join(start, written) for start in starts)
        return [home for home in homes if self._is_inside(home, beside)]

    def _free_homes(self, beside: str, written: str) -> list[str]:
        """Finds a folder where its tool would, or else where it lies in a corpus that has moved."""
        if is_url(written):
            return []
        above = [beside]
        for _ in range(_RECIPE_DEPTH):
            above.append(parent_of(above[-1]))
        if _ABSOLUTE.match(written):
            names = written.split("/")[1:-1][-_LONGEST_TAIL:]
            tails = ("/".join(names[at:]) for at in range(len(names)))
            moved = (join(start, tail) for tail in tails for start in above)
            homes = [home for home in moved if self._is_inside(home, beside)]
            if not is_url(beside) and written.startswith("/"):
                homes.insert(0, join(written))
        else:
            homes = [join(start, written) for start in above]
            if is_url(beside) or not written:
                homes = [home for home in homes if self._is_inside(home, beside)]
        return [home for home in homes if self.folders.audio(home)][:1] or homes[:1]

    def _is_inside(self, location: str, beside: str) -> bool:
        return f"{location}/".startswith((f"{self.root.rstrip('/')}/", f"{_audio_tree(beside)}/"))

    def _search(self, folder: str, depth: int) -> Iterator[Entry]:
        yield from self.folders.list(folder).files
        for child in self.folders.subfolders(folder) if depth else ():
            yield from self._search(child, depth - 1)

    def _find(self, folder: str, name: str) -> Entry | None:
        if folder not in self._files:
            self._files[folder] = _by_name(self.folders.list(folder).files)
        files = self._files[folder]
        return files.get(name) or files.get(f"/{caseless(name)}")


def _audio_tree(label_folder: str) -> str:
    return f"{parent_of(label_folder).rstrip('/')}/audio"


def _by_name(files: Sequence[Entry]) -> dict[str, Entry]:
    """Keys files by name and, where that fits only one, by `/` and the name or stem in any case."""
    alike: dict[str, list[Entry]] = {}
    for entry in files:
        for name in (entry.name, stem_of(entry.name)) if is_audio(entry.name) else (entry.name,):
            alike.setdefault(f"/{caseless(name)}", []).append(entry)
    loosely = {key: entries[0] for key, entries in alike.items() if len(entries) == 1}
    return loosely | {entry.name: entry for entry in files}
