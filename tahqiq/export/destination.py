"""An export goes to a folder that may also hold the user's own files."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock
from pydantic import BaseModel, StringConstraints, ValidationError

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import map_threads
from tahqiq.sources.folders import EXPORT_RECORD
from tahqiq.store import Store, is_url, join, name_of, parent_of

_STAGING = ".tahqiq-staging"
_LOCK = ".tahqiq-lock"
_REQUESTS_AT_ONCE = 8
_LONGEST_NAME = 50
"""So many characters of four bytes still fit in a file's name."""

# No part starts with a dot, so nothing outside the folder can be claimed.
_Inside = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class ExportRecord(BaseModel):
    """The record names the files that are Tahqiq's to replace or delete."""

    format_version: Literal[1] = 1
    format: str
    dataset: str
    dataset_version: str
    files: list[_Inside] = []
    indexes: list[_Inside] = []
    """These files list the audio. They are the first to go, and the last to come."""


def exports_folder(output: str) -> str:
    return join(output, "exports")


def safe_path(name: str) -> str:
    """Keeps a name that is a safe path. Any other also gets a hash, so that no two meet."""
    plain = "".join(c if c.isalpha() or c.isdecimal() or c in "/-" else "_" for c in name)
    path = "/".join(part.lstrip("-")[:_LONGEST_NAME] or "_" for part in plain.split("/"))
    return path if path == name else f"{path}.{digest_of(name)[:8]}"


def read_record(store: Store, folder: str) -> ExportRecord | None:
    location = join(folder, EXPORT_RECORD)
    try:
        return ExportRecord.model_validate_json(store.read(location))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise ConfigError(
            f"{location} is damaged, or from a newer Tahqiq. Move that export away, or delete it."
        ) from error


class Destination:
    """An export is built aside, and moved in only when it is whole."""

    def __init__(self, store: Store, folder: str, staging: Path) -> None:
        self.folder = folder
        self.staging = staging
        self._store = store
        self.indexes: list[str] = []
        self._listed: dict[str, dict[str, str]] = {}
        self.previous = read_record(store, folder)
        self._owned = set(self.previous.files if self.previous else ())

    def file(self, name: str) -> Path:
        """Returns where to write the file that will be `name`."""
        path = self.staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def index(self, name: str) -> Path:
        """Does as `file` does, for a file that a trainer opens to find the audio."""
        self._require_free([name])
        self.indexes.append(name)
        return self.file(name)

    def is_taken(self, name: str) -> bool:
        """Tells whether a file or folder of the user's has this name."""
        return name not in self._owned and self._kind(name) is not None

    def write_lines(self, name: str, lines: Iterable[bytes]) -> None:
        with self.index(name).open("wb") as stream:
            stream.writelines(line + b"\n" for line in lines)

    def commit(self, record: ExportRecord) -> None:
        paths = (path for path in self.staging.rglob("*") if path.is_file())
        names = {path.relative_to(self.staging).as_posix() for path in paths}
        self._listed.clear()
        self._require_free(sorted(names))
        old, old_indexes = self._owned, self.previous.indexes if self.previous else []
        # Claimed before they arrive, so that the next export can clear up after a kill.
        self._write_record(record, old | names, {*old_indexes, *self.indexes})
        for action, batch in (
            (self._remove, old_indexes),
            (self._remove, old - names),
            (self._move_in, names.difference(self.indexes)),
            (self._move_in, self.indexes),
        ):
            list(map_threads(action, batch, _REQUESTS_AT_ONCE if is_url(self.folder) else 1))
        self._write_record(record, names, self.indexes)

    def _move_in(self, name: str) -> None:
        location = join(self.folder, name)
        if is_url(location):
            with (self.staging / name).open("rb") as staged, self._store.create(location) as stream:
                shutil.copyfileobj(staged, stream)
        else:
            Path(location).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.staging / name, location)

    def _remove(self, name: str) -> None:
        self._store.delete(join(self.folder, name))
        if not is_url(self.folder):
            with suppress(OSError):  # stops at the first folder that still holds something
                for folder in Path(name).parents[:-1]:
                    Path(self.folder, folder).rmdir()

    def _require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if self.is_taken(name):
                raise self._in_the_way(name)
            for folder in map(str, Path(name).parents[:-1]):
                if self._kind(folder) == "file":
                    raise self._in_the_way(folder)

    def _kind(self, name: str) -> str | None:
        """Tells what is there now. One listing serves a whole folder, to spare requests to S3."""
        folder = parent_of(join(self.folder, name))
        if folder not in self._listed:
            listing = self._store.list(folder)
            self._listed[folder] = {entry.name: "file" for entry in listing.files}
            self._listed[folder] |= {name_of(child): "folder" for child in listing.folders}
        return self._listed[folder].get(name_of(name))

    def _in_the_way(self, name: str) -> ConfigError:
        return ConfigError(
            f"{join(self.folder, name)} is in the way, and no export wrote it. "
            "Move it, or export to another folder."
        )

    def _write_record(
        self, record: ExportRecord, files: Iterable[str], indexes: Iterable[str]
    ) -> None:
        listed = {"files": sorted(files), "indexes": sorted(indexes)}
        text = record.model_copy(update=listed).model_dump_json()
        self._store.write(join(self.folder, EXPORT_RECORD), text.encode())


@contextmanager
def open_destination(store: Store, folder: str) -> Iterator[Destination]:
    if is_url(folder):
        with tempfile.TemporaryDirectory(prefix="tahqiq-export-") as temporary:
            yield Destination(store, folder, Path(temporary))
        return
    if store.stat(folder):
        raise ConfigError(f"{folder} is a file. Give a folder to export to.")
    top, staging = Path(folder), Path(folder, _STAGING)
    is_new = not top.exists()
    top.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(top / _LOCK):
            shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
            try:
                yield Destination(store, folder, staging)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    finally:
        if is_new and not (top / EXPORT_RECORD).exists():
            with suppress(OSError):
                (top / _LOCK).unlink(missing_ok=True)
                top.rmdir()
