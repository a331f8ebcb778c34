"""A Hugging Face audiofolder has a folder for each split, with its audio and its metadata."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.items import Split
from tahqiq.export.card import write_card
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import AudioPlan, Utterance
from tahqiq.store import relative_to

_ROWS_IN_A_GROUP = 10_000


class AudioFolder(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(is_self_contained=True, stem="{split}/{key:.2}/{key}")

    def write_all(self, splits: Mapping[Split, Sequence[Utterance]]) -> None:
        super().write_all(splits)
        write_card(self, splits, "{split}/**")

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        # `datasets` refuses splits whose types differ, as inferred ones do where a column is all
        # null. So the metadata is Parquet, with the types that the row declares.
        schema = utterances[0].schema().insert(0, pa.field("file_name", pa.string()))
        with pq.ParquetWriter(self.destination.index(f"{split}/metadata.parquet"), schema) as file:
            for start in range(0, len(utterances), _ROWS_IN_A_GROUP):
                rows = [
                    {"file_name": relative_to(utterance.file, split), **utterance.fields()}
                    for utterance in utterances[start : start + _ROWS_IN_A_GROUP]
                ]
                file.write_table(pa.Table.from_pylist(rows, schema))
