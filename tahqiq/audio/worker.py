"""Measures files for `DecoderPool` in a process: bytes come in on stdin, JSON lines go out."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from tahqiq.audio.measure import measure
from tahqiq.core.errors import ItemError

_WATCH_SECONDS = 0.25


def serve(parent: int) -> None:
    if sys.platform != "win32":  # There, the parent is a venv's launcher, and never changes.
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    # Some decoders print their complaints, which would land among the replies.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    while line := requests.readline():
        sizes, with_fingerprint = json.loads(line)
        files = [requests.read(size) for size in sizes]
        reply = [_reply(data, with_fingerprint) for data in files]
        del files
        replies.write(json.dumps(reply, default=bytes.hex).encode() + b"\n")
        replies.flush()


def _reply(data: bytes, with_fingerprint: bool) -> dict[str, object]:
    try:
        return {"measured": asdict(measure(data, with_fingerprint=with_fingerprint))}
    except ItemError as error:
        return {"rejection": asdict(error.rejection)}
    except MemoryError:
        raise  # The machine's fault, not the file's.
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}


def _exit_with(parent: int) -> None:
    """Exits when the parent has gone, since the end of stdin is not seen in a long file."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        serve(parent=int(sys.argv[1]))
    os._exit(0)  # Otherwise Python would flush the broken pipe again, and complain.
