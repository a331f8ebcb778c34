"""A polite HTTP client: when a server asks one worker to wait, they all wait."""

import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Self

import requests

from tahqiq.core.errors import BadInputError, TransientError
from tahqiq.core.progress import Progress

MAX_DOWNLOAD_BYTES = 256 << 20
MAX_RETRY_AFTER_SECONDS = 300
MAX_ATTEMPTS = 4
MAX_FAILURES_IN_A_ROW = 10
FIRST_BACKOFF_SECONDS = 1.0
_TIMEOUT_SECONDS = 30

# A bucket that may not be listed answers 403 for a file that it lacks.
_ABSENT = {HTTPStatus.NOT_FOUND, HTTPStatus.GONE, HTTPStatus.FORBIDDEN}
_PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


class DownloadError(BadInputError):
    """One file could not be had. Others may be."""


class _PassingError(DownloadError):
    pass


class Downloader:
    """Serves many threads, each over a connection of its own."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._sessions: dict[int, requests.Session] = {}
        self._lock = threading.Lock()
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self._stopped = threading.Event()
        self._why_stopped = "The download was stopped."

    def get(self, url: str) -> bytes | None:
        """None if the server has no such file. After `TransientError`, no more will come."""
        attempt = 1
        while True:
            self._wait_turn(0 if attempt == 1 else FIRST_BACKOFF_SECONDS * 2 ** (attempt - 2))
            try:
                body = self._request(url)
            except DownloadError as error:
                if isinstance(error, _PassingError) and attempt < MAX_ATTEMPTS:
                    attempt += 1
                    continue
                self._count_failure(url, error)
                raise
            self._failures_in_a_row = 0
            return body

    def stop(self, why: str | None = None) -> None:
        """Wakes the workers that are waiting, and refuses them."""
        self._why_stopped = why or self._why_stopped
        self._stopped.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        for session in list(self._sessions.values()):
            session.close()

    def _wait_turn(self, seconds: float) -> None:
        earliest = time.monotonic() + seconds
        while (left := max(earliest, self._resume_at) - time.monotonic()) > 0:
            if self._stopped.wait(left):
                break
        if self._stopped.is_set():
            raise TransientError(self._why_stopped)

    def _request(self, url: str) -> bytes | None:
        if (thread := threading.get_ident()) not in self._sessions:
            self._sessions[thread] = requests.Session()
            self._sessions[thread].headers["User-Agent"] = "tahqiq"
        try:
            with self._sessions[thread].get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                body = _body(response)  # Even of an error, so that the connection can be kept.
        except requests.RequestException as error:
            raise _PassingError(f"the connection failed ({type(error).__name__})") from error
        if response.status_code == HTTPStatus.OK:
            return body
        if response.status_code in _ABSENT:
            return None
        cause = f"the server answered {response.status_code}"
        if response.status_code not in _PASSING:
            raise DownloadError(cause)
        self._pause(url, seconds_to_wait(response.headers.get("Retry-After", ""), time.time()))
        raise _PassingError(cause)

    def _pause(self, url: str, seconds: float) -> None:
        if seconds > MAX_RETRY_AFTER_SECONDS:
            self.stop(
                f"{url} asks for a wait of {seconds:.0f} s, past the limit of "
                f"{MAX_RETRY_AFTER_SECONDS} s. Fetch again after that; what came is kept."
            )
        elif seconds > 0:
            with self._lock:
                now = time.monotonic()
                if self._resume_at < now:
                    self._progress.say(f"Waiting {seconds:.0f} s, as the server asks.")
                self._resume_at = max(self._resume_at, now + seconds)

    def _count_failure(self, url: str, error: DownloadError) -> None:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                self.stop(
                    f"{MAX_FAILURES_IN_A_ROW} downloads in a row failed. At {url}, {error}. "
                    "Fetch again later; what came is kept."
                )


def seconds_to_wait(retry_after: str, now: float) -> float:
    """What a Retry-After header asks for, in seconds or by a date. 0 if it is neither."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now)


def _body(response: requests.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_content(1 << 16):
        body += chunk
        if len(body) > MAX_DOWNLOAD_BYTES:
            raise DownloadError(f"it is past the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB")
    return bytes(body)
