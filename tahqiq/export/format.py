"""Each export format has a writer of this shape."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tahqiq.config.export import ExportOptions
from tahqiq.core.items import Split
from tahqiq.datasets.selection import Selection
from tahqiq.export.destination import Destination
from tahqiq.export.utterances import AudioPlan, Utterance


@dataclass(frozen=True)
class ExportWriter(ABC):
    selection: Selection
    destination: Destination
    options: ExportOptions

    @abstractmethod
    def plan(self) -> AudioPlan:
        """Says what audio the trainer needs, or raises `ConfigError` if it cannot read there."""

    @abstractmethod
    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        """Writes a split that has clips, once all audio is in place."""

    def write_all(self, splits: Mapping[Split, Sequence[Utterance]]) -> None:
        for split, utterances in splits.items():
            self.write(split, utterances)
