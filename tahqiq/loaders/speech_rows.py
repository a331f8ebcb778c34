"""A speech manifest's rows, as the loaders that work on clips hold them."""

import os
from collections.abc import Iterable

import pyarrow as pa
from pydantic_core import from_json, to_json

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset, Row, open_split
from tahqiq.store import Store


def open_speech(
    path: str | os.PathLike[str], split: str | None, store: Store | None
) -> tuple[Dataset, Split]:
    dataset, wanted = open_split(path, split, store)
    if not dataset.is_speech:
        raise BadInputError(
            f"{dataset.folder} is a {dataset.card.kind} dataset, and holds no clips. "
            "Open it with Release or MultiViewDataset."
        )
    return dataset, wanted


class PackedRows:
    """One buffer, as each forked worker would come to copy a list of Python objects."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._encoded = pa.array([to_json(row) for row in rows], pa.large_binary())

    def __len__(self) -> int:
        return len(self._encoded)

    def __getitem__(self, index: int) -> Row:
        row: Row = from_json(self._encoded[index].as_py())
        return row
