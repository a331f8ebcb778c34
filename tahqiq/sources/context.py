"""A context tells a source which partition it reads, and with what."""

from dataclasses import dataclass, field
from typing import TypeVar

from tahqiq.config import Config, SourceConfig
from tahqiq.config.partitions import Partition, stage_folder
from tahqiq.core.progress import Progress
from tahqiq.store import Store

Own = TypeVar("Own", bound=SourceConfig)


@dataclass(frozen=True, kw_only=True)
class SourceContext:
    config: Config
    store: Store
    partition: Partition
    progress: Progress = field(default_factory=Progress)
    rehash: bool = False
    """Has every byte read again, even of files that seem unchanged."""

    @property
    def folder(self) -> str:
        """Returns where this partition's tables lie."""
        return stage_folder(self.config, self.partition)

    def section(self, expected: type[Own]) -> Own:
        """Returns the source's section of the config, to a stage that needs its own keys."""
        if not isinstance(section := self.partition.source, expected):
            raise TypeError(f"This stage needs a {expected.__name__}, not a {section.kind} source")
        return section
