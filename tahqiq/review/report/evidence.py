"""A row's claim, evidence and timed words lie in its partition's stage tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.errors import ConfigError, StaleError, TransientError
from tahqiq.core.items import Blob, Origin
from tahqiq.core.rows import Row
from tahqiq.datasets.placing import id_in_partition
from tahqiq.pipeline.changes import StoredTable, combine, narrowed
from tahqiq.pipeline.stage_tables import StageTables
from tahqiq.review.report.overview import partition_of
from tahqiq.store import Entry, Store
from tahqiq.store.tables import field_names, to_records


class StoredClips:
    """Reads the tables as they lie, and so never has to list a source."""

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._tables = lru_cache(4)(self._read)

    def clip_of(self, row: Row) -> Clip | None:
        """Returns the row's clip, unless it has changed since."""
        return self.clips_of(partition_of(row), [row]).get(row.id)

    def clips_of(self, key: str, rows: Sequence[Row]) -> dict[str, Clip]:
        """Does as `clip_of` for many rows of one partition at once, and answers by their ids."""
        found: dict[str, Clip] = {}
        for stage in "cuts", "labels":  # A run may have come only as far as `labels`.
            lacking = [row for row in rows if row.id not in found]
            ids = {id_ for row in lacking for id_ in (row.id, id_in_partition(row.id))}
            clips = self._matching(key, stage, ids.__contains__) if lacking else []
            held = {(clip.id, clip.sha256): clip for clip in reversed(clips)}
            for row in lacking:
                own = held.get((row.id, row.sha256))
                if clip := own or held.get((id_in_partition(row.id), row.sha256)):
                    found[row.id] = clip
        return found

    def pieces_of(self, row: Row, origin: Origin) -> list[Clip]:
        """Returns what the model made of the row's recording, before any review."""
        whole, inside = (origin.id, origin.sha256), f"{origin.id}/"
        named = self._matching(
            partition_of(row), "labels", lambda id_: f"{id_}/".startswith(inside)
        )
        return [c for c in named if ((c.origin or c).id, (c.origin or c).sha256) == whole]

    def recording_of(self, row: Row, origin: Origin) -> Blob:
        """Returns where the whole lies. For a tar's member, only the uncut piece has the offset."""
        uncut = self.pieces_of(row, origin)
        return (
            replace(uncut[0].blob, path=origin.path) if uncut else Blob(origin.path, origin.member)
        )

    def _matching(self, key: str, stage: str, is_wanted: Callable[[str], bool]) -> list[Clip]:
        try:
            entry = self._store.stat(self._stage_tables(key).location(stage))
            ids, tables = self._tables(key, stage, entry) if entry else ([], [])
        except (ConfigError, TransientError):  # Its source is gone, or a run is replacing a table.
            return []
        places = [at for at, id_ in enumerate(ids) if is_wanted(id_)]
        if not places:
            return []
        return to_records(Clip, combine(Clip, narrowed(tables, places), field_names(Clip)))

    def _read(self, key: str, stage: str, entry: Entry) -> tuple[list[str], list[StoredTable]]:
        """Returns the ids of a stage's rows and its tables. They are cached while `entry` holds."""
        stored = self._stage_tables(key)
        try:
            chain = stored.chain(stage)
        except StaleError as error:
            raise TransientError(str(error)) from error
        tables = stored.undecoded(chain, field_names(Clip))
        return combine(Clip, tables, ["id"])["id"], tables

    def _stage_tables(self, key: str) -> StageTables:
        return StageTables(self._config, self._store, Partition.from_key(self._config, key))
