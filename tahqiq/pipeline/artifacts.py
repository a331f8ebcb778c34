"""An artifact is made from many partitions, as a dataset is. Its record shows if it is stale."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from tahqiq.datasets.locations import receipt_location
from tahqiq.pipeline.project import Project


class _ArtifactRecord(BaseModel):
    format_version: int = 1
    output: str
    signature: str
    stamps: dict[str, str | None]


@dataclass(frozen=True)
class Artifact:
    project: Project
    name: str
    signature: str
    """It digests all that the artifact would now be made from."""

    def is_current(self) -> bool:
        """Tells whether it was made from just that, and its files have not been touched since."""
        return self.touched() == []

    def touched(self) -> list[str] | None:
        """Lists the files that were changed since. If it is of other input, gives None."""
        try:
            record = _ArtifactRecord.model_validate_json(self.project.store.read(self._location))
        except FileNotFoundError:
            return None
        except ValidationError:
            self.project.store.journal.damaged.add(self._location)
            return None
        # A copied output's record names the original's files, which may be out of reach.
        if (record.output, record.signature) != (self.project.config.output, self.signature):
            return None
        stamps = self._record(record.stamps).stamps
        return [file for file, stamp in record.stamps.items() if stamp != stamps[file]]

    def record(self, files: Iterable[str]) -> None:
        self.project.store.write(self._location, self._record(files).model_dump_json().encode())

    def forget(self) -> None:
        self.project.store.delete(self._location)

    @property
    def _location(self) -> str:
        return receipt_location(self.project.config.output, self.name)

    def _record(self, files: Iterable[str]) -> _ArtifactRecord:
        entries = {file: self.project.store.stat(file) for file in files}
        stamps = {file: entry.stamp if entry else None for file, entry in entries.items()}
        return _ArtifactRecord(
            output=self.project.config.output, signature=self.signature, stamps=stamps
        )
