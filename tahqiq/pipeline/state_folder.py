"""A folder on this machine holds a project's run history and locks."""

import socket
from collections.abc import Callable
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
        """Tells this folder from those of other machines that share a cluster's history."""
        return digest_of(socket.gethostname(), str(self.path))[:8]

    @property
    def workspace(self) -> Path:
        """`tahqiq ui` writes this file each time that it starts."""
        return self.path / "ui-workspace.yaml"

    @property
    def ui_started(self) -> float:
        """Returns when `tahqiq ui` last started, in seconds since 1970."""
        return self.workspace.stat().st_mtime if self.workspace.exists() else 0.0

    def lock(self, command: str) -> BaseFileLock:
        """Returns the command's lock, which the system frees however the command ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / f"{command}.lock")

    def turn_to_run(self, say: Callable[[str], None]) -> BaseFileLock:
        """Returns the `run` lock, and says so if it will have to be waited for."""
        if self.is_running("run"):
            say("Waiting for another run on this output to finish.")
        return self.lock("run")

    def is_running(self, command: str) -> bool:
        try:
            with self.lock(command).acquire(blocking=False):
                return False
        except Timeout:
            return True
