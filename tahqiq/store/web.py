"""Hands a web server's answer to `Download`, for the Hub and for `tahqiq fetch`."""

from collections.abc import Iterator
from contextlib import ExitStack

import httpx2

from tahqiq.core.errors import BadInputError
from tahqiq.store.download import Response, broke_off

MAX_HELD_BYTES = 256 << 20


def request_headers(span: str | None) -> dict[str, str]:
    """Asks for the bytes as they are stored, since a range of a compressed body is of no use."""
    return {"Accept-Encoding": "identity", **({"Range": span} if span else {})}


def response_of(answer: httpx2.Response, opened: ExitStack, location: str) -> Response:
    """Streams the body, or reads it whole if the headers give too little to resume it safely.

    The response takes over from `opened` the closing of the answer.
    """
    headers, stamp, chunks = answer.headers, _stamp(answer), _chunks(answer, location)
    span = headers.get("Content-Range")
    if stamp and "Content-Length" in headers and "Content-Encoding" not in headers:
        return Response(stamp, span, int(headers["Content-Length"]), chunks, opened.pop_all().close)
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_HELD_BYTES:
            raise BadInputError(
                f"{location} is past the limit of {MAX_HELD_BYTES >> 20} MiB for a file that comes "
                "with no length or ETag. Use another server."
            )
    return Response(stamp, span, len(body), iter([bytes(body)]), opened.pop_all().close)


def _stamp(answer: httpx2.Response) -> str:
    """Returns the ETag. The Hub puts a large file's on its redirect to another server."""
    linked = (step.headers.get("X-Linked-ETag") for step in (*answer.history, answer))
    etag: str = next(filter(None, linked), answer.headers.get("ETag", ""))
    return etag.removeprefix("W/").strip('"')


def _chunks(answer: httpx2.Response, location: str) -> Iterator[bytes]:
    try:
        yield from answer.iter_bytes()
    except httpx2.HTTPError as error:
        raise broke_off(location) from error
