"""Reads phone recordings with labels that are only claims, such as Tarteel's tlog."""

import re
from collections.abc import Collection, Mapping, Set
from typing import Any

from tahqiq.config.recitations import CrowdConfig
from tahqiq.core.items import Reason
from tahqiq.sources.recitations.label_files import LabelRow, row_of
from tahqiq.sources.recitations.shard_form import ShardFormat
from tahqiq.sources.recitations.shards import ShardSource
from tahqiq.store import name_of

_SURA_AYA_ID = re.compile(r"(?P<sura>-?[0-9]{1,9})_(?P<aya>-?[0-9]{1,9})_")


class _CrowdFormat(ShardFormat):
    kind = "crowd"
    audio_folder = "tlog"
    parquet_columns = ("label", "speaker")
    needs_labels = False

    def shard_of(self, row: LabelRow) -> str | None:
        return None if row.shard is None else f"{row.shard:05}"

    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow:
        path = cells["audio"]["path"]
        numbers = _SURA_AYA_ID.match(name_of(str(path)))
        given = {"file": path, "text": cells["label"], "speaker": cells.get("speaker")}
        return row_of(place, given | (numbers.groupdict() if numbers else {}))

    def missing_columns(self, columns: Set[str]) -> str | None:
        return None if "text" in columns or columns >= {"sura", "aya"} else "`sura` and `aya`"


class Crowd(ShardSource[CrowdConfig]):
    form = _CrowdFormat()

    def is_revised(self, name: str, reasons: Collection[str]) -> bool:
        return Reason.NO_LABEL in reasons
