"""Tells a file in use from one that is not. The system drops a pin when its process dies."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":  # where an open file cannot be removed in any case
    import fcntl


def pin(stream: BinaryIO) -> None:
    """Keeps `remove_unless_pinned` off the file until `stream` is closed."""
    if sys.platform != "win32":
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(stream, fcntl.LOCK_SH)


def remove_unless_pinned(path: Path) -> bool:
    """Removes the file unless it is in use, and returns whether it is gone."""
    try:
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("r+b") as stream:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
