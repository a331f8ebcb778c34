"""A result is what a stage or a source returns: rows, and notes for people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tahqiq.core.names import shortened

Out = TypeVar("Out")


@dataclass(frozen=True, slots=True)
class Note:
    """Tells people a finding about a whole partition. No code depends on one."""

    title: str
    text: str
    is_warning: bool = False

    @property
    def brief(self) -> str:
        return shortened(self.text, "`tahqiq status --json`")


@dataclass(frozen=True)
class Result(Generic[Out]):
    rows: Sequence[Out]
    notes: Sequence[Note] = ()
