"""`SampleTars` reads the samples of tars, as they lie or as a run published them."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tahqiq.config.sample_tars import DEFAULT_PATTERN
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError, ItemError
from tahqiq.core.items import Blob, Rejection
from tahqiq.core.names import comma_separated, natural_order
from tahqiq.core.rows import SampleTarRow
from tahqiq.datasets.published import is_dataset
from tahqiq.datasets.selection import Rows, raw_location, select_for_loader
from tahqiq.sources.folders import Folders
from tahqiq.sources.sample_tars.names import AUDIO, KeyFormat, find_tars, is_text, parse_member
from tahqiq.sources.sample_tars.samples import IndexedMember, TarContents, samples_of
from tahqiq.sources.sample_tars.texts import decode_text, oversize
from tahqiq.store import Entry, Store, is_url
from tahqiq.store.containers.blobs import MAX_OPEN_CONTAINERS, BlobReader
from tahqiq.store.containers.tar_headers import TarHeader
from tahqiq.store.containers.tar_reader import TarReader

if TYPE_CHECKING:
    import datasets

_FIELDS = {"id": "string", "channel": "string", "sample_id": "string"}
_PUBLISHED_FIELDS = {**_FIELDS, "text": "string", "duration": "float64"}
_HUGGINGFACE_VERSION = 1
_ROWS_AT_ONCE = 16
"""`datasets` holds this many rows in memory, and a row may be a long recording."""


class _IndexedSample(NamedTuple):
    fields: dict[str, Any]
    features: dict[str, Blob]
    """Only the selected ones are here."""
    home: str | None
    """This tar holds the audio, unless that is a cut."""


class SampleTars:
    """Serves samples as dicts of `id`, `channel`, `sample_id` and `features`, in stored order.

    `features` maps each feature's name to its text (`.txt`, `.json`) or its bytes. `path` is a
    folder, prefix or repository of tars, one tar, or a published dataset, whose samples also have
    `text` and `duration`. A piece cut from a long sample has its own `raw_audio`, and no other
    feature. It serves a DataLoader as a map-style dataset.

    A damaged tar raises `BadInputError`. A bad sample is left out with a warning, and listed in
    `rejected`.
    """

    def __init__(
        self,
        path: Rows,
        split: str | None = None,
        *,
        features: Iterable[str] | None = None,
        pattern: str = DEFAULT_PATTERN,
        channels: Iterable[str] = (),
        id_length: int | None = None,
        store: Store | None = None,
    ) -> None:
        self._store = store or Store()
        self._reader = self._new_reader(whole=False)
        self._selected = None if features is None else frozenset(_as_names(features))
        self._naming = KeyFormat(_as_names(channels), id_length)
        self._rejected: dict[str, Rejection] = {}
        self._tars: dict[str, Entry] = {}
        self._path = location = raw_location(path)
        if location and not (split or location.endswith(".json")):
            try:  # Tars come first, as their folder may hold some other `dataset.json`.
                self._tars = find_tars(self._store, Folders(self._store), location, pattern)
            except ConfigError:
                if not is_dataset(self._store, location):
                    raise
        self._published = None if self._tars else self._read_manifest(path, split)

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return _read(self._index[index], self._reader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yields the samples, and indexes new tars on the way, so that the first comes soon."""
        if self._published is None and "_index" not in vars(self):
            with self._new_reader(whole=True) as reader:
                for sample in self._scan(reader):
                    yield _read(sample, reader)
            return
        for home, samples in itertools.groupby(self._index, key=lambda sample: sample.home):
            group = list(samples)
            with self._new_reader(whole=self._is_mostly_wanted(home, group)) as reader:
                for sample in group:
                    # One that runs on into another tar is no reason to fetch that whole too.
                    is_at_home = all(blob.path == home for blob in sample.features.values())
                    yield _read(sample, reader if is_at_home else self._reader)

    @property
    def rejected(self) -> dict[str, Rejection]:
        """Gives by id the samples of raw tars that are left out. A dataset has `rejected.jsonl`."""
        len(self)
        return dict(self._rejected)

    def to_huggingface(self, cache_dir: str | None = None) -> "datasets.Dataset":
        """Writes a dataset to disk, with None for a feature that is lacking. Needs `datasets`."""
        from datasets import Dataset, Features, Value

        blobs = [pair for sample in self._index for pair in sample.features.items()]
        kinds = {feature: "large_string" for feature, _ in blobs}
        kinds |= {name: "large_binary" for name, blob in blobs if not is_text(blob.member or "")}
        columns = _FIELDS if self._published is None else _PUBLISHED_FIELDS
        schema = Features(
            {name: Value(kind) for name, kind in columns.items()},
            features={name: Value(kinds[name]) for name in sorted(kinds)},
        )
        tars = [self._store.stat(tar) for tar in sorted({blob.path for _, blob in blobs})]
        return Dataset.from_generator(
            lambda: ({**one, "features": dict.fromkeys(kinds) | one["features"]} for one in self),
            schema,
            cache_dir=cache_dir,
            fingerprint=digest_of(_HUGGINGFACE_VERSION, (self._index, tars)),
            writer_batch_size=_ROWS_AT_ONCE,
        )

    def close(self) -> None:
        """Closes the tars that indexing left open. They open again when they are needed."""
        self._reader.close()

    @cached_property
    def _index(self) -> list[_IndexedSample]:
        if self._published is not None:
            return self._published
        with self._new_reader(whole=True) as reader:
            return list(self._scan(reader))

    def _new_reader(self, *, whole: bool) -> BlobReader:
        return BlobReader(self._store, whole=whole, keep_open=MAX_OPEN_CONTAINERS)

    def _read_manifest(self, source: Rows, split: str | None) -> list[_IndexedSample]:
        selection = select_for_loader(source, split, self._store)
        samples, seen = [], set[str]()
        rows = (row for _, row in selection.kept(SampleTarRow))
        for row in sorted(rows, key=_stored_order):
            named = {n.feature: b for b in row.members if (n := parse_member(b.member or ""))}
            named, home = ({AUDIO: row.blob}, None) if row.origin else (named, row.path)
            seen.update(named)
            fields = {name: getattr(row, name) for name in _PUBLISHED_FIELDS}
            samples.append(_IndexedSample(fields, self._select(named), home))
        self._require_selected(seen)
        return samples

    def _scan(self, reader: BlobReader) -> Iterator[_IndexedSample]:
        """Yields the samples of each raw tar, while `reader` has it and its neighbours open."""
        tars, seen = list(self._tars.values()), set[str]()
        shards = (_contents(reader, name, tar.path) for name, tar in self._tars.items())
        before, shard = None, next(shards)
        for place, after in enumerate(itertools.chain(shards, [None])):
            yield from self._kept(shard, before, after, seen)
            if place:
                reader.tar(tars[place - 1].path).close()  # so that the cache can reuse its room
            before, shard = shard, after or shard
        self._require_selected(seen)

    def _kept(
        self,
        shard: TarContents,
        before: TarContents | None,
        after: TarContents | None,
        seen: set[str],
    ) -> list[_IndexedSample]:
        kept, rejected = [], {}
        for sample in samples_of(shard, before, after, self._naming):
            if sample.rejection:
                rejected[sample.id] = sample.rejection
                continue
            named = {part.feature: part.blob for part in sample.parts}
            seen.update(named)
            fields = {name: getattr(sample, name) for name in _FIELDS}
            kept.append(_IndexedSample(fields, self._select(named), sample.parts[0].path))
        if rejected:
            self._rejected |= rejected
            warnings.warn(
                f"Left out {len(rejected)} samples of {shard.name}, which `rejected` lists. "
                f"The first: {next(iter(rejected.values())).detail}",
                stacklevel=4,
            )
        return kept

    def _is_mostly_wanted(self, home: str | None, group: Sequence[_IndexedSample]) -> bool:
        """Says whether a remote tar is better fetched whole than a sample at a time."""
        wanted = sum(blob.size or 0 for sample in group for blob in sample.features.values())
        tar = self._store.stat(home) if home and is_url(home) else None
        return tar is not None and 2 * wanted > tar.size

    def _select(self, features: dict[str, Blob]) -> dict[str, Blob]:
        if self._selected is None:
            return features
        return {name: blob for name, blob in features.items() if name in self._selected}

    def _require_selected(self, seen: set[str]) -> None:
        unknown = sorted((self._selected or set()) - seen)
        if seen and unknown:
            raise BadInputError(
                f"No sample in {self._path or 'these rows'} has the feature "
                f"{comma_separated(unknown)}. They have {comma_separated(sorted(seen))}."
            )


