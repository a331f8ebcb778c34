"""Downloads files politely: when a server asks one worker to wait, they all wait."""

import threading
import time
from contextlib import ExitStack
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from itertools import islice

import httpx2

from tahqiq.core.errors import BadInputError, TransientError
from tahqiq.core.progress import Progress
from tahqiq.store.download import ChangedError, Download, DroppedError, Response, retries
from tahqiq.store.web import request_headers, response_of

MAX_DOWNLOAD_BYTES = 256 << 20
MAX_RETRY_AFTER_SECONDS = 300
MAX_ATTEMPTS = 4
MAX_FAILURES_IN_A_ROW = 10
FIRST_BACKOFF_SECONDS = 1.0
_TIMEOUT_SECONDS = 30
_ERROR_PAGE_CHUNKS = 16

# A bucket that may not be listed answers 403 for a file that it lacks.
_ABSENT = {HTTPStatus.NOT_FOUND, HTTPStatus.GONE, HTTPStatus.FORBIDDEN}
_PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


class DownloadError(BadInputError):
    """One file could not be had. Others may be."""


class Downloader:
    """Downloads files for any number of threads, over at most `connections` kept open."""

    def __init__(self, connections: int, progress: Progress) -> None:
        self._progress = progress
        self._client = httpx2.Client(
            headers={"User-Agent": "tahqiq"},
            limits=httpx2.Limits(max_keepalive_connections=connections),
            timeout=_TIMEOUT_SECONDS,
            follow_redirects=True,
        )
        self._retrying = retries(MAX_ATTEMPTS, FIRST_BACKOFF_SECONDS, self._wait_turn)
        self._lock = threading.Lock()
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self._stopped = threading.Event()
        self._why_stopped = "The download was stopped."

    def get(self, url: str) -> bytes:
        """Returns the file, empty if the server lacks it. A `TransientError` ends the fetch."""
        try:
            with Download(self._request, url, retrying=self._retrying) as download:
                body = download.readall()
        except (BadInputError, ChangedError, DroppedError) as error:
            cause = str(error).partition(". ")[0]  # The advice after it is meant for a run.
            self._count_failure(url, cause)
            raise DownloadError(cause) from error
        self._failures_in_a_row = 0
        return body

    def stop(self, why: str | None = None) -> None:
        """Wakes the workers that are waiting, and refuses them."""
        self._why_stopped = why or self._why_stopped
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        self._client.close()

    def _wait_turn(self, seconds: float = 0) -> None:
        earliest = time.monotonic() + seconds
        while not self._stopped.wait(max(earliest, self._resume_at) - time.monotonic()):
            if time.monotonic() >= self._resume_at:  # Another worker may have put it off.
                return
        raise TransientError(self._why_stopped)

    def _request(self, url: str, span: str | None) -> Response | None:
        self._wait_turn()
        try:
            with ExitStack() as opened:
                request = self._client.stream("GET", url, headers=request_headers(span))
                answer = opened.enter_context(request)
                if int(answer.headers.get("Content-Length", 0)) > MAX_DOWNLOAD_BYTES:
                    raise DownloadError(f"it is past the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB")
                if answer.status_code in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                    return response_of(answer, opened, url)
                # The connection is kept only if the error page is read to its end.
                list(islice(answer.iter_raw(), _ERROR_PAGE_CHUNKS))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise DroppedError(f"the connection failed ({type(error).__name__})") from error
        if answer.status_code in _ABSENT:
            return None
        cause = f"the server answered {answer.status_code}"
        if answer.status_code not in _PASSING:
            raise DownloadError(cause)
        self._pause(url, _seconds_to_wait(answer.headers.get("Retry-After", "")))
        raise DroppedError(cause)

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

    def _count_failure(self, url: str, cause: str) -> None:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                self.stop(
                    f"{MAX_FAILURES_IN_A_ROW} downloads in a row failed. At {url}, {cause}. "
                    "Fetch again later; what came is kept."
                )


def _seconds_to_wait(retry_after: str) -> float:
    """Reads a Retry-After header, which holds seconds or a date. Anything else asks for no wait."""
    if date := parsedate_tz(retry_after):
        return mktime_tz(date) - time.time()
    return float(retry_after) if retry_after.isdecimal() else 0
