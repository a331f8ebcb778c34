"""Reads sentences read by ordinary people, with text that is trusted, such as Iqra'Eval."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tahqiq.config.recitations import SentencesConfig
from tahqiq.sources.tables.label_files import LabelRow, row_of
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.shards import ShardSource
from tahqiq.store import name_of, parent_of


class _SentencesFormat(ShardFormat):
    kind = "sentences"
    audio_folder = "iqraeval"
    parquet_labels = ("sentence",)

    def shard_of(self, row: LabelRow) -> str | None:
        is_folder_name = row.split and re.fullmatch(r"\w[\w .-]{0,49}", row.split)
        return row.split.lower() if row.split and is_folder_name else None

    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow:
        # `dev/0000.parquet` is of that split even where `dev` is the source's own folder.
        is_dev = name_of(parent_of(location)).lower() == "dev" and "train" not in name_of(location)
        file = cells["audio"]["path"] if cells.get("id") is None else cells["id"]
        row = row_of(place, {**cells, "file": file})
        return replace(row, split=row.split or "dev") if is_dev else row


class Sentences(ShardSource[SentencesConfig]):
    form = _SentencesFormat()
