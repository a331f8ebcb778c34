"""Says where the kinds of source that have tables of labels differ."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from typing import Any, ClassVar

from tahqiq.core.clips import Riwaya
from tahqiq.core.items import Split
from tahqiq.sources.tables.label_files import LabelRow
from tahqiq.sources.tables.split_names import split_named


class ShardFormat(ABC):
    kind: ClassVar[str]
    riwaya: ClassVar[Riwaya | None] = Riwaya.HAFS
    """It is None for speech that is not recitation."""
    audio_folder: ClassVar[str | None] = None
    """Names the folder under `../audio` that holds a folder for each shard."""
    parquet_labels: ClassVar[tuple[str, ...]]
    """A Parquet shard needs one of these columns."""
    needs_labels: ClassVar[bool] = True
    """Otherwise a clip that has none is identified by listening."""
    has_sidecars: ClassVar[bool] = False
    """With no other labels, a recording's text is in the file beside it, or else is transcribed."""

    def shard_of(self, row: LabelRow) -> str | None:
        """Returns the name of the row's shard, which is also that of its audio's folder."""
        return None

    @abstractmethod
    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow: ...

    def missing_columns(self, columns: Set[str]) -> str | None:
        """Says what a label needs beyond these columns, if anything."""
        return None if "text" in columns else "`text`"

    def split_of(self, row: LabelRow, placed: Split | None) -> Split | None:
        """Returns the split that a row names, or else the one that its table or folder names."""
        return split_named(row.split or "") or placed

    def exclusion(self, table: str, tables: Set[str]) -> str | None:
        """Says why the clips that only this one of the source's tables names are left out."""
        return None
