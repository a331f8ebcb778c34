"""Reads sentences read by ordinary people, with text that is trusted, such as Iqra'Eval."""

import re
from collections.abc import Mapping, Set
from typing import Any

from tahqiq.config.recitations import SentencesConfig
from tahqiq.core.items import Split
from tahqiq.sources.recitations.label_files import LabelRow, row_of
from tahqiq.sources.recitations.shard_form import ShardFormat
from tahqiq.sources.recitations.shards import ShardSource
from tahqiq.store import name_of, parent_of

_DEV = "dev"


class _SentencesFormat(ShardFormat):
    kind = "sentences"
    audio_folder = "iqraeval"
    parquet_columns = ("sentence", "id", "split", "speaker")

    def shard_of(self, row: LabelRow) -> str | None:
        is_folder_name = row.split and re.fullmatch(r"\w[\w .-]{0,49}", row.split)
        return row.split.lower() if row.split and is_folder_name else None

    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow:
        # Hugging Face names a split's shards `dev-00000-of-00001.parquet` or `dev/0000.parquet`.
        words = [
            name_of(parent_of(location)).lower(),
            *re.split("[^a-z]", name_of(location).lower()),
        ]
        given = {
            "file": cells["audio"]["path"] if cells.get("id") is None else cells["id"],
            "text": cells["sentence"],
            "split": cells.get("split")
            or (_DEV if _DEV in words and "train" not in words else None),
            "speaker": cells.get("speaker"),
        }
        return row_of(place, given)

    def missing_columns(self, columns: Set[str]) -> str | None:
        return None if "text" in columns else "`text`"

    def split_of(self, row: LabelRow) -> Split:
        return Split.VALID if self.shard_of(row) == _DEV else Split.TRAIN


class Sentences(ShardSource[SentencesConfig]):
    form = _SentencesFormat()
