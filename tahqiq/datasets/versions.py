"""A dataset's versions have an order, and a pin keeps one from being collected."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from tahqiq.core.errors import ConfigError
from tahqiq.core.names import comma_separated
from tahqiq.datasets.locations import receipt_location
from tahqiq.store import Store, join, name_of, parent_of

CARD = "dataset.json"
VERSION_DIGITS = 16


class _History(BaseModel):
    format_version: int = 1
    versions: list[str] = []
    """The one that was published last comes last."""


@dataclass(frozen=True)
class Versions:
    store: Store
    folder: str
    """It is `OUTPUT/manifests/DATASET`."""

    def location(self, version: str) -> str:
        return join(self.folder, "versions", version)

    def written(self) -> list[str]:
        """Lists every version's folder, even of those that failed a check or are unfinished."""
        names = map(name_of, self.store.list(join(self.folder, "versions")).folders)
        return [name for name in names if re.fullmatch(f"[0-9a-f]{{{VERSION_DIGITS}}}", name)]

    def published(self) -> list[str]:
        """Lists them from the oldest. Those from before the history began go by their dates."""
        cards = {name: self.store.stat(join(self.location(name), CARD)) for name in self.written()}
        places = {name: place for place, name in enumerate(self._history())}
        found = [
            (places.get(name, -1), card.modified, name) for name, card in cards.items() if card
        ]
        return [name for *_, name in sorted(found)]

    def fitting(self, start: str) -> list[str]:
        """Lists the published versions whose names start so. A version's folder names it too."""
        wanted = name_of(start.strip().rstrip("/")).lower()
        return [name for name in self.published() if name.startswith(wanted)]

    def named(self, start: str) -> str:
        fitting = self.fitting(start)
        if len(fitting) != 1:
            raise ConfigError(
                f"{len(fitting) or 'No'} versions of {name_of(self.folder)} start with {start!r}. "
                f"From the newest, it has {comma_separated(self.published()[::-1]) or 'none'}."
            )
        return fitting[0]

    def record(self, version: str) -> None:
        """Makes this version the last in the history."""
        known = self._history()
        history = _History(versions=[*(name for name in known if name != version), version])
        if history.versions != known:
            self.store.write(self._history_location, history.model_dump_json().encode())

    def pinned(self) -> set[str]:
        return {entry.name for entry in self.store.list(join(self.folder, "pins")).files}

    def pin(self, version: str) -> None:
        if not self.store.stat(location := join(self.folder, "pins", version)):
            self.store.write(location, b"")

    def unpin(self, version: str) -> None:
        self.store.delete(join(self.folder, "pins", version))

    @property
    def _history_location(self) -> str:
        output = parent_of(parent_of(self.folder))
        return receipt_location(output, f"history/{name_of(self.folder)}")

    def _history(self) -> list[str]:
        try:
            return _History.model_validate_json(self.store.read(self._history_location)).versions
        except FileNotFoundError:
            return []
        except ValidationError:
            self.store.journal.damaged.add(self._history_location)
            return []
