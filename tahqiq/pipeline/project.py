"""Binds a config to its store, to find partitions and bring a stage up to date."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from tahqiq.config import Config, SourceConfig
from tahqiq.config.partitions import Partition
from tahqiq.core.digests import digest_of, digest_rows
from tahqiq.core.errors import (
    BadInputError,
    ConfigError,
    DamagedError,
    StaleError,
    TahqiqError,
    describe,
    may_pass,
)
from tahqiq.core.items import Item
from tahqiq.core.names import printable, some_of
from tahqiq.core.parallel import map_threads, one_blas_thread
from tahqiq.core.progress import Progress
from tahqiq.core.results import Note
from tahqiq.listen.interface import Listener
from tahqiq.listen.load import open_listener
from tahqiq.pipeline import receipts
from tahqiq.pipeline.chains import VERIFIED
from tahqiq.pipeline.detect import require_path
from tahqiq.pipeline.kinds import kind_of
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.states import PartitionState
from tahqiq.pipeline.summary import summarize
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Entry, Listing, Store, is_url, join
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.roots import CUTS_ROOT, Relocation, cuts_folder, roots_in
from tahqiq.store.tables import from_table

Loaded = TypeVar("Loaded")


class Project:
    """A project serves one run, as its sources cache what they have listed.

    A table that proves damaged is made again on the spot. Under Dagster, where each stage has a
    step of its own, `repairs_tables` is off: the table is then deleted, and its stage falls due.
    """

    def __init__(
        self,
        config: Config,
        store: Store | None = None,
        progress: Progress | None = None,
        listener: Callable[[], Listener] | None = None,
        *,
        repairs_tables: bool = True,
    ) -> None:
        self.config = config
        self._repairs_tables = repairs_tables
        self.store = store or Store(cache_gb=config.cache_gb)
        self.progress = progress or Progress()
        self._listener = listener or (lambda: open_listener(config.listen, self.progress))
        self._sources = {s.name: kind_of(s).source(s, self.store) for s in config.sources}
        self._told: set[str] = set()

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

    def state(self, partition: Partition, before: str | None = None) -> PartitionState:
        """Returns how far the stored tables hold for the present files and settings.

        With `before`, it looks no further than that stage, and counts it as not done.
        """
        context = self.context(partition)
        roots = _roots(context)
        done: list[Receipt] = []
        for stage in self.stages(partition):
            stored = receipts.load_receipt(context, stage)
            signature = _with_files(_signature(stage, context, done), stage, context)
            holds = stored and stored.signature == signature and not stored.has_moved(roots)
            if not (stored and holds) or stage.name == before:
                return PartitionState(partition, tuple(done), stage.name, signature)
            if stored.failure:
                return PartitionState(partition, tuple(done), stage.name, signature, stored)
            done.append(stored)
            context = self._after(context, stage)
        return PartitionState(partition, tuple(done))

    def _after(self, context: StageContext, stage: Stage[Any, Any]) -> StageContext:
        """Returns the work of the stage that follows this one."""
        hashes = partial(receipts.load_hashes, context, stage)
        return replace(
            context, input_hashes=partial(self._mending, context.partition, stage, hashes)
        )

    def has_ever_finished(self, partition: Partition) -> bool:
        last = receipts.table_location(self.context(partition), self.stages(partition)[-1])
        return self.store.stat(last) is not None

    def rows(self, state: PartitionState) -> list[Any]:
        """Returns the table of the last stage that is done."""
        if not (done := state.receipts):
            return []
        stage = self.stages(state.partition)[len(done) - 1]
        return from_table(stage.record, self.table(state.partition, stage, done[-1]))

    def table(self, partition: Partition, stage: Stage[Any, Any], receipt: Receipt) -> pa.Table:
        """Returns the table that the receipt describes."""
        load = partial(receipts.load_table, self.context(partition), stage, receipt)
        return self._mending(partition, stage, load)

    def _mending(
        self, partition: Partition, stage: Stage[Any, Any], load: Callable[[], Loaded]
    ) -> Loaded:
        """Loads from a stage's table, which is first made again if it proves damaged."""
        try:
            return load()
        except DamagedError as error:
            self.store.journal.damaged.add(error.args[0])
            if not self._repairs_tables:
                self.store.delete(receipts.table_location(self.context(partition), stage))
                self.tell_damage()
                raise StaleError(partition.key, stage.name) from error
            self._run_stage(partition, stage.name, is_damaged=True)
            self.tell_damage()
            return load()

    def mend(self, states: Iterable[PartitionState]) -> bool:
        """Makes again the tables that a reader found damaged, and tells if there were any."""
        untold = self.store.journal.damaged - self._told
        due = [
            (state.partition, stage, receipt)
            for state in states
            for stage, receipt in zip(self.stages(state.partition), state.receipts, strict=False)
            if receipts.table_location(self.context(state.partition), stage) in untold
        ]
        for table in due:
            self.table(*table)
        return bool(due)

    def tell_damage(self) -> None:
        """Names each damaged file that has been met, once."""
        if found := sorted(self.store.journal.damaged - self._told):
            self._told.update(found)
            self.progress.say(f"Damaged, and so made again: {some_of(found, 10)}")

    def run_stage(self, partition: Partition, name: str, *, rehash: bool = False) -> Receipt:
        """Makes the stage's table, unless the stored one holds. A failure is stored, and raised.

        It refuses input that failed or is out of date, however it was launched.
        """
        receipt = self._run_stage(partition, name, rehash=rehash)
        self.tell_damage()
        return receipt

    def _run_stage(
        self, partition: Partition, name: str, *, rehash: bool = False, is_damaged: bool = False
    ) -> Receipt:
        state = self.state(partition, name)
        if state.next_stage != name:
            if state.next_stage and not state.failed:
                raise StaleError(partition.key, state.next_stage)
            raise BadInputError(state.problem)
        *earlier, stage = self.stages(partition)[: len(state.receipts) + 1]
        context = self.context(partition, rehash=rehash and (name == VERIFIED or bool(stage.files)))
        stored = receipts.load_receipt(context, stage, check=rehash)
        holds = stored and stored.signature == state.signature and not stored.failure
        if stored and holds and not (context.rehash or is_damaged):
            if not stored.has_moved(roots := _roots(context)):
                return stored
            with suppress(DamagedError):
                return receipts.relocate(context, stage, stored, roots)

        # Settings are read before the stage runs, so a change meanwhile leaves it stale.
        signature = state.signature
        if stage.files:
            signature = _signature(stage, self._after(context, earlier[-1]), state.receipts)
        sign = partial(_with_files, signature, stage, context)
        try:
            return _make(stage, context, self.rows(state), sign)
        except (ConfigError, StaleError):
            raise
        except Exception as error:
            is_transient = may_pass(error)
            if not (holds and is_transient):
                with suppress(OSError, TahqiqError):  # the store itself may be what failed
                    failed = Receipt(
                        stage=name,
                        signature=sign(),
                        failure=describe(error),
                        is_transient=is_transient,
                    )
                    receipts.save(context, stage, failed, [])
            raise


