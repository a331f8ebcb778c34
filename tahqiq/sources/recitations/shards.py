"""What crowd and sentence corpora share: rows of labels, with audio in files or in Parquet."""

import hashlib
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from tahqiq.clips import Claim, Clip, Riwaya
from tahqiq.containers.parquet import ParquetAudio
from tahqiq.digests import digest_of
from tahqiq.errors import BadInputError
from tahqiq.items import Blob, Reason, Rejection, Split
from tahqiq.names import is_audio, natural_order, printable, some_of, stem_of
from tahqiq.sources.checksums import Checksums, ListReader, sha256_and_md5
from tahqiq.sources.folders import ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import Hashed, Hasher
from tahqiq.sources.reading import read_text
from tahqiq.sources.recitations.indexes import (
    is_index,
    is_parquet,
    is_unrelated,
    kind_of_columns,
    kind_of_index,
)
from tahqiq.sources.recitations.label_files import (
    MAX_LABEL_FILE_BYTES,
    LabelFile,
    Row,
    parse_labels,
)
from tahqiq.sources.recitations.shard_layout import Layout, Placed, Shard
from tahqiq.sources.source import Settings, Source
from tahqiq.stage import Note, Result, Work
from tahqiq.store import Entry, Store, join, name_of, parent_of

_ID_DIGITS = 12
_SNIFFED_FILES = 5
# Labels in a subfolder with any other name are a corpus of their own, among others.
_PART_OF_A_CORPUS = re.compile(
    r"data|default|labels|manifests|metadata|train|dev|test|(shard[_-]?)?[0-9]+", re.IGNORECASE
)


