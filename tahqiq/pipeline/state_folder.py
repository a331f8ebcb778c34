"""The folder on this machine that holds a project's run history and locks."""

import socket
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_state_path

from tahqiq.config import Config
from tahqiq.core.digests import digest_of
from tahqiq.store import is_url


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @classmethod
    def of(cls, config: Config) -> "StateFolder":
        if is_url(config.output):
            return cls(user_state_path("tahqiq") / digest_of(config.output)[:16])
        return cls(Path(config.output, "dagster"))

    @property
    def owner(self) -> str:
        """Tells this home from those of other machines that share a cluster's history."""
        return digest_of(socket.gethostname(), str(self.path))[:8]

    def lock(self, command: str) -> BaseFileLock:
        """Held while the command lives. The system frees it, however the command ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / f"{command}.lock")

    def is_running(self, command: str) -> bool:
        try:
            with self.lock(command).acquire(blocking=False):
                return False
        except Timeout:
            return True