def _roots(context: StageContext) -> dict[str, str]:
    cuts = {CUTS_ROOT: cuts_folder(context.config.output)}
    roots = roots_in(context.partition.source.model_dump()) | cuts
    return {name: printable(root) for name, root in roots.items()}


def _signature(stage: Stage[Any, Any], context: StageContext, done: Sequence[Receipt]) -> str:
    settings = _or_its_fault(stage.settings, context)
    return digest_of(stage.version, settings, done[-1].digest if done else None)


def _with_files(signature: str, stage: Stage[Any, Any], context: StageContext) -> str:
    return digest_of(signature, _or_its_fault(stage.files, context)) if stage.files else signature


def _or_its_fault(read: Callable[[StageContext], object], context: StageContext) -> object:
    try:
        return read(context)
    except (BadInputError, OSError) as error:  # running the stage will meet it again, and say so
        return describe(error)


def _make(
    stage: Stage[Any, Any], context: StageContext, given: Sequence[Any], sign: Callable[[], str]
) -> Receipt:
    context = replace(context, store=context.store.counting_cache_use())
    with one_blas_thread():
        result = stage.run(context, given)
    if given and isinstance(given[0], Item):
        _require_nothing_lost(stage, given, result.rows)
    roots = _roots(context)
    if not any(getattr(row, "origin", None) for row in result.rows):
        del roots[CUTS_ROOT]
    if entries := context.store.journal.cache_entries:
        receipts.save_cache_use(context, stage, entries)
    receipt = Receipt(
        stage=stage.name,
        signature=sign(),
        digest=digest_rows(stage.record, result.rows, Relocation.to_names(roots).json),
        summary=summarize(result.rows),
        notes=tuple(result.notes),
        roots=roots,
        uses_cache=bool(entries),
    )
    receipts.save(context, stage, receipt, result.rows)
    return receipt


def _require_nothing_lost(
    stage: Stage[Any, Any], given: Sequence[Item], made: Sequence[Item]
) -> None:
    """Requires that each item comes out once, or else as pieces, one of which may keep its id."""
    balance = Counter(item.id for item in given)
    pieces = [
        (i.id, i.origin.id)
        for i in made
        if i.origin and (i.id not in balance or i.id == i.origin.id)
    ]
    balance.update({id_ for id_, _ in pieces})
    balance.subtract({parent for _, parent in pieces})
    balance.subtract(item.id for item in made)
    if odd := [id_ for id_, count in balance.items() if count]:
        raise TahqiqError(
            f"The stage {stage.name} lost or invented {len(odd)} items, such as {odd[0]}. "
            "This is a fault in Tahqiq: please report it."
        )
