"""A partition is the unit of work: one reciter, shard or release."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from tahqiq.config.model import Config
from tahqiq.config.source import SourceConfig
from tahqiq.core.errors import ConfigError
from tahqiq.store import join

# Dagster's CLI and multi-partitions give a meaning to `,`, `|` and `...`, and a part that
# starts with a dot would be hidden, or climb out of the stage folder.
_UNSAFE = re.compile(r"[^\w./-]|(?<![^/.])\.")
_UNFIT_TO_SHOW = re.compile(r'[%,|*"\\\[\]\x00-\x1f\x7f\ud800-\udfff]|(?<![^/.])\.|\s$')


@dataclass(frozen=True, slots=True)
class Partition:
    source: SourceConfig
    name: str
    """It is the true name, such as a reciter's folder."""

    @property
    def key(self) -> str:
        """Returns `SOURCE/NAME`, escaped as in a URL so that keys are distinct and safe."""
        return f"{self.source.name}/{_UNSAFE.sub(_escape, self.name)}"

    @property
    def label(self) -> str:
        """Returns the key as people see it in Dagster, escaped only where Dagster needs that."""
        return f"{self.source.name}/{_UNFIT_TO_SHOW.sub(_escape, self.name)}"

    @classmethod
    def from_key(cls, config: Config, key: str) -> "Partition":
        """Takes a key or a label."""
        source_name, _, name = key.partition("/")
        for source in config.sources:
            if source.name == source_name and name:
                return cls(source, unquote(name, errors="surrogateescape"))
        raise ConfigError(f"No source in the config has the partition {key!r}.")


def stage_folder(config: Config, partition: Partition) -> str:
    return join(config.output, "stages", partition.key)


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))