class ShardSource(Source[Settings, Clip]):
    """A partition is a Parquet file, a label file, or the rows of one shard in a label file."""

    kind: ClassVar[str]
    audio_folder: ClassVar[str]
    """The folder under `../audio` that holds a folder for each shard."""
    parquet_columns: ClassVar[tuple[str, ...]]
    """Those that are read beside `audio`. The first is required."""

    def __init__(self, settings: Settings, store: Store) -> None:
        super().__init__(settings, store)
        self._lists = ListReader(store)
        self._label_digests: dict[Entry, tuple[str, str]] = {}

    @abstractmethod
    def shard_of(self, row: Row) -> str | None:
        """The name of the row's shard, which is also that of its audio's folder."""

    @abstractmethod
    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> Row: ...

    @abstractmethod
    def lack_of(self, columns: Set[str]) -> str | None:
        """What a label needs beyond these columns, if anything."""

    def split_of(self, row: Row) -> Split | None:
        return None

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        layout = Layout(store, path)
        has_tree = bool(layout.folders.list(join(layout.root, "audio", cls.audio_folder)).folders)
        own = [
            entry
            for name, entry in layout.indexes().items()
            if has_tree or "/" not in name or _PART_OF_A_CORPUS.fullmatch(name.split("/")[0])
        ]
        return any(kind_of_index(store, entry) == cls.kind for entry in own[:_SNIFFED_FILES])

    def names(self) -> list[str]:
        return sorted(self._shards, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        if name not in self._shards:
            return []
        shard = self._shards[name]
        files = [shard.index, *(shard.audio[location] for location in sorted(shard.audio))]
        lists = self._layout.folders.lists_over(
            {parent_of(e.path) for e in files}, self._layout.root
        )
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
        listed = self._lists.read(files)
        held = {printable(location) for location in shard.audio}
        audio = [entry for entry in files if entry.path in held]
        hasher = Hasher(work)
        if fault := self._fault_of_index(index, hasher, listed):
            raise BadInputError(f"{index.path}: {fault.detail}")
        if is_parquet(index.path):
            clips, checked = list(self._parquet_clips(work, index)), [index]
        else:
            hashes = hasher.hash_files(audio, listed)
            clips, checked = list(self._loose_clips(name, shard, audio, hashes)), audio
        notes = listed.notes([entry.path for entry in checked])
        if names := [entry.name for entry in shard.passed_over]:
            text = f"Not read, as they hold no labels of the kind {self.kind}: {some_of(names)}."
            notes.append(Note("Other tables", text))
        return Result(_with_distinct_ids(clips), [*notes, *ignored_notes(self._ignored(shard))])

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.store, self.settings.path)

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
        if self.kind in kinds.values():
            others |= {name for name, kind in kinds.items() if kind not in (self.kind, None)}
        shards = {name: shard for name, shard in shards.items() if name not in others}
        for name, label_file in labels.items():
            if name not in others:
                shards |= self._divide(name, indexes[name], label_file)
        self._layout.share_out_unlabelled(shards, indexes)
        if others:
            first = shards[min(shards, key=natural_order)]
            first.passed_over = [entry for name, entry in indexes.items() if name in others]
        return shards

    def _divide(self, name: str, index: Entry, labels: LabelFile) -> dict[str, Shard]:
        if lack := self.lack_of(labels.columns):
            fault = f"No row of {index.path} has {lack}. Check its columns' names and values."
            return {name: Shard(index, fault=fault)}
        shards: dict[str, Shard] = {}
        for row in labels.rows:
            part = self.shard_of(row)
            key = f"{name}/{part}" if part else name
            if key not in shards:
                shards[key] = Shard(index)
            self._layout.add_row(shards[key], row, part and f"{self.audio_folder}/{part}")
        return shards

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
            for entry in self._layout.folders.list(folder).files
            if entry.path not in used
            and not (is_audio(entry.name) or is_checksum_list(entry.name) or is_index(entry.name))
        ]

    def _loose_clips(
        self, name: str, shard: Shard, audio: Sequence[Entry], hashes: Mapping[str, Hashed]
    ) -> Iterator[Clip]:
        sizes = {entry.path: entry.size for entry in audio}
        labelled = {printable(placed.location) for placed in shard.rows if placed.location}
        unlabelled = [Placed(Row(place=""), path) for path in sizes if path not in labelled]
        for placed in (*shard.rows, *unlabelled):
            row, path = placed.row, printable(placed.location or shard.index.path)
            hashed = hashes.get(path, Hashed(None))
            clip = self._clip(name, row, Blob(path, size=sizes.get(path)), hashed)
            if not row.place:
                detail = f"No row of {printable(shard.index.name)} names it. Add one, or remove it."
                yield clip.rejected(Reason.NO_LABEL, detail)
            elif placed.location and path not in sizes:
                detail = self._layout.folders.fault(parent_of(placed.location)) or (
                    f"{shard.index.name} names it, but there is no such file. "
                    "Copy it here, or remove its row."
                )
                yield clip.rejected(Reason.INCOMPLETE, detail)
            else:
                yield self._judged(clip, row, shard.index)

    def _parquet_clips(self, work: Work, index: Entry) -> Iterator[Clip]:
        name = work.partition.name
        with closing(ParquetAudio(self.store, index.path, whole=True)) as parquet:
            if self.parquet_columns[0] not in parquet.columns:
                raise BadInputError(
                    f"{index.path} has no column `{self.parquet_columns[0]}`, which a source of "
                    f"the kind {self.kind!r} needs. It has {', '.join(parquet.columns):.200}."
                )
            with work.progress.task("Reading rows", len(parquet)) as advance:
                for number, cells in enumerate(parquet.rows(self.parquet_columns)):
                    data = cells["audio"]["bytes"] or b""
                    row = self.row_in_parquet(index.path, f"row {number}", cells)
                    blob = Blob(index.path, parquet.member(number), size=len(data))
                    hashed = Hashed(hashlib.sha256(data).hexdigest() if data else None)
                    clip = self._clip(name, row, blob, hashed)
                    if not data:
                        detail = "The row holds no audio. Nothing can be done with it."
                        clip = clip.rejected(Reason.INCOMPLETE, detail)
                    yield self._judged(clip, row, index)
                    advance(1)

    def _clip(self, shard_name: str, row: Row, blob: Blob, hashed: Hashed) -> Clip:
        # By the file's true name, so that the id does not follow the row's letter case.
        named = blob.path if hashed.sha256 and not blob.member else row.file
        file_name = name_of((named or "row").replace("\\", "/"))[:255]
        stem = stem_of(file_name) if is_audio(file_name) else file_name
        digest = hashed.sha256 or digest_of(shard_name, row.file or row.place or name_of(blob.path))
        return Clip(
            id=f"{self.settings.name}/{stem}-{digest[:_ID_DIGITS]}",
            source=self.settings.name,
            blob=blob,
            sha256=hashed.sha256,
            rejection=hashed.rejection,
            speaker=row.speaker,
            split=self.split_of(row),
            claim=Claim(
                riwaya=Riwaya.HAFS, sura=row.sura, aya=row.aya, aya_end=row.aya_end, text=row.text
            ),
        )

    def _judged(self, clip: Clip, row: Row, index: Entry) -> Clip:
        lack = self.lack_of({c for c in ("sura", "aya", "text") if getattr(row, c) is not None})
        if fault := row.fault or (lack and f"it lacks {lack}"):
            reason = Reason.NO_LABEL if clip.sha256 else Reason.UNRECOGNIZED
            return clip.rejected(reason, f"{index.name}, {row.place}: {fault}. Correct the row.")
        return clip


def _with_distinct_ids(clips: Sequence[Clip]) -> list[Clip]:
    """Numbers the clips that share a stem and bytes, in an order that the rows' order cannot move.

    Those whose labels differ all go on, as only listening can tell which is right.
    """
    counts = Counter(clip.id for clip in clips)
    repeats = [(place, clip) for place, clip in enumerate(clips) if counts[clip.id] > 1]
    repeats.sort(key=lambda pair: (bool(pair[1].rejection), _labelling(pair[1]), pair[1].blob.path))
    distinct = list(clips)
    seen: Counter[str] = Counter()
    firsts: dict[tuple[str, str], str] = {}
    for place, clip in repeats:
        seen[clip.id] += 1
        own_id = clip.id if seen[clip.id] == 1 else f"{clip.id}~{seen[clip.id]}"
        first = firsts.setdefault((clip.id, _labelling(clip)), own_id)
        distinct[place] = replace(clip, id=own_id)
        if first != own_id:
            detail = f"It repeats {first}, with the same audio and label. Nothing needs doing."
            distinct[place] = distinct[place].rejected(Reason.DUPLICATE, detail)
    return distinct


def _labelling(clip: Clip) -> str:
    return repr((clip.claim, clip.speaker, clip.split))
