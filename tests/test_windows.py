"""Windows as far as it can be played here: its names in `os` and `signal`, and its paths."""

import importlib
import ntpath
import os
import re
import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import tahqiq
from tahqiq.cli import ui
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.review.decision_log import DecisionLog
from tahqiq.store import Store, locations

ROOT = Path(tahqiq.__file__).parent
SIGNALS = "SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM"
CTRL_BREAK_EVENT = 1


def become_windows(patch):
    patch.setattr(sys, "platform", "win32")
    patch.setattr("platform.libc_ver", lambda: ("", ""))
    patch.setattr(signal, "CTRL_BREAK_EVENT", CTRL_BREAK_EVENT, raising=False)
    for name in signal.Signals.__members__.keys() - SIGNALS:
        patch.delattr(signal, name)
    for name in ("fork", "getuid", "killpg", "register_at_fork", "sched_getaffinity"):
        patch.delattr(os, name, raising=False)
    for name in ("fcntl", "pwd", "resource"):
        patch.setitem(sys.modules, name, None)


def test_every_module_that_uses_the_system_imports(monkeypatch):
    uses = re.compile(r"^\s*(import|from) (os|signal|fcntl|pwd|resource)\b", re.MULTILINE)
    paths = [path for path in ROOT.rglob("*.py") if uses.search(path.read_text())]
    assert ROOT / "audio/workers.py" in paths
    for path in paths:  # Other libraries must load as what they were built for.
        importlib.import_module(".".join(path.relative_to(ROOT.parent).with_suffix("").parts))
    become_windows(monkeypatch)
    for path in paths:
        runpy.run_path(str(path))


def test_the_ui_is_stopped_by_what_windows_has(monkeypatch):
    handled, server = [], Mock()
    become_windows(monkeypatch)
    monkeypatch.setattr(signal, "signal", lambda number, handler: handled.append(number))
    ui._stop_on_signals()
    ui._stop(server)
    assert handled == [signal.SIGINT, signal.SIGTERM]
    assert [name for name, *_ in server.method_calls] == ["send_signal", "wait", "kill"]
    server.send_signal.assert_called_with(CTRL_BREAK_EVENT)


def test_a_decision_is_saved_though_no_folder_can_be_opened(monkeypatch, tmp_path):
    def open_no_folder(path, *options, open_=os.open):
        if Path(path).is_dir():
            raise PermissionError(13, "Permission denied", path)
        return open_(path, *options)

    log = DecisionLog(Store(), str(tmp_path))
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "open", open_no_folder)
    log.add(ReviewDecision(sha256="a" * 64, action="reject"))
    assert ["reject" in file.read_text() for file in tmp_path.glob("review/*")] == [True]


@pytest.mark.parametrize(
    ("typed", "location", "parent"),
    [
        (r"audio\Husary", "C:/work/audio/Husary", "C:/work/audio"),
        (r"..\audio\\", "C:/audio", "C:/"),
        (r"D:\corpus\tahqiq.yaml", "D:/corpus/tahqiq.yaml", "D:/corpus"),
        ("D:/corpus", "D:/corpus", "D:/"),
        (r"\\nas\share\audio", "//nas/share/audio", "//nas/share"),
        ("s3://bucket/audio/", "s3://bucket/audio", "s3://bucket"),
    ],
)
def test_a_path_becomes_a_location_with_slashes(monkeypatch, typed, location, parent):
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    assert locations.resolve(typed, r"C:\work") == location
    assert locations.parent_of(location) == parent
    assert locations.join(parent, locations.name_of(location)) == location
