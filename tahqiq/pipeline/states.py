"""Says what is done, stale or failed."""

from dataclasses import dataclass
from enum import StrEnum

from tahqiq.config.partitions import Partition
from tahqiq.core.results import Note
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.summary import Summary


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
