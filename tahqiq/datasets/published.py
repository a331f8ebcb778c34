"""`Dataset` opens a published dataset."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, Self, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError, model_validator

from tahqiq.core.clips import TimedWord
from tahqiq.core.errors import BadInputError, TahqiqError
from tahqiq.core.hours import Hours
from tahqiq.core.items import Split
from tahqiq.core.rows import ROW_TYPES, RejectedRow, Row, SpeechRow
from tahqiq.datasets.locations import choose_roots, output_when_published, roots_of
from tahqiq.datasets.versions import CARD, Versions
from tahqiq.store import Store, join, name_of, parent_of, resolve
from tahqiq.store.roots import CUTS_ROOT, Relocation, Roots, cuts_folder, moved_along
from tahqiq.store.tables import from_table

FORMAT_VERSION = 1
WORDS = "words.parquet"
MISTAKES = "mistakes.parquet"
REJECTED = "rejected"
LISTS = (*Split, REJECTED)

Decoded = TypeVar("Decoded")
Kept = TypeVar("Kept", bound=Row)


class CheckResult(BaseModel):
    name: str
    description: str
    problems: int


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class Card(_Versioned):
    """The card is what `dataset.json` holds."""

    name: str
    kind: str
    """It is a key of `ROW_TYPES`."""
    version: str
    """It names the folder under `versions/` that holds the files."""
    settings: dict[str, Any]
    models: list[str]
    counts: dict[str, int]
    """It counts the rows of each of the four lists, and those `found`."""
    hours: dict[str, float]
    """Speech is counted by split."""
    speaker_hours: dict[str, dict[str, float]]
    """They go by reciter (or by source, for clips from no reciter's folder), then by split."""
    audio_hours: Hours | None = None
    """Only speech has them."""
    cut_recordings: int = 0
    pieces: int = 0
    """They stand for those recordings in the lists, and in the count of those `found`."""
    cuts_folder: str | None = None
    """The rows' paths have their files there."""
    rejections: dict[str, int]
    missing_partitions: list[str]
    warnings: list[str]
    files: dict[str, str]
    """It gives each file's SHA-256."""
    checks: list[CheckResult] = []
    """These checks were run on those files."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        with suppress(LookupError, TypeError):
            has_lists = all(name in self.counts and f"{name}.jsonl" in self.files for name in LISTS)
            if has_lists and roots_of(self.settings):
                return self
        raise ValueError("it lacks a list or its sources")

    @property
    def roots(self) -> dict[str, str]:
        """Gives the places under which the files' paths were written."""
        cuts = {CUTS_ROOT: self.cuts_folder} if self.cuts_folder else {}
        return roots_of(self.settings) | cuts

    @property
    def shortfalls(self) -> list[str]:
        """Warns of an empty list that training needs."""
        if not any(self.counts[split] for split in Split):
            return ["Nothing was kept. rejected.jsonl says why, for each item."]
        warnings = []
        if not self.counts[Split.TRAIN]:
            warnings.append("Train is empty: all that was kept is held out. See `split`.")
        if not self.counts[Split.VALID] and self.settings["split"]["valid_fraction"]:
            warnings.append("Valid is empty. Raise `split.valid_fraction`, or add data.")
        return warnings

    def placeless(self) -> "Card":
        """Returns the card with the names of its roots in their place."""
        to_names = Relocation.to_names(self.roots)
        update = {
            "settings": to_names.settings(self.settings),
            "models": [to_names.message(model) for model in self.models],
            "cuts_folder": self.cuts_folder and to_names.path(self.cuts_folder),
            "warnings": [to_names.message(warning) for warning in self.warnings],
        }
        return self.model_copy(update=update, deep=True)


@dataclass(frozen=True)
class Dataset:
    """This is one version of a dataset. It never changes, whatever is published later."""

    store: Store
    folder: str
    """It is `OUTPUT/manifests/DATASET`."""
    card: Card
    given_roots: Roots = field(default_factory=dict)
    hints: Roots = field(default_factory=dict)
    """A root is looked for there too."""
    is_named: bool = field(default=False, compare=False)
    """It was opened by its own folder, and not as the last version."""

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        store: Store | None = None,
        roots: Mapping[str, str | os.PathLike[str]] | None = None,
    ) -> "Dataset":
        """Opens a dataset's folder, a folder under its `versions/`, or a file in either.

        `roots` gives, by name, the `path` of each source that has moved since the last run.
        """
        store = store or Store()
        location = _folder_of(path)
        card = _read_card(store, location)
        if is_named := name_of(location) == card.version:
            location = parent_of(parent_of(location))
        else:
            with suppress(BadInputError):  # After a move, the top one describes only the copies.
                card = _read_card(store, Versions(store, location).location(card.version))
        if unknown := set(roots or ()) - set(card.roots):
            known = ", ".join(source["name"] for source in card.settings["sources"])
            raise BadInputError(f"{location} has no source {min(unknown)!r}. It has {known}.")
        sources = ({"name": name, "path": resolve(at)} for name, at in (roots or {}).items())
        given = roots_of({"sources": list(sources)})
        return cls(store, location, card, given, is_named=is_named)

    def pin_if_named(self) -> Self:
        """Keeps the version from `gc`, since whoever names one may need it again."""
        if self.is_named:
            with suppress(OSError, TahqiqError):  # A reader may have no right to write.
                Versions(self.store, self.folder).pin(self.card.version)
        return self

    def at(self, roots: Roots) -> "Dataset":
        """Returns the same version, with its paths under these roots."""
        return replace(self, given_roots=roots)

    @cached_property
    def roots(self) -> dict[str, str]:
        """Gives where each root is now: as given, or else where some of its files are found."""
        written, last = self.card.roots, self.card
        with suppress(BadInputError):
            last = _read_card(self.store, self.folder)
        latest = last.roots
        outputs = output_when_published(self.store, self.output, self.card.name), self.output

        def candidates(name: str, root: str) -> list[str]:
            if name in self.given_roots:
                return [self.given_roots[name]]
            if name == CUTS_ROOT:
                return [cuts_folder(self.output), root]
            seen = latest.get(name, root)
            # The source of an older version may have been another corpus, and not just elsewhere.
            first = seen if last.version == self.card.version else root
            return [*filter(None, (first, seen, moved_along(seen, *outputs), self.hints.get(name)))]

        def lines() -> Iterator[bytes]:
            return (line for name in LISTS for line in self.lines_as_written(f"{name}.jsonl"))

        places = {name: candidates(name, root) for name, root in written.items()}
        return choose_roots(self.store, written, places, lines)

    @property
    def output(self) -> str:
        return parent_of(parent_of(self.folder))

    @property
    def row_type(self) -> type[Row]:
        """Gives the record of the rows in train, valid and test."""
        return ROW_TYPES.get(self.card.kind, Row)

    @property
    def is_speech(self) -> bool:
        return issubclass(self.row_type, SpeechRow)

    def location(self, name: str) -> str:
        return join(self.folder, "versions", self.card.version, name)

    def records(self, name: str) -> Iterator[Row]:
        """Yields the rows of `train`, `valid`, `test` or `rejected`, sorted by id."""
        return self._decoded(name, RejectedRow if name == REJECTED else self.row_type)

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """Yields the same rows as plain dicts, with just the fields that were stored."""
        return self._decoded(name, dict)

    def kept(self, expected: type[Kept], *splits: Split) -> Iterator[tuple[Split, Kept]]:
        """Yields each row with its split, from all three unless some are named."""
        record = self.require(expected)
        return ((split, row) for split in splits or Split for row in self._decoded(split, record))

    def words(self) -> Iterator[tuple[str, tuple[TimedWord, ...]]]:
        """Yields the id and the words of each kept clip that was timed, sorted by id."""
        if WORDS not in self.card.files:
            return
        batches = pq.ParquetFile(pa.BufferReader(self.read(WORDS))).iter_batches()
        rows = (
            row
            for table in map(pa.table, batches)
            for row in zip(table["id"].to_pylist(), from_table(TimedWord, table), strict=True)
        )
        for id_, own in groupby(rows, itemgetter(0)):
            yield id_, tuple(word for _, word in own)

    def require(self, expected: type[Kept]) -> type[Kept]:
        """Returns `row_type`, and raises `BadInputError` if that is not of the expected kind."""
        if issubclass(record := self.row_type, expected):
            return record
        wanted = " or ".join(kind for kind, row in ROW_TYPES.items() if issubclass(row, expected))
        raise BadInputError(
            f"{self.folder} is a {self.card.kind} dataset. "
            f"Give a {wanted} dataset, or open this one with the loader of its kind."
        )

    def lines(self, file: str) -> Iterator[bytes]:
        """Yields a file's lines. The paths in a list's rows lead to where the files are now."""
        lines = self.lines_as_written(file)
        if file.removesuffix(".jsonl") in LISTS:
            moved = Relocation(self.card.roots, self.roots)
            if moved.is_needed:
                return map(moved.json, lines)
        return lines

    def lines_as_written(self, file: str) -> Iterator[bytes]:
        """Yields a file's lines, and after the last raises `BadInputError` if it has changed."""
        digest = hashlib.sha256()
        try:
            with self.store.open(self.location(file)) as stream:
                for line in stream:
                    digest.update(line)
                    yield line
        except FileNotFoundError as error:
            raise BadInputError(
                f"{self.location(file)} is missing. Run Tahqiq again, or if this is a copy of "
                "a dataset, copy its versions/ folder too."
            ) from error
        if digest.hexdigest() != self.card.files[file]:
            raise self._changed(file)

    def read(self, file: str) -> bytes:
        return b"".join(self.lines(file))

    def _decoded(self, name: str, record: type[Decoded]) -> Iterator[Decoded]:
        if name not in LISTS:
            raise ValueError(f"{name!r} is not one of {', '.join(LISTS)}")
        try:
            yield from map(msgspec.json.Decoder(record).decode, self.lines(f"{name}.jsonl"))
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self._changed(f"{name}.jsonl") from error

    def _changed(self, file: str) -> BadInputError:
        return BadInputError(
            f"{self.location(file)} has changed since it was published. Run Tahqiq again."
        )


def _folder_of(path: str | os.PathLike[str]) -> str:
    location = resolve(path)
    return parent_of(location) if location.endswith((".json", ".jsonl", f"/{WORDS}")) else location


def _read_card(store: Store, folder: str) -> Card:
    try:
        data = store.read(join(folder, CARD))
        if _Versioned.model_validate_json(data).format_version > FORMAT_VERSION:
            raise BadInputError(f"{folder} is from a newer Tahqiq. Upgrade to read it.")
        return Card.model_validate_json(data)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadInputError(
            f"{folder} has no {CARD}. Give the folder OUTPUT/manifests/DATASET of a run."
        ) from error
    except ValidationError as error:
        raise BadInputError(f"{folder}/{CARD} is damaged. Run Tahqiq again.") from error


def is_dataset(store: Store, location: str) -> bool:
    """Tells whether a loader was given something published, and not the raw data."""
    is_its_file = location.endswith(".jsonl") or name_of(location) == CARD
    return is_its_file or store.stat(join(location, CARD)) is not None


def dataset_folder(output: str, name: str) -> str:
    return join(output, "manifests", name)
