"""Reads a remote file as a seekable stream that outlives dropped connections."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from tahqiq.core.errors import TransientError

MAX_ATTEMPTS = 5
"""Tries in a row that bring no byte, before a read gives up."""
FIRST_PAUSE_SECONDS = 0.1

BUFFER_BYTES = 2**16
CHUNK_BYTES = 2**18
_WINDOW_GROWTH = 8


class DroppedError(TransientError):
    """The connection broke, or the server failed, in a way that `Download` tries again."""


def broke_off(location: str) -> DroppedError:
    return DroppedError(f"The connection broke again and again on {location}. Run again.")


class ChangedError(TransientError):
    def __str__(self) -> str:
        return f"{self.args[0]} changed while it was being read. Run again once it is still."


def retries(attempts: int, first_pause: float, sleep: Callable[[float], None]) -> Retrying:
    """Says how often to try after a `DroppedError`. Each pause is twice the one before."""
    return Retrying(
        retry=retry_if_exception_type(DroppedError),
        stop=stop_after_attempt(attempts),
        wait=wait_exponential(first_pause),
        sleep=sleep,
        reraise=True,
    )


@dataclass(frozen=True, slots=True)
class Response:
    """Holds the answer to a request for a range of a file."""

    stamp: str
    content_range: str | None
    """It is like `bytes 10-19/100`. With none, the body is the whole file."""
    length: int
    chunks: Iterator[bytes]
    close: Callable[[], None]

    @property
    def start(self) -> int:
        return int((self.content_range or "0").removeprefix("bytes ").partition("-")[0])

    @property
    def end(self) -> int:
        return self.start + self.length

    @property
    def file_size(self) -> int:
        return int(self.content_range.partition("/")[2]) if self.content_range else self.length


Get = Callable[[str, str | None], Response | None]
"""Takes a location and a Range header. Gives None if the range starts past the file's end."""


class Download(io.RawIOBase):
    """Reads one version of a file, from `start` to `end`.

    With `read_ahead`, a request asks for little after a seek and for ever more while reading goes
    straight on, which suits both a zip's directory and a manifest's lines. Without it, a request
    asks for all that is left.
    """

    def __init__(
        self,
        get: Get,
        location: str,
        start: int = 0,
        end: int | None = None,
        *,
        read_ahead: bool = False,
        stamp: str | None = None,
        retrying: Retrying | None = None,
    ) -> None:
        self._response: Response | None = None
        self._get, self._location, self._stamp = get, location, stamp
        self._position, self._end = start, end
        self._window = BUFFER_BYTES if read_ahead else None
        self._file_size: int | None = None
        self._chunk, self._chunk_start = b"", start
        self._retrying = retrying or retries(MAX_ATTEMPTS, FIRST_PAUSE_SECONDS, time.sleep)
        self._retrying(self._request, 0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._file_size or 0)[whence]
        if position < 0:
            raise OSError(22, "Seek before the start of the file", self._location)
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        piece = self._piece(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def pieces(self) -> Iterator[memoryview]:
        """Yields all that is left."""
        while piece := self._piece(self._stop - self._position):
            yield piece

    def readall(self) -> bytes:
        return b"".join(self.pieces())

    def close(self) -> None:
        self._close_response()
        super().close()

    @property
    def _stop(self) -> int:
        size = self._file_size or 0
        return size if self._end is None else min(size, self._end)

    @property
    def _received(self) -> int:
        return self._chunk_start + len(self._chunk)

    def _piece(self, wanted: int) -> memoryview:
        if self._position >= self._stop:
            return memoryview(b"")
        if not self._chunk_start <= self._position < self._received:
            self._retrying(self._receive, wanted)
        start = self._position - self._chunk_start
        piece = memoryview(self._chunk)[start : start + min(wanted, self._stop - self._position)]
        self._position += len(piece)
        return piece

    def _receive(self, wanted: int) -> None:
        goes_on = 0 <= self._position - self._received <= CHUNK_BYTES
        if not (goes_on and self._response and self._position < self._response.end):
            if self._window:
                self._window = self._window * _WINDOW_GROWTH if goes_on else BUFFER_BYTES
            self._request(wanted)
        assert self._response
        try:
            while self._received <= self._position:
                if not (chunk := next(self._response.chunks, b"")):
                    raise broke_off(self._location)
                if self._received + len(chunk) == self._response.end:
                    # Only past the end does a client compare the checksum and keep the connection.
                    next(self._response.chunks, None)
                self._chunk_start, self._chunk = self._received, chunk
        except TransientError:
            self._close_response()
            raise

    def _request(self, wanted: int) -> None:
        self._close_response()
        end = self._end
        if self._window:
            self._window = min(self._window, self._file_size or self._window)
            end = self._position + wanted + self._window
        span = f"bytes={self._position}-{'' if end is None else end - 1}"
        response = self._response = self._get(self._location, None if span == "bytes=0-" else span)
        if response is None:
            if self._file_size:
                raise ChangedError(self._location)
            return
        if self._stamp not in (None, response.stamp):
            self._close_response()
            raise ChangedError(self._location)
        self._stamp, self._file_size = response.stamp, response.file_size
        self._chunk, self._chunk_start = b"", response.start

    def _close_response(self) -> None:
        if self._response:
            self._response.close()
            self._response = None
