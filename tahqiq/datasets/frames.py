"""`open_dataset` gives a published dataset as pandas DataFrames."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.config import load_config
from tahqiq.config.find import find_config, is_config
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.rows import RejectedRow, Row
from tahqiq.datasets.mistakes import MISTAKES_SCHEMA
from tahqiq.datasets.published import (
    MISTAKES,
    REJECTED,
    WORDS,
    Card,
    Dataset,
    dataset_folder,
)
from tahqiq.datasets.versions import CARD, Versions
from tahqiq.datasets.words import WORDS_SCHEMA
from tahqiq.store import Store, join, name_of, resolve

if TYPE_CHECKING:
    import pandas as pd

ORIGIN = "tahqiq_version"
"""Under this key of its `attrs`, a frame names the folder of the version that it came from."""

_DTYPES = {int: "Int64", float: "float64", bool: "boolean"}


@dataclass(frozen=True, repr=False)
class DatasetFrames:
    """Holds one version of a dataset. Each frame is read when it is first asked for."""

    dataset: Dataset

    def __repr__(self) -> str:
        counts = ", ".join(f"{self.card.counts[name]:,} {name}" for name in (*Split, REJECTED))
        return f"<{self.card.name} {self.card.version}: {counts}>"

    @property
    def card(self) -> Card:
        return self.dataset.card

    @cached_property
    def rows(self) -> "pd.DataFrame":
        """Gives the kept rows of all splits, which the column `split` tells apart."""
        rows = (row | {"split": str(split)} for split in Split for row in self.dataset.rows(split))
        return self._frame(rows, self.dataset.row_type, "split")

    @cached_property
    def rejections(self) -> "pd.DataFrame":
        return self._frame(self.dataset.rows(REJECTED), RejectedRow)

    @cached_property
    def words(self) -> "pd.DataFrame":
        """Gives a row for each timed word, whose `id` is that of its clip."""
        return self._table(WORDS, WORDS_SCHEMA)

    @cached_property
    def mistakes(self) -> "pd.DataFrame":
        """Gives a row for each word that seems to be left out, added, replaced or repeated."""
        return self._table(MISTAKES, MISTAKES_SCHEMA)

    def _table(self, name: str, schema: pa.Schema) -> "pd.DataFrame":
        import pandas as pd

        table = schema.empty_table()
        if name in self.card.files:
            table = pq.read_table(pa.BufferReader(self.dataset.read(name)))
        return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    def _frame(
        self, rows: Iterable[dict[str, Any]], record: type[Row], *added: str
    ) -> "pd.DataFrame":
        import pandas as pd

        first, *others = columns = record.columns()
        frame = pd.DataFrame(list(rows), columns=[first.name, *added, *(c.name for c in others)])
        # Left to guess, pandas makes floats of whole numbers wherever one is null.
        frame = frame.astype(
            {c.name: _DTYPES[c.types[0]] for c in columns if c.types[0] in _DTYPES}
        )
        frame.attrs[ORIGIN] = self.dataset.location("")
        return frame


def open_dataset(
    path: str | os.PathLike[str] | None = None,
    name: str | None = None,
    *,
    version: str | None = None,
    roots: Mapping[str, str | os.PathLike[str]] | None = None,
    store: Store | None = None,
) -> DatasetFrames:
    """Opens a dataset by its folder, the output that holds it, or the project's config.

    Among several, `name` chooses, and the default is the recitation dataset. The start of a
    `version` is enough. `roots` gives by name the `path` of each source that has moved.
    """
    store = store or Store()
    location = resolve(path or ".")
    is_file = location.endswith((".json", ".jsonl"))
    if not (is_file or store.stat(join(location, CARD))):
        is_output = not is_config(location) and store.list(join(location, "manifests")).folders
        config = None if is_output else find_config(location if path else None)
        if config and not store.stat(config):
            raise BadInputError(f"{location} holds no dataset. Give the output folder of a run.")
        location = _dataset_in(load_config(config).output if config else location, name, store)
    if version:
        versions = Versions(store, Dataset.open(location, store).folder)
        location = versions.location(versions.named(version))
    return DatasetFrames(Dataset.open(location, store, roots).pin_if_named())


def _dataset_in(output: str, name: str | None, store: Store) -> str:
    folders = store.list(dataset_folder(output, "")).folders
    found = {name_of(folder): folder for folder in folders if store.stat(join(folder, CARD))}
    if not found:
        raise BadInputError(f"Nothing is published in {output} yet. Run `tahqiq run` first.")
    wanted = [name] if name else [*found]
    if len(wanted) > 1:
        wanted = [n for n in found if Dataset.open(found[n], store).card.kind == "recitation"]
    if len(wanted) != 1 or wanted[0] not in found:
        raise BadInputError(f"Name one of the datasets in {output}: {', '.join(found)}.")
    return found[wanted[0]]
