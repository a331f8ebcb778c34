"""Decodes files for `DecoderPool`, in a process of its own.

A request on stdin is a line of JSON, followed by the bytes of its files. The reply on stdout is a
series of messages: the blocks of the renditions that were asked for, and last the results as JSON.
"""

import json
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from tahqiq.audio.measure import measure
from tahqiq.audio.renditions import Rendition
from tahqiq.audio.stream import Samples
from tahqiq.core.errors import ItemError
from tahqiq.core.parallel import map_ahead

HEADER = struct.Struct("<III")
"""A message opens with the place of its file in the request, its rendition and its size."""
RESULTS = 0
"""The last message has this in place of a rendition."""


_WATCH_SECONDS = 0.25
_SECONDS_UNAIDED = 30
"""For less sound than this, a helping thread costs more than it saves."""

_Send = Callable[[int, bytes], None]


def serve(parent: int) -> None:
    if sys.platform != "win32":  # There, the parent is a venv's launcher, and never changes.
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    # Some decoders print their complaints, which would land among the replies.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def send(place: int, rendition: int, content: bytes) -> None:
        replies.write(HEADER.pack(place, rendition, len(content)) + content)

    while line := requests.readline():
        files = [(requests.read(size), wanted) for size, wanted in json.loads(line)]
        results = [_result(*file, partial(send, place)) for place, file in enumerate(files)]
        del files
        send(0, RESULTS, json.dumps(results, default=bytes.hex).encode())
        replies.flush()


def _result(data: bytes, wanted: list[tuple[int, float]], send: _Send) -> dict[str, object]:
    def tap(blocks: Iterator[Samples], rate: int) -> Iterator[Samples]:
        for rendition, seconds in wanted:
            blocks = _sending(blocks, rate, Rendition(rendition), seconds, send, helper)
        return blocks

    try:
        # With one long recording to decode, this gives a second core something to do.
        with ThreadPoolExecutor(1) as helper:
            return {"measured": asdict(measure(data, tap=tap))}
    except ItemError as error:
        return {"rejection": asdict(error.rejection)}
    except MemoryError:
        raise  # The machine's fault, not the file's.
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"}


def _sending(
    blocks: Iterator[Samples],
    rate: int,
    rendition: Rendition,
    seconds: float,
    send: _Send,
    helper: Executor,
) -> Iterator[Samples]:
    """Hands the blocks on, and sends their rendition if they last longer than `seconds`.

    An empty message says that it begins, or begins anew, as it does when two channels cancel.
    """
    held: list[Samples] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) > max(seconds, _SECONDS_UNAIDED) * rate:
            break
    if sum(map(len, held)) <= seconds * rate:
        yield from held
        return
    convert = rendition.converter(rate)

    def hand_on(block: Samples) -> Samples:
        if content := convert(block).tobytes():
            send(rendition, content)
        return block

    send(rendition, b"")
    yield from map(hand_on, held)
    yield from map_ahead(helper, hand_on, blocks, ahead=2)
    if rest := convert(None).tobytes():
        send(rendition, rest)


def _exit_with(parent: int) -> None:
    """Exits when the parent has gone, since the end of stdin is not seen in a long file."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        serve(parent=int(sys.argv[1]))
    os._exit(0)  # Otherwise Python would flush the broken pipe again, and complain.
