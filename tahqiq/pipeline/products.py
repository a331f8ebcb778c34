"""Whether something made from many partitions, such as a dataset, is still up to date."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from tahqiq.pipeline.project import Project
from tahqiq.store import join


class _Record(BaseModel):
    format_version: int = 1
    signature: str
    stamps: dict[str, str | None]


@dataclass(frozen=True)
class Product:
    project: Project
    name: str
    signature: str
    """Of all that it would now be made from."""

    def is_current(self) -> bool:
        """Whether it was made from just that, and its files have not been touched since."""
        try:
            record = _Record.model_validate_json(self.project.store.read(self._location))
        except (FileNotFoundError, ValidationError):
            return False
        return record.signature == self.signature and record.stamps == self._stamps(record.stamps)

    def record(self, files: Iterable[str]) -> None:
        record = _Record(signature=self.signature, stamps=self._stamps(files))
        self.project.store.write(self._location, record.model_dump_json().encode())

    @property
    def _location(self) -> str:
        return join(self.project.config.output, "receipts", f"{self.name}.json")

    def _stamps(self, files: Iterable[str]) -> dict[str, str | None]:
        entries = {file: self.project.store.stat(file) for file in files}
        return {file: entry.stamp if entry else None for file, entry in entries.items()}
