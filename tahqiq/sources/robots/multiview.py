"""Offers each multi-view robot shard as a partition, whose tars are joined by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tahqiq.config.robots import MultiViewConfig
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.names import is_litter, natural_order
from tahqiq.core.progress import Advance
from tahqiq.core.results import Note, Result
from tahqiq.robots.records import MultiViewSample, SamplePart
from tahqiq.robots.shards import join_by_key, miscount, missing_tar
from tahqiq.robots.wdinfo import WDINFO, WdInfo, locate_wdinfo, read_wdinfo
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import ignored_notes
from tahqiq.sources.hashing import Hasher
from tahqiq.sources.source import Source
from tahqiq.store import Entry, Store, name_of, parent_of
from tahqiq.store.cache import Cache
from tahqiq.store.containers.tar import TarIndex, index_tar


@dataclass(frozen=True, slots=True)
class _Shard:
    wdinfo_name: str
    wdinfo_location: str
    name: str
    wdinfo: WdInfo | BadInputError
    """A wdinfo that cannot be read stands as one shard, which fails."""


class MultiViewSource(Source[MultiViewConfig, MultiViewSample]):
    """Reads the shards of a wdinfo file, or of the folder that holds `wdinfo.json`."""

    def __init__(self, settings: MultiViewConfig, store: Store) -> None:
        super().__init__(settings, store)
        self._entries: dict[str, dict[str, Entry]] = {}

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        location = locate_wdinfo(path)
        return "wdinfo" in name_of(location).lower() and store.stat(location) is not None

    def names(self) -> list[str]:
        return sorted(self._shards, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        shard = self._shard(name)
        locations = [shard.wdinfo_location]
        if isinstance(shard.wdinfo, WdInfo):
            locations += [shard.wdinfo.tar(key, shard.name) for key in shard.wdinfo.data_keys]
        return [entry for location in locations if (entry := self._entry(location))]

    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[MultiViewSample]:
        shard = self._shard(context.partition.name)
        if isinstance(wdinfo := shard.wdinfo, BadInputError):
            raise wdinfo
        entries = {entry.path: entry for entry in files}
        tars = {key: wdinfo.tar(key, shard.name) for key in wdinfo.data_keys}
        for location in tars.values():
            if location not in entries:
                raise missing_tar(location, wdinfo)
        parts = []
        total = sum(entries[location].size for location in tars.values())
        with Hasher(context) as hasher, context.progress.task("Indexing", total) as advance:
            for key, location in tars.items():
                index = _index(context, entries[location], advance)
                if rot := hasher.observe_tar(entries[location], index.content_digest):
                    raise BadInputError(rot)
                parts += [
                    SamplePart(
                        key, Blob(location, member.name, member.offset, member.size), member.sha256
                    )
                    for member in index.members
                ]
        samples = list(
            join_by_key(
                parts, wdinfo, shard.name, source=self.settings.name, name=shard.wdinfo_name
            )
        )
        litter = [name for part in parts if is_litter(name := part.blob.member or "")]
        notes = [*_count_notes(wdinfo, shard.name, len(samples)), *ignored_notes(litter)]
        return Result(samples, notes)

    @cached_property
    def _shards(self) -> dict[str, _Shard]:
        shards: dict[str, _Shard] = {}
        for name, path in {"": self.settings.path, **self.settings.more_wdinfos}.items():
            for shard in self._shards_of(name, locate_wdinfo(path)):
                partition = f"{name}/{shard.name}" if name else shard.name
                if shards.setdefault(partition, shard) is not shard:
                    raise ConfigError(
                        f"Two shards of {self.settings.name} would be called {partition!r}. "
                        f"Change the name {name!r} in more_wdinfos."
                    )
        return shards

    def _shards_of(self, name: str, location: str) -> list[_Shard]:
        if not self._entry(location):
            raise ConfigError(f"{location} does not exist. Give the path of a {WDINFO}.")
        try:
            root = None if name else self.settings.root
            wdinfo = read_wdinfo(self.store, location, self.settings, root)
        except BadInputError as error:
            return [_Shard(name, location, name_of(location), error)]
        return [_Shard(name, location, shard, wdinfo) for shard in wdinfo.shards]

    def _shard(self, name: str) -> _Shard:
        if name not in self._shards:
            raise BadInputError(f"{self.settings.path} no longer lists the shard {name!r}.")
        return self._shards[name]

    def _entry(self, location: str) -> Entry | None:
        """Finds a file in its folder's listing, which is one request for a thousand tars."""
        folder = parent_of(location)
        if folder not in self._entries:
            self._entries[folder] = {e.path: e for e in self.folders.list(folder).files}
        return self._entries[folder].get(location)


def _index(context: SourceContext, tar: Entry, advance: Advance) -> TarIndex:
    """Indexes a tar once for each stamp, since a new shard makes every partition stale."""
    cache = Cache(context.store, context.config.output, "tar-indexes", TarIndex)
    key = digest_of(tar.path, tar.size, tar.stamp)
    if context.rehash:
        cache.delete(key)  # or a tar that has rotted would pass the next run by its old index
    elif index := cache.get(key):
        advance(tar.size)
        return index
    cache.put(key, index := index_tar(context.store, tar.path, advance, rehash=context.rehash))
    return index


def _count_notes(wdinfo: WdInfo, shard: str, found: int) -> Iterator[Note]:
    """Yields what one shard can tell of the count. The dataset compares the sum of them all."""
    total, chunk, shards = wdinfo.total_key_count, wdinfo.chunk_size, len(wdinfo.shards)
    if shards == 1 and found != total:
        yield Note("Key count", miscount(wdinfo.location, total, found), is_warning=True)
    elif shards > 1:
        is_last = shard == next(reversed(wdinfo.shards))
        if found != (total - chunk * (shards - 1) if is_last else chunk):
            text = (
                f"This shard has {found:,} keys, which does not fit the chunk_size of {chunk:,} "
                f"and total_key_count of {total:,} in {wdinfo.location}. "
                "Look for lost samples, or correct the counts."
            )
            yield Note("Key count", text, is_warning=True)
