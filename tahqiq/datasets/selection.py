"""Loaders, exports and scoring take their rows from a dataset, or from a user's choice of them."""

import ast
import hashlib
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from types import NoneType
from typing import Any, TypeAlias

import msgspec
import numpy as np

from tahqiq.core.clips import TimedWord
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.rows import ROW_TYPES, Row, SpeechRow
from tahqiq.datasets.frames import ORIGIN, DatasetFrames
from tahqiq.datasets.published import LISTS, Dataset, Kept
from tahqiq.datasets.tokens import Tokens, recitation_alphabet
from tahqiq.datasets.user_tables import (
    EXTENSIONS,
    Record,
    Table,
    chosen_records,
    is_frame,
    title_of,
)
from tahqiq.datasets.versions import CARD
from tahqiq.sources.tables.split_names import split_named
from tahqiq.store import Store, join, name_of, parent_of, resolve

Rows: TypeAlias = "Table | Dataset | DatasetFrames | Selection"
"""A path may name a dataset's folder, a manifest of it, or a table that was saved from one."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """These are whole splits of a published dataset, or the rows of a user's table."""

    store: Store
    kind: str
    splits: Collection[Split]
    dataset: Dataset | None
    """A table's dataset may be unknown. The rows then stand on their own."""
    chosen: Sequence[tuple[Split, bytes]] | None = None
    """A table's rows keep its order, and its repeats."""
    has_unplaced: bool = False
    """Nothing tells the split of some rows, so that they may be of test."""

    @cached_property
    def version(self) -> str:
        """Gives the dataset's version, and for a table a digest of its rows after a `+`."""
        version = self.dataset.card.version if self.dataset else ""
        if self.chosen is None:
            return version
        return f"{version}+{hashlib.sha256(b''.join(self.lines())).hexdigest()[:8]}"

    def pin_if_named(self) -> None:
        """Pins the version if the user named it, and did not just take some rows out of it."""
        if self.dataset and self.chosen is None:
            self.dataset.pin_if_named()

    def within(self, splits: Collection[Split]) -> "Selection":
        return replace(self, splits=[split for split in self.splits if split in splits])

    def lines(self) -> Iterator[bytes]:
        return (line for _, line in self._lines())

    def kept(self, expected: type[Kept]) -> Iterator[tuple[Split, Kept]]:
        """Yields each row with its split."""
        record = self.require(expected)
        if self.dataset and self.chosen is None and self.splits:
            return self.dataset.kept(expected, *self.splits)
        decoder = msgspec.json.Decoder(record)
        return ((split, decoder.decode(line)) for split, line in self._lines())

    def require(self, expected: type[Kept]) -> type[Kept]:
        """Returns the rows' record, and raises `BadInputError` if it is not of that kind."""
        if self.dataset:
            return self.dataset.require(expected)
        if issubclass(record := ROW_TYPES[self.kind], expected):
            return record
        raise BadInputError(f"These are rows of a {self.kind} dataset, which this cannot read.")

    def words(self) -> Iterator[tuple[str, tuple[TimedWord, ...]]]:
        """Yields what `Dataset.words` does, which covers clips that were not chosen."""
        return self.dataset.words() if self.dataset else iter(())

    def tokens(self) -> Tokens:
        """Returns the dataset's vocabulary, followed by any character that an edited text adds."""
        if self.dataset and self.chosen is None:
            return Tokens.of(self.dataset)
        everything = replace(self, splits=tuple(Split))
        texts = {row.text for _, row in everything.kept(SpeechRow)}
        if self.dataset:
            return Tokens.covering(texts, Tokens.of(self.dataset).alphabet)
        alphabet = recitation_alphabet(texts) if self.kind == "recitation" else ""
        return Tokens.covering(texts, alphabet)

    def _lines(self) -> Iterator[tuple[Split, bytes]]:
        if self.dataset and self.chosen is None:
            return ((s, line) for s in self.splits for line in self.dataset.lines(f"{s}.jsonl"))
        chosen = self.chosen or ()
        return ((split, line) for split, line in chosen if split in self.splits)


def is_rows(source: object) -> bool:
    return is_frame(source) or isinstance(
        source, str | os.PathLike | Dataset | DatasetFrames | Selection
    )


def raw_location(source: object) -> str | None:
    """Resolves a path that may lead to raw data. Rows, in memory or in a table, have none.

    A `.json` file is not taken for a table, as releases and multi-view shards have their own.
    """
    if isinstance(source, str | os.PathLike) and not os.fspath(source).lower().endswith(EXTENSIONS):
        return resolve(source)
    return None


