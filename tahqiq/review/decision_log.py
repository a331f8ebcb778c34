"""A server keeps its decisions in a review file that no one else writes."""

import os
import secrets
import sys
import threading
from datetime import UTC, datetime

from tahqiq.labels.decisions import ReviewDecision
from tahqiq.stages.review_files import review_folder, to_file
from tahqiq.store import Store, is_url, join

_DECISIONS_IN_A_FILE = 1000
"""The file is rewritten whole for each decision, so a long sitting starts another."""


class DecisionLog:
    def __init__(self, store: Store, output: str) -> None:
        self._store, self._folder = store, review_folder(output)
        self._lock = threading.Lock()
        self._location, self._in_file = self._new_location(), list[ReviewDecision]()

    def add(self, decision: ReviewDecision) -> None:
        """Returns once it would outlast a power cut."""
        with self._lock:
            if len(self._in_file) >= _DECISIONS_IN_A_FILE:
                self._location, self._in_file = self._new_location(), []
            in_file = [*self._in_file, decision]
            with self._store.create(self._location) as stream:
                stream.write(to_file(in_file))
                stream.flush()
                os.fsync(stream.fileno())
            if not is_url(self._folder) and sys.platform != "win32":  # Windows opens no folder.
                _sync_folder(self._folder)
            self._in_file = in_file

    def _new_location(self) -> str:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}.json"
        return join(self._folder, name)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
