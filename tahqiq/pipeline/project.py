"""Binds a config to its store, to find partitions and bring a stage up to date."""

import os
from collections.abc import Callable
from typing import Any

from tahqiq.audio.scratch import Scratch
from tahqiq.config import Config, SourceConfig
from tahqiq.config.partitions import Partition
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.names import comma_separated
from tahqiq.core.parallel import map_threads
from tahqiq.core.progress import Progress
from tahqiq.core.results import Note
from tahqiq.listen.interface import Listener
from tahqiq.listen.load import open_listener
from tahqiq.pipeline.detect import require_path
from tahqiq.pipeline.kinds import kind_of
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.running import run_stage
from tahqiq.pipeline.stage_tables import LastRead, StageTables
from tahqiq.pipeline.states import PartitionState, state_of
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Entry, Listing, Store, is_url, join
from tahqiq.store.backend import REQUESTS_AT_ONCE


class Project:
    """A project serves one run, as its sources cache what they have listed."""

    def __init__(
        self,
        config: Config,
        store: Store | None = None,
        progress: Progress | None = None,
        listener: Callable[[], Listener] | None = None,
    ) -> None:
        self.config = config
        self.store = store or Store(cache_gb=config.cache_gb)
        self.progress = progress or Progress()
        self._listener = listener or (lambda: open_listener(config.listen, self.progress))
        self._sources = {s.name: kind_of(s).source(s, self.store) for s in config.sources}
        self._told: set[str] = set()
        self._scratch = Scratch()
        self._last_read: LastRead = {}

    def partitions(self) -> list[Partition]:
        return [
            Partition(source, name)
            for source in self.config.sources
            for name in self._names(source)
        ]

    def _names(self, source: SourceConfig) -> list[str]:
        # An unmounted disk must never pass for a corpus whose partitions were all removed.
        names = self._sources[source.name].names()
        if not names:
            has_run = self.store.list(join(self.config.output, "stages", source.name)).folders
            if has_run and (
                self.store.list(source.path) != Listing() or os.path.lexists(source.path)
            ):
                raise BadInputError(
                    f"{source.path} holds nothing now, so the last dataset stays. Bring the data "
                    f"back, or to go on without it, take {source.name!r} out of `sources` "
                    "and run with --allow-missing."
                )
            require_path(self.store, source.path)
            notes = self._sources[source.name].notes(frozenset())
            raise ConfigError(
                f"The source {source.name!r} has nothing of the kind {source.kind} "
                f"in {source.path}. `tahqiq init {source.path}` tells what is there."
                + "".join(f"\n  {note.title}: {note.text}" for note in notes)
            )
        return names

    def describe(self, partition: Partition) -> str:
        return self._sources[partition.source.name].describe(partition.name)

    def notes(self) -> dict[str, list[Note]]:
        """Returns by source what lies in it and is not used, such as audio that is passed over."""
        read = {file.path for partition in self.partitions() for file in self.files(partition)}
        return {name: source.notes(read) for name, source in self._sources.items()}

    def stages(self, partition: Partition) -> list[Stage[Any, Any]]:
        return kind_of(partition.source).stages(self._sources[partition.source.name])

    def context(self, partition: Partition, *, rehash: bool = False) -> StageContext:
        return StageContext(
            config=self.config,
            store=self.store,
            partition=partition,
            listener=self._listener,
            progress=self.progress,
            rehash=rehash,
            scratch=self._scratch,
        )

    def size(self, partition: Partition) -> int:
        return sum(file.size for file in self.files(partition))

    def last_change(self, partition: Partition) -> float:
        """Returns when one of the partition's files last changed, in seconds since 1970."""
        return max((file.modified for file in self.files(partition)), default=0.0)

    def files(self, partition: Partition) -> list[Entry]:
        try:
            return self._sources[partition.source.name].files(partition.name)
        except (BadInputError, OSError):  # the partition's run will say what is wrong
            return []

    def survey(self) -> list[PartitionState]:
        partitions = self.partitions()
        if is_url(self.config.output):
            return list(map_threads(self.state, partitions, REQUESTS_AT_ONCE))
        return [self.state(partition) for partition in partitions]

    def state(self, partition: Partition) -> PartitionState:
        """Returns how far the stored tables hold for the present files and settings."""
        return state_of(self.stages(partition), self.context(partition), self.tables(partition))

    def tables(self, partition: Partition) -> StageTables:
        return StageTables(self.config, self.store, partition, self._last_read)

    def is_being_redone(self, state: PartitionState) -> bool:
        """Tells an outdated partition from a new one, by the tables that an earlier run left."""
        stages, tables = self.stages(state.partition), self.tables(state.partition)
        later = stages[len(state.receipts) + 1 :] or stages[-1:]
        return any(self.store.stat(tables.location(stage.name)) for stage in reversed(later))

    def rows(self, state: PartitionState, stage: str | None = None) -> list[Any]:
        """Returns the whole rows of a stage that is done, and by default of the last such stage."""
        names = [receipt.stage for receipt in state.receipts]
        if not names:
            return []
        count = names.index(stage) + 1 if stage else len(names)
        record = self.stages(state.partition)[count - 1].record
        try:
            return self.tables(state.partition).rows(record, state.receipts[:count])
        finally:
            self.tell_damage()

    def run_stage(self, partition: Partition, name: str, *, rehash: bool = False) -> Receipt:
        """Makes the stage's table, unless the stored one holds. A failure is stored, and raised.

        It runs no other stage, and refuses input that failed or is out of date.
        """
        context = self.context(partition, rehash=rehash)
        try:
            return run_stage(self.stages(partition), name, context, self.tables(partition))
        finally:
            self.tell_damage()

    def tell_damage(self) -> None:
        """Names each damaged file that has been met, once."""
        if found := sorted(self.store.journal.damaged - self._told):
            self._told.update(found)
            self.progress.say(f"Damaged, and so made again: {comma_separated(found)}")
