"""Reads speech in any language, with its text in tables, in a known layout or nowhere."""

from collections.abc import Mapping, Set
from typing import Any

from tahqiq.config.speech import SpeechConfig
from tahqiq.core.names import comma_separated
from tahqiq.sources.tables.columns import HEADINGS
from tahqiq.sources.tables.label_files import LabelRow, row_of
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.shards import ShardSource

# Each of Common Voice's lists that is no split, with the lists that outrank it.
_COMMON_VOICE = {
    "validated.tsv": (("train.tsv",), "is in none of the corpus's own splits"),
    "other.tsv": (("train.tsv", "validated.tsv"), "has too few votes to be trusted"),
    "invalidated.tsv": (("train.tsv", "validated.tsv"), "was voted wrong"),
}


class _SpeechFormat(ShardFormat):
    kind = "speech"
    riwaya = None
    has_sidecars = True
    parquet_labels = HEADINGS["text"]

    def row_in_parquet(self, location: str, place: str, cells: Mapping[str, Any]) -> LabelRow:
        return row_of(place, {**cells, "file": cells["audio"]["path"]})

    def exclusion(self, table: str, tables: Set[str]) -> str | None:
        folder, slash, name = table.rpartition("/")
        better, why = _COMMON_VOICE.get(name, ((), ""))
        if there := [other for other in better if folder + slash + other in tables]:
            return (
                f"Only {name} names it, so it {why}. To use it, move {comma_separated(there)} away."
            )
        return None


class Speech(ShardSource[SpeechConfig]):
    form = _SpeechFormat()
