"""An artifact is made from many partitions, as a dataset is. Its record shows if it is stale."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from tahqiq.pipeline.project import Project
from tahqiq.store import join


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
        try:
            record = _ArtifactRecord.model_validate_json(self.project.store.read(self._location))
        except (FileNotFoundError, ValidationError):
            return False
        # A copied output's record names the original's files, which may be out of reach.
        is_alike = (record.output, record.signature) == (self.project.config.output, self.signature)
        return is_alike and record == self._record(record.stamps)

    def record(self, files: Iterable[str]) -> None:
        self.project.store.write(self._location, self._record(files).model_dump_json().encode())

    def forget(self) -> None:
        self.project.store.delete(self._location)

    @property
    def _location(self) -> str:
        return join(self.project.config.output, "receipts", f"{self.name}.json")

    def _record(self, files: Iterable[str]) -> _ArtifactRecord:
        entries = {file: self.project.store.stat(file) for file in files}
        stamps = {file: entry.stamp if entry else None for file, entry in entries.items()}
        return _ArtifactRecord(
            output=self.project.config.output, signature=self.signature, stamps=stamps
        )
