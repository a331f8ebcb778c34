"""A row's claim, evidence and timed words lie in its partition's stage tables."""

import re
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from tahqiq.config import Config
from tahqiq.config.partitions import Partition, stage_folder
from tahqiq.core.clips import Clip
from tahqiq.core.errors import ConfigError, DamagedError
from tahqiq.core.items import Blob, Origin
from tahqiq.core.rows import Row
from tahqiq.review.report.overview import partition_of
from tahqiq.store import Entry, Store, join
from tahqiq.store.tables import from_table, read_table


class StoredClips:
    """Reads the tables as they lie, and so never has to list a source."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._table = lru_cache(4)(self._read)

    def clip_of(self, row: Row) -> Clip | None:
        """Returns the row's clip before review, unless it has changed since."""
        for stage in "cuts", "labels":  # Tahqiq 0.1 had no `cuts`.
            for clip in self._named(row, stage):
                if clip.sha256 == row.sha256:
                    return clip
        return None

    def recording_of(self, row: Row, origin: Origin) -> Blob:
        """Returns where the whole lies. For a tar's member, only the uncut piece has the offset."""
        uncut = self._named(row, "labels")
        return (
            replace(uncut[0].blob, path=origin.path) if uncut else Blob(origin.path, origin.member)
        )

    def _named(self, row: Row, stage: str) -> list[Clip]:
        try:
            folder = stage_folder(self._config, Partition.from_key(self._config, partition_of(row)))
            if (entry := self._store.stat(join(folder, f"{stage}.parquet"))) is None:
                return []
            table = self._table(entry)
        except (ConfigError, DamagedError):  # Its source is gone, or the table is damaged.
            return []
        names = pa.array([row.id, re.sub(r"~\d+$", "", row.id)])
        return from_table(Clip, table.filter(pc.is_in(table["id"], names)))

    def _read(self, entry: Entry) -> pa.Table:
        return read_table(self._store, entry.path)