def _read(sample: _IndexedSample, reader: BlobReader) -> dict[str, Any]:
    by_file: dict[str, dict[str, Blob]] = {}
    for feature, blob in sample.features.items():
        by_file.setdefault(blob.path, {})[feature] = blob
    features: dict[str, str | bytes] = {}
    for path, named in by_file.items():
        blobs = list(named.values())
        contents = reader.tar(path).read_many(blobs) if sample.home else map(reader.read, blobs)
        for feature, blob, data in zip(named, blobs, contents, strict=True):
            name = blob.member or ""
            features[feature] = decode_text(name, data) if is_text(name) else data
    return {**sample.fields, "features": features}


def _stored_order(row: SampleTarRow) -> tuple[object, ...]:
    """Puts a tar's cuts after its whole samples, so that it is opened once."""
    if row.origin:
        return natural_order(row.origin.path), 1, row.origin.id, row.origin.start
    return natural_order(row.path), 0, row.offset


def _contents(reader: BlobReader, name: str, path: str) -> TarContents:
    tar = reader.tar(path)
    return TarContents(name, path, (_checked(tar, path, header) for header in tar.headers()))


def _checked(reader: TarReader, path: str, header: TarHeader) -> IndexedMember:
    if not is_text(header.name):
        return IndexedMember(*header)
    fault = oversize(header.name, header.size)
    if not fault:
        try:
            decode_text(header.name, reader.read(Blob(path, *header)))
        except ItemError as error:
            fault = error.rejection
    return IndexedMember(*header, fault)


def _as_names(names: Iterable[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else list(names)
