"""Downloads files politely: when a server asks one worker to wait, they all wait."""

import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus

import requests
from requests.adapters import HTTPAdapter
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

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
    """The request failed in a way that is worth another try."""


class Downloader:
    """Downloads files for any number of threads, over at most `connections` kept open."""

    def __init__(self, connections: int, progress: Progress) -> None:
        self._progress = progress
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "tahqiq"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=connections))
        # urllib3's own retries end before a streamed body is read, and would miss a cut one.
        self._retrying = Retrying(
            retry=retry_if_exception_type(_PassingError),
            stop=stop_after_attempt(MAX_ATTEMPTS),
            wait=wait_exponential(FIRST_BACKOFF_SECONDS),
            sleep=self._wait_turn,
            reraise=True,
        )
        self._lock = threading.Lock()
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self._stopped = threading.Event()
        self._why_stopped = "The download was stopped."

    def get(self, url: str) -> bytes | None:
        """Returns the file, or None if the server lacks it. A `TransientError` ends the fetch."""
        try:
            body = self._retrying(self._request, url)
        except DownloadError as error:
            self._count_failure(url, error)
            raise
        self._failures_in_a_row = 0
        return body

    def stop(self, why: str | None = None) -> None:
        """Wakes the workers that are waiting, and refuses them."""
        self._why_stopped = why or self._why_stopped
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self._session.close()

    def _wait_turn(self, seconds: float = 0) -> None:
        earliest = time.monotonic() + seconds
        while not self._stopped.wait(max(earliest, self._resume_at) - time.monotonic()):
            if time.monotonic() >= self._resume_at:  # Another worker may have put it off.
                return
        raise TransientError(self._why_stopped)

    def _request(self, url: str) -> bytes | None:
        self._wait_turn()
        try:
            with self._session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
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
        with suppress(InvalidHeader):
            self._pause(url, Retry(retry_after_max=sys.maxsize).get_retry_after(response.raw) or 0)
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


def _body(response: requests.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_content(1 << 16):
        body += chunk
        if len(body) > MAX_DOWNLOAD_BYTES:
            raise DownloadError(f"it is past the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB")
    return bytes(body)
