"""A Hugging Face audiofolder has a folder for each split, with its audio and its metadata."""

from collections.abc import Sequence
from dataclasses import make_dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import PLACE, AudioPlan, Utterance
from tahqiq.store import relative_to
from tahqiq.store.tables import schema_of

_ROWS_IN_A_GROUP = 10_000


class AudioFolder(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(is_self_contained=True, folder="{split}")

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        # `datasets` refuses splits whose types differ, as inferred ones do where a column is all
        # null. So the metadata is Parquet, with the types that the row declares.
        columns = [(c.name, c.type) for c in utterances[0].row.columns() if c.name not in PLACE]
        schema = schema_of(make_dataclass("Metadata", [("file_name", str), *columns]))
        with pq.ParquetWriter(self.destination.index(f"{split}/metadata.parquet"), schema) as file:
            for start in range(0, len(utterances), _ROWS_IN_A_GROUP):
                rows = [
                    {"file_name": relative_to(utterance.file, split), **utterance.fields()}
                    for utterance in utterances[start : start + _ROWS_IN_A_GROUP]
                ]
                file.write_table(pa.Table.from_pylist(rows, schema))
