"""Each stage table that a release stored opens with all its values."""

from itertools import product

import pyarrow.parquet as pq

from tahqiq.config import load_config
from tahqiq.pipeline.project import Project
from tahqiq.store.tables import from_table, to_table
from tests.promises.surface import narrowed

RETIRED = ("opening", "opening_transcript", "readings")
"""No rule reads these scores now. Their stages are made again, from the aligner's frames."""


def test_every_stage_table_opens_with_all_its_values(stored, in_place):
    project, opened = Project(load_config(in_place)), set()
    for partition in project.partitions():
        for stage in project.stages(partition):
            if (
                path := stored.folder / f"out/stages/{partition.key}/{stage.name}.parquet"
            ).exists():
                table = pq.read_table(path)
                read = to_table(stage.record, from_table(stage.record, table)).to_pylist()
                rows = table.to_pylist()
                for row, name in product(rows, RETIRED):
                    (row.get("evidence") or {}).pop(name, None)
                assert narrowed(read, rows) == rows, path
                opened.add(path)
    tables = set(stored.folder.glob("out/stages/**/*.parquet"))
    assert {path.name for path in tables - opened} == {"hashes-v1.parquet"}
