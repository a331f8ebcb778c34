"""Stage tables are read here as pandas DataFrames. pyarrow imports pandas when it is needed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa

from tahqiq.config.partitions import Partition
from tahqiq.core.errors import BadInputError
from tahqiq.pipeline.project import Project
from tahqiq.store.tables import to_table

if TYPE_CHECKING:
    import pandas as pd


def read_frame(project: Project, stage_name: str, keys: Iterable[str]) -> "pd.DataFrame":
    """Returns one stage's rows in these partitions, refusing a table that failed or is stale.

    The column `partition` holds each row's key. Nested fields become columns such as `blob.path`.
    """
    tables = [pa.table({"partition": pa.array([], pa.string())})]
    for key in keys:
        state = project.state(Partition.from_key(project.config, key))
        stages = project.stages(state.partition)[: len(state.receipts)]
        stage = next((done for done in stages if done.name == stage_name), None)
        if stage is None:
            raise BadInputError(state.problem or f"{key} has no stage {stage_name}.")
        table = to_table(stage.record, project.rows(state, stage_name))
        tables.append(table.append_column("partition", pa.repeat(key, len(table))))
    joined = pa.concat_tables(tables, promote_options="permissive")
    while any(pa.types.is_struct(field.type) for field in joined.schema):
        joined = joined.flatten()
    frame: pd.DataFrame = joined.to_pandas()
    return frame