def select(
    source: Rows,
    split: str | None = None,
    store: Store | None = None,
    *,
    dataset: Dataset | None = None,
    by_default: Sequence[Split] = tuple(Split),
) -> Selection:
    """Takes one split, or else all of a table's rows and a dataset's `by_default` splits.

    A table's own cells count. Its `dataset` fills in the columns that it lacks, and unless given
    is found through a frame's `attrs`, or beside the file.
    """
    if split and split not in tuple(Split):
        raise BadInputError(f"{split!r} is no split. Use train, valid or test.")
    named = [Split(split)] if split else []
    if isinstance(source, Selection):
        return source.within(named or source.splits)
    if isinstance(source, DatasetFrames):
        source = source.dataset
    if not isinstance(source, Dataset):
        store = store or (dataset.store if dataset else Store())
        if _is_users_table(source, store):
            found = _of_table(source, store, dataset or _dataset_of(source, store), split)
            return found.within(named or found.splits)
        if (name := name_of(resolve(source))).endswith(".jsonl"):
            if split and name != f"{split}.jsonl":
                raise BadInputError(f"{name} is not the {split} split. Give the dataset's folder.")
            return select(Dataset.open(source, store), name.removesuffix(".jsonl"))
        source = Dataset.open(source, store)
    splits = named or by_default
    return Selection(store=source.store, kind=source.card.kind, splits=splits, dataset=source)


def select_for_loader(source: Rows, split: str | None, store: Store | None) -> Selection:
    """Takes train, unless a `split` is named or the rows that were chosen have none in train."""
    found = select(source, split, store, by_default=[Split.TRAIN])
    found.pin_if_named()
    counts = Counter(own for own, _ in found.chosen or () if own in found.splits)
    if not 0 < counts[Split.TRAIN] < counts.total():
        return found
    warnings.warn(
        f"Of these {counts.total():,} rows, only the {counts[Split.TRAIN]:,} in train are served, "
        "as the others are held out. Pass `split` to say which you mean.",
        stacklevel=4,
    )
    return found.within([Split.TRAIN])


def _is_users_table(source: Table, store: Store) -> bool:
    if is_frame(source):
        return True
    location = resolve(source)
    is_named_as_ours = name_of(location) in (CARD, *(f"{name}.jsonl" for name in LISTS))
    if is_named_as_ours and store.stat(join(parent_of(location), CARD)):
        return False
    return name_of(location) != CARD and location.lower().endswith((*EXTENSIONS, ".json"))


def _dataset_of(table: Any, store: Store) -> Dataset | None:
    folder = table.attrs.get(ORIGIN) if is_frame(table) else parent_of(resolve(table))
    with suppress(BadInputError):  # It is elsewhere, or has been removed since.
        return Dataset.open(folder, store) if folder else None
    return None


def _of_table(table: Table, store: Store, dataset: Dataset | None, named: str | None) -> Selection:
    """A row of unknown split is taken to be in the `named` one, or in that of the file's name."""
    title, records = title_of(table), list(chosen_records(table, store))
    if not records:
        raise BadInputError(f"{title} has no rows. Loosen what filtered them.")
    ids = {record["id"] for record in records}
    rows = ((split, row) for split in Split for row in dataset.rows(split)) if dataset else ()
    published = {row["id"]: row | {"split": split} for split, row in rows if row["id"] in ids}
    dataset = dataset if published else None
    kind = dataset.card.kind if dataset else _kind_of({name for r in records for name in r})
    named = named or split_named(name_of(title))
    chosen, has_unplaced = [], False
    for record in records:
        known = published.get(record["id"], {})
        given = record.get("split") or known.get("split") or named
        has_unplaced |= not given
        try:
            split = Split(given or Split.TRAIN)
            chosen.append((split, _row(ROW_TYPES.get(kind, Row), record, known).to_line()))
        except (ValueError, SyntaxError) as error:
            advice = "Mend it." if known else "Only a kept row will do, with all of its columns."
            raise BadInputError(f"{title}, {record['id']}: {error}. {advice}") from error
    return Selection(
        store=store,
        kind=kind,
        splits=tuple(Split),
        dataset=dataset,
        chosen=chosen,
        has_unplaced=has_unplaced,
    )


def _kind_of(columns: set[str]) -> str:
    return min(ROW_TYPES, key=lambda kind: len(columns ^ {*ROW_TYPES[kind].__struct_fields__}))


def _row(record: type[Row], cells: Record, published: Record) -> Row:
    """Undoes what pandas does to a row: nulls for absent fields, numbers for `007`, and so on."""
    fields = dict(published)
    for column in record.columns():
        name, types, cell = column.name, column.types, cells.get(column.name)
        if isinstance(cell, np.ndarray):
            cell = cell.tolist()
        if str in types and isinstance(cell, int | float):
            cell = published.get(name) or str(cell).removesuffix(".0")
        elif str not in types and isinstance(cell, str) and cell.startswith(("[", "(", "{")):
            cell = ast.literal_eval(cell)
        if cell is not None or (name in cells and NoneType in types):
            fields[name] = cell
    return msgspec.convert(fields, record, strict=False)
