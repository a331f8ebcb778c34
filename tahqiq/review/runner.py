"""The page's button starts `tahqiq run`, in a process of its own."""

import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence

_LINES_SHOWN = 200


def run_command(config_path: str, output: str) -> list[str]:
    return [sys.executable, "-m", "tahqiq", "run", config_path, "--output", output]


class Runner:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._lines: deque[str] = deque(maxlen=_LINES_SHOWN)
        self._status = "idle"

    def state(self) -> dict[str, str]:
        """Returns the last run's status, `idle`, `running`, `done` or `failed`, and its log."""
        return {"status": self._status, "log": "".join(self._lines.copy())}

    def start(self) -> None:
        """Starts a run, unless one is under way."""
        with self._lock:
            if self._status == "running":
                return
            self._lines.clear()
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            self._status = "running"
            threading.Thread(target=self._follow, args=[self._process], daemon=True).start()

    def stop(self) -> None:
        """Ends the run. What it has finished is kept."""
        if self._process:
            self._process.terminate()
            self._process.wait()

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stdout or ():
                self._lines.append(line)
        self._status = "failed" if process.returncode else "done"
