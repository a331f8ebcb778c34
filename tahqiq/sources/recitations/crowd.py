"""Reads phone recordings with labels that are only claims, such as Tarteel's tlog."""

import re
from collections.abc import Mapping, Set
from itertools import starmap
from typing import Any

from tahqiq.config.recitations import CrowdConfig
from tahqiq.core.items import Split
from tahqiq.sources.recitations.reciters import Reciters
from tahqiq.sources.tables.columns import HEADINGS
from tahqiq.sources.tables.indexes import outranks_names
from tahqiq.sources.tables.label_files import Index, LabelRow, row_of
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.shards import ShardSource
from tahqiq.sources.tables.split_names import split_named
from tahqiq.store import Store, name_of

_SURA_AYA_ID = re.compile(r"(?P<sura>-?[0-9]{1,9})_(?P<aya>-?[0-9]{1,9})_")


class _CrowdFormat(ShardFormat):
    kind = "crowd"
    audio_folder = "tlog"
    parquet_labels = ("label", *(heading for heading in HEADINGS["text"] if heading != "sentence"))
    needs_labels = False

    def shard_of(self, row: LabelRow) -> str | None:
        return None if row.shard is None else f"{row.shard:05}"

    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow:
        path = cells["audio"]["path"]
        numbers = _SURA_AYA_ID.match(name_of(str(path)))
        given = {**cells, "file": path}
        if "label" in cells:
            given["text"] = cells["label"]
        return row_of(place, given | (numbers.groupdict() if numbers else {}))

    def missing_columns(self, columns: Set[str]) -> str | None:
        return None if "text" in columns or columns >= {"sura", "aya"} else "`sura` and `aya`"

    def split_of(self, row: LabelRow, placed: Split | None) -> Split | None:
        # All of tlog is in shards named `train`, from which valid is drawn.
        return super().split_of(row, None if placed is Split.TRAIN else placed)


class Crowd(ShardSource[CrowdConfig]):
    form = _CrowdFormat()

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        """Leaves everyayah's layout to `reciters`, where a table only repeats the files' names."""
        tables = cls.tables_of_its_kind(store, path)

        def outranks(name: str, index: Index) -> bool:
            if index.layout and split_named(name) in (Split.VALID, Split.TEST):
                return True
            return not index.rows and outranks_names(store, index)

        return any(starmap(outranks, tables.items())) or (
            bool(tables) and not Reciters.recognizes(store, path)
        )
