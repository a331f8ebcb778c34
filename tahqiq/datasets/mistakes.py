"""Writes `mistakes.parquet`, which lists where recitations seem to differ from the Quran."""

import io
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.core.clips import Mistake
from tahqiq.store.tables import schema_of, to_table

_IDS = pa.field("recording", pa.string()), pa.field("id", pa.string())
MISTAKES_SCHEMA = pa.schema([*_IDS, *schema_of(Mistake)])


def mistakes_parquet(found: Mapping[tuple[str, Mistake], str]) -> bytes:
    """Takes each recording's id and mistake, and the id of the row that holds its sound."""
    keys = sorted(found, key=lambda key: (key[0], key[1].start, key[1].aya, key[1].word))
    table = to_table(Mistake, (mistake for _, mistake in keys))
    ids = [recording for recording, _ in keys], [found[key] for key in keys]
    sink = io.BytesIO()
    pq.write_table(pa.table([*ids, *table.columns], MISTAKES_SCHEMA), sink, compression="zstd")
    return sink.getvalue()
