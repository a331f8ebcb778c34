"""Says what is done, stale or failed.

A stage is stale where its table's signature is not that of what it would be given now.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from tahqiq.config.partitions import Partition
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, StaleError, describe
from tahqiq.core.results import Note
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.stage_tables import StageTables
from tahqiq.pipeline.summary import Summary
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store.tables import Columns


class Status(StrEnum):
    DONE = "done"
    STALE = "stale"
    FAILED = "failed"


@dataclass(frozen=True)
class PartitionState:
    partition: Partition
    receipts: tuple[Receipt, ...]
    """Holds those of the stages that are done, from the first up to one that is not."""
    next_stage: str | None = None
    signature: str = ""
    """Covers what the next stage would be given."""
    failed: Receipt | None = None
    """Holds the next stage's receipt, where it has failed on just that."""

    @property
    def status(self) -> Status:
        if self.next_stage is None:
            return Status.DONE
        return Status.FAILED if self.failed else Status.STALE

    @property
    def is_worth_a_run(self) -> bool:
        return self.failed.is_transient if self.failed else self.next_stage is not None

    @property
    def summary(self) -> Summary:
        """Sums up the items, once they are known."""
        return self.receipts[-1].summary if len(self.receipts) > 1 else Summary()

    @property
    def notes(self) -> list[Note]:
        return [note for receipt in self.receipts for note in receipt.notes]

    @property
    def problem(self) -> str | None:
        """Says why it cannot join a dataset."""
        if self.failed:
            return f"{self.partition.key} failed at {self.next_stage}: {self.failed.failure}"
        if self.next_stage:
            return f"{self.partition.key} is not up to date: run it from {self.next_stage} on."
        return None


def state_of(
    stages: Sequence[Stage[Any, Any]],
    context: StageContext,
    tables: StageTables,
    before: str | None = None,
) -> PartitionState:
    """Returns how far the stored tables hold.

    With `before`, it looks no further than that stage, and counts it as not done.
    """
    partition = context.partition
    done: list[Receipt] = []
    for stage in stages:
        try:
            given = context_after(done, stages, context, tables)
            signature = with_files(input_signature(stage, given, done), stage, given)
        except StaleError as error:  # Its settings read an earlier table, which proved damaged.
            return state_of(stages, context, tables, before=error.stage)
        stored = None if stage.name == before else tables.receipt(stage.name)
        if stored is None or stored.signature != signature:
            return PartitionState(partition, tuple(done), stage.name, signature)
        if stored.failure:
            return PartitionState(partition, tuple(done), stage.name, signature, stored)
        done.append(stored)
    return PartitionState(partition, tuple(done))


def context_after(
    done: Sequence[Receipt],
    stages: Sequence[Stage[Any, Any]],
    context: StageContext,
    tables: StageTables,
) -> StageContext:
    """Returns the context of the stage that follows those that are done."""

    def earlier_columns(stage: str, *names: str) -> Columns:
        place = [receipt.stage for receipt in done].index(stage)
        return tables.columns(stages[place].record, done[: place + 1], names)

    return replace(context, earlier_columns=earlier_columns)


def input_signature(stage: Stage[Any, Any], context: StageContext, done: Sequence[Receipt]) -> str:
    """Digests the stage's version, its settings, and the rows that it is given."""
    settings = _value_or_fault(stage.settings, context)
    return digest_of(stage.version, settings, done[-1].digest if done else None)


def with_files(signature: str, stage: Stage[Any, Any], context: StageContext) -> str:
    """Adds the files that the stage has written, as they are now."""
    return digest_of(signature, _value_or_fault(stage.files, context)) if stage.files else signature


def _value_or_fault(read: Callable[[StageContext], object], context: StageContext) -> object:
    try:
        return read(context)
    except StaleError:
        raise
    except (BadInputError, OSError) as error:  # Running the stage will meet it again, and say so.
        return describe(error)
