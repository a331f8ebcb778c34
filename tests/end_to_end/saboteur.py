"""Runs Tahqiq in a process of its own, which a fault may strike. It is forked, to start warm."""

import contextlib
import errno
import itertools
import multiprocessing
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from tahqiq.cli.app import main
from tahqiq.cli.terminal import err, terminal_progress
from tahqiq.config import load_config
from tahqiq.core.errors import TahqiqError, describe
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.local import LocalBackend
from tests.pipeline.builders import publish

WITHOUT_DAGSTER = ("every stage, then publishing",)

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.end_to_end.warm"])


@dataclass(frozen=True)
class Outcome:
    status: int
    said: str
    changed: list[str]
    """These files were written or deleted, in this order."""


def run(folder, *arguments, fault=None, at=0, containing=""):
    """The fault strikes the write or deletion number `at`, of those to such a path."""
    given = folder, arguments, dict(os.environ), fault, at, containing
    process = _CONTEXT.Process(target=_run, args=given)
    with contextlib.chdir(Path(__file__).parents[2]):  # The server finds `tests` from there.
        process.start()
    try:
        process.join(900)
        said, changed = (Path(folder, name).read_text() for name in ("said", "changed"))
        assert "Traceback" not in said, said
        return Outcome(process.exitcode, said, changed.splitlines())
    finally:
        process.kill()


def _run(folder, arguments, environment, fault, at, containing):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with Path("said").open("w") as said, Path("changed").open("w", buffering=1) as changed:
        os.dup2(said.fileno(), 1)
        os.dup2(said.fileno(), 2)
        _sabotage(fault, at, containing, changed)
        sys.argv = ["tahqiq", *arguments]
        (_publish if arguments == WITHOUT_DAGSTER else main)()


def _publish():
    try:
        publish(Project(load_config("tahqiq.yaml"), progress=terminal_progress()))
    except (TahqiqError, OSError) as error:
        err.print(describe(error))
        sys.exit(1)


def _sabotage(fault, at, containing, changed):
    count, create, delete = itertools.count(), LocalBackend.create, Store.delete

    def is_struck(location):
        print(location, file=changed)
        return fault and containing in location and next(count) >= at

    def strike():
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextlib.contextmanager
    def creating(self, location):
        with create(self, location) as stream:
            yield stream
            if is_struck(location):
                stream.truncate(stream.tell() // 2)
                strike()

    def deleting(self, location):
        if is_struck(location):
            strike()
        delete(self, location)

    LocalBackend.create, Store.delete = creating, deleting
