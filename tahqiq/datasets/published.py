"""Opening a published dataset."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob, Split
from tahqiq.store import Store, join, name_of, parent_of, resolve

FORMAT_VERSION = 1
CARD = "dataset.json"
REJECTED = "rejected"
LISTS = (*Split, REJECTED)

Row = dict[str, Any]


class CheckResult(BaseModel):
    name: str
    description: str
    problems: int


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class Card(_Versioned):
    """`dataset.json`."""

    name: str
    kind: str
    """`recitation`, `sample_tars`, `release` or `multiview`."""
    version: str
    """The folder under `versions/` that holds the files."""
    settings: dict[str, Any]
    models: list[str]
    counts: dict[str, int]
    """Rows in each of the four lists, and `found`."""
    hours: dict[str, float]
    """By split, for speech."""
    speaker_hours: dict[str, dict[str, float]]
    """By reciter (or by source, for clips from no reciter's folder), then by split."""
    rejections: dict[str, int]
    missing_partitions: list[str]
    warnings: list[str]
    files: dict[str, str]
    """Each file's SHA-256."""
    checks: list[CheckResult] = []
    """The checks that were run on those files."""


@dataclass(frozen=True)
class Dataset:
    """One version of a dataset. It never changes, whatever is published later."""

    store: Store
    folder: str
    """`OUTPUT/manifests/DATASET`."""
    card: Card

    @classmethod
    def open(cls, path: str | os.PathLike[str], store: Store | None = None) -> "Dataset":
        """`path` is a dataset's folder, a folder under its `versions/`, or a file in either."""
        store = store or Store()
        location = resolve(path)
        if location.endswith((".json", ".jsonl")):
            location = parent_of(location)
        try:
            data = store.read(join(location, CARD))
            if _Versioned.model_validate_json(data).format_version > FORMAT_VERSION:
                raise BadInputError(f"{location} is from a newer Tahqiq. Upgrade to read it.")
            card = Card.model_validate_json(data)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise BadInputError(
                f"{location} has no {CARD}. Give the folder OUTPUT/manifests/DATASET of a run."
            ) from error
        except ValidationError as error:
            raise BadInputError(f"{location}/{CARD} is damaged. Run Tahqiq again.") from error
        is_version = name_of(location) == card.version
        return cls(store, parent_of(parent_of(location)) if is_version else location, card)

    @property
    def output(self) -> str:
        return parent_of(parent_of(self.folder))

    @property
    def is_speech(self) -> bool:
        return self.card.kind in ("recitation", "sample_tars")

    def location(self, name: str) -> str:
        return join(self.folder, "versions", self.card.version, name)

    def rows(self, name: str) -> Iterator[Row]:
        """The rows of `train`, `valid`, `test` or `rejected`, sorted by id.

        Raises `BadInputError`, after the last row at the latest, if the file has changed.
        """
        if name not in LISTS:
            raise ValueError(f"{name!r} is not one of {', '.join(LISTS)}")
        file, digest = f"{name}.jsonl", hashlib.sha256()
        with self._open(file) as stream:
            for line in stream:
                digest.update(line)
                try:
                    yield from_json(line)
                except ValueError as error:
                    raise self._changed(file) from error
        if digest.hexdigest() != self.card.files[file]:
            raise self._changed(file)

    def kept(self) -> Iterator[tuple[Split, Row]]:
        """The rows of train, valid and test."""
        return ((split, row) for split in Split for row in self.rows(split))

    def read(self, file: str) -> bytes:
        """A file such as `tokens.txt`. Raises `BadInputError` if it has changed."""
        with self._open(file) as stream:
            data = stream.read()
        if hashlib.sha256(data).hexdigest() != self.card.files[file]:
            raise self._changed(file)
        return data

    def _open(self, file: str) -> BinaryIO:
        try:
            return self.store.open(self.location(file))
        except FileNotFoundError as error:
            raise BadInputError(
                f"{self.location(file)} is missing. Run Tahqiq again, or if this is a copy of "
                "a dataset, copy its versions/ folder too."
            ) from error

    def _changed(self, file: str) -> BadInputError:
        return BadInputError(
            f"{self.location(file)} has changed since it was published. Run Tahqiq again."
        )


def open_split(
    path: str | os.PathLike[str], split: str | None = None, store: Store | None = None
) -> tuple[Dataset, Split]:
    """What a loader is given: `.../train.jsonl`, or a dataset and a split (train by default)."""
    name = name_of(resolve(path))
    named = name.removesuffix(".jsonl") if name.endswith(".jsonl") else None
    if named and split and named != split:
        raise BadInputError(f"{name} is not the {split} split. Give the dataset's folder instead.")
    wanted = split or named or Split.TRAIN
    if wanted not in tuple(Split):
        raise BadInputError(f"{wanted!r} is no split. Use train, valid or test.")
    return Dataset.open(path, store), Split(wanted)


def is_dataset(store: Store, location: str) -> bool:
    """Whether a loader was given something published, and not the raw data."""
    is_its_file = location.endswith(".jsonl") or name_of(location) == CARD
    return is_its_file or store.stat(join(location, CARD)) is not None


def dataset_folder(output: str, name: str) -> str:
    return join(output, "manifests", name)


def blob_of(row: Row) -> Blob:
    return Blob(row["path"], row["member"], row.get("offset"), row.get("size"))
