"""A receipt says what a stage's table was made from, and what came out."""

from dataclasses import replace
from typing import Self

from pydantic import BaseModel

from tahqiq.core.results import Note
from tahqiq.pipeline.summary import Summary
from tahqiq.store.roots import Relocation, Roots

FORMAT_VERSION = 2


class Base(BaseModel, frozen=True):
    """A table of changes applies to the rows that this stage gave."""

    stage: str
    digest: str


class Receipt(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    stage: str
    signature: str
    """It covers all that went in: the stage's version, its settings, and the rows before it."""
    digest: str = ""
    """It stands for the rows that came out. While it stays the same, later stages stay done."""
    base: Base | None = None
    """A table without one holds whole rows."""
    changed: tuple[str, ...] = ()
    """A table of changes has these columns, so a reader of other fields need not open it."""
    summary: Summary = Summary()
    notes: tuple[Note, ...] = ()
    failure: str | None = None
    is_transient: bool = False
    """It says whether the failure may pass by itself."""
    roots: dict[str, str] = {}
    """It gives, by each root's name, what stands for that root at the start of a path."""
    uses_cache: bool = False
    """If it is true, a file beside the table lists the cache entries that the stage used."""

    def at(self, roots: Roots) -> Self:
        """Returns the receipt with the paths in its messages under these roots."""
        moved = Relocation(self.roots, roots).message
        worst = tuple(replace(item, detail=moved(item.detail)) for item in self.summary.worst)
        update = {
            "summary": replace(self.summary, worst=worst),
            "notes": tuple(replace(note, text=moved(note.text)) for note in self.notes),
            "failure": self.failure and moved(self.failure),
            "roots": dict(roots),
        }
        return self.model_copy(update=update)
