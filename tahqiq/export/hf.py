"""A Hugging Face audiofolder: a folder for each split, with its audio and its metadata."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.clips import Repair
from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import AudioPlan, Utterance
from tahqiq.store import relative_to
from tahqiq.store.tables import schema_of

_ROWS_IN_A_GROUP = 10_000

# `datasets` refuses splits whose types differ, as inferred ones do where a column is all null.
# So the metadata is Parquet, with these types and text for the rest.
_TYPES = {
    **dict.fromkeys(("samples", "sample_rate", "sura", "aya", "aya_end"), pa.int64()),
    **dict.fromkeys(("has_basmala", "has_istiadha", "is_listened"), pa.bool_()),
    "duration": pa.float64(),
    "flags": pa.list_(pa.string()),
    "repair": pa.struct(schema_of(Repair)),
}


class AudioFolder(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(is_self_contained=True, folder="{split}")

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        columns = ("file_name", *utterances[0].fields())
        schema = pa.schema((name, _TYPES.get(name, pa.string())) for name in columns)
        with pq.ParquetWriter(self.destination.index(f"{split}/metadata.parquet"), schema) as file:
            for start in range(0, len(utterances), _ROWS_IN_A_GROUP):
                rows = [
                    {"file_name": relative_to(utterance.file, split), **utterance.fields()}
                    for utterance in utterances[start : start + _ROWS_IN_A_GROUP]
                ]
                file.write_table(pa.Table.from_pylist(rows, schema))
