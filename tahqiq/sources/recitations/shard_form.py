"""Says where crowd and sentence corpora differ."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from typing import Any, ClassVar

from tahqiq.core.items import Split
from tahqiq.sources.recitations.label_files import LabelRow


class ShardFormat(ABC):
    kind: ClassVar[str]
    audio_folder: ClassVar[str]
    """Names the folder under `../audio` that holds a folder for each shard."""
    parquet_columns: ClassVar[tuple[str, ...]]
    """These are read beside `audio`. The first is required."""
    needs_labels: ClassVar[bool] = True
    """Otherwise a clip that has none is identified by listening."""

    @abstractmethod
    def shard_of(self, row: LabelRow) -> str | None:
        """Returns the name of the row's shard, which is also that of its audio's folder."""

    @abstractmethod
    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow: ...

    @abstractmethod
    def missing_columns(self, columns: Set[str]) -> str | None:
        """Says what a label needs beyond these columns, if anything."""

    def split_of(self, row: LabelRow) -> Split | None:
        return None
