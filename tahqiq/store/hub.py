"""Hugging Face dataset repositories, as `hf://datasets/OWNER/NAME[@REVISION]/PATH`. Read only."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from huggingface_hub import HfApi, RepoFile, get_session, hf_hub_url
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from tahqiq.core.errors import ConfigError
from tahqiq.store.backend import Entry
from tahqiq.store.download import DroppedError, Response, retrying
from tahqiq.store.file_cache import FileCache
from tahqiq.store.remote import RemoteBackend, missing

_TIMEOUT_SECONDS = 60
_LOCATION = re.compile(
    r"(?P<root>hf://datasets/(?P<name>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?)(?:/(?P<path>.*))?",
    re.DOTALL,
)
# huggingface_hub's error derives from its HTTP library's, and that library differs by version.
_HTTP_ERROR: type[Exception] = hub_errors.HfHubHTTPError.__bases__[0]


class _Place(NamedTuple):
    root: str
    name: str
    revision: str | None
    path: str

    @classmethod
    def of(cls, location: str) -> "_Place":
        if not (match := _LOCATION.fullmatch(location)):
            raise ConfigError(f"Write {location} as hf://datasets/OWNER/NAME[@REVISION]/PATH.")
        revision = match["revision"] and unquote(match["revision"])
        return cls(match["root"], match["name"], revision, match["path"] or "")

    def entry(self, file: RepoFile) -> Entry:
        # A commit is whole when it appears, so no file here is ever too new to use.
        stamp = file.lfs.sha256 if file.lfs else file.blob_id
        return Entry(f"{self.root}/{file.path}", file.size, stamp, modified=0.0)


class HubBackend(RemoteBackend):
    def __init__(self, file_cache: FileCache) -> None:
        super().__init__(file_cache)
        self._api = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)

    def _children(self, folder: str, *, recursive: bool) -> Iterator[Entry | str]:
        place = _Place.of(folder)

        def tree() -> tuple[Any, ...]:
            with suppress(FileNotFoundError), _explained(folder):
                return tuple(
                    self._api.list_repo_tree(
                        place.name,
                        place.path,
                        recursive=recursive,
                        revision=place.revision,
                        repo_type="dataset",
                    )
                )
            return ()

        for child in retrying(tree):
            yield (
                place.entry(child) if isinstance(child, RepoFile) else f"{place.root}/{child.path}"
            )

    def _stat(self, location: str) -> Entry | None:
        place = _Place.of(location)

        def look_up() -> Entry | None:
            with suppress(FileNotFoundError), _explained(location):
                for found in self._api.get_paths_info(
                    place.name, place.path, revision=place.revision, repo_type="dataset"
                ):
                    if isinstance(found, RepoFile):
                        return place.entry(found)
            return None

        return retrying(look_up) if place.path else None

    def _get(self, location: str, span: str | None) -> Response | None:
        place = _Place.of(location)
        with _explained(location), ExitStack() as opened:
            url = hf_hub_url(
                place.name,
                place.path,
                repo_type="dataset",
                revision=place.revision,
                endpoint=self._api.endpoint,
            )
            asked = {"Accept-Encoding": "identity", **({"Range": span} if span else {})}
            response = opened.enter_context(
                get_session().stream(
                    "GET",
                    url,
                    headers=build_hf_headers(headers=asked),
                    follow_redirects=True,
                    timeout=_TIMEOUT_SECONDS,
                )
            )
            if response.status_code == 416:
                return None
            hf_raise_for_status(response)
            return Response.of(
                _stamp(response),
                response.headers.get("Content-Range"),
                int(response.headers["Content-Length"]),
                _chunks(response, location),
                opened.pop_all().close,
            )

    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        raise _read_only(location)

    def delete(self, location: str) -> None:
        raise _read_only(location)


def _stamp(response: Any) -> str:
    """A large file comes from another server, and the redirect to it carries the hash."""
    linked = (step.headers.get("X-Linked-ETag") for step in (*response.history, response))
    etag: str = next(filter(None, linked), response.headers.get("ETag", ""))
    return etag.removeprefix("W/").strip('"')


def _chunks(response: Any, location: str) -> Iterator[bytes]:
    with _explained(location):
        yield from response.iter_bytes()


def _read_only(location: str) -> ConfigError:
    return ConfigError(f"{location} can only be read. Write to a folder or an s3:// URL.")


@contextmanager
def _explained(location: str) -> Iterator[None]:
    try:
        yield
    except hub_errors.EntryNotFoundError as error:
        raise missing(location) from error
    except hub_errors.RevisionNotFoundError as error:
        raise ConfigError(f"{location} names a revision that does not exist.") from error
    except (hub_errors.HFValidationError, hub_errors.OfflineModeIsEnabled) as error:
        raise ConfigError(f"Cannot use {location}. {error}") from error
    except hub_errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status >= 500 or status in (408, 429):
            raise DroppedError(f"The server failed on {location} ({status}). Run again.") from error
        raise ConfigError(
            f"The repository of {location} does not exist, or is private or gated ({status}). "
            "Check its name, and set HF_TOKEN to a token that may read it."
        ) from error
    except _HTTP_ERROR as error:
        raise DroppedError(
            f"Cannot read {location} ({error}). Check the network, and run again."
        ) from error
