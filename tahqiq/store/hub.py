"""Reads Hugging Face dataset repositories, as `hf://datasets/OWNER/NAME[@REVISION]/PATH`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import BinaryIO

import httpx2
from huggingface_hub import HfApi, HfUri, RepoFile, get_hf_file_metadata, hf_hub_url, parse_hf_uri
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    http_stream_backoff,
)

from tahqiq.core.errors import ConfigError, TransientError
from tahqiq.store.backend import Entry
from tahqiq.store.download import Response
from tahqiq.store.remote import RemoteBackend, missing
from tahqiq.store.web import request_headers, response_of

_TIMEOUT_SECONDS = 60
# A commit is whole when it appears, so no file here is ever too new to use.
_MODIFIED = 0.0


class HubBackend(RemoteBackend):
    """Reads through huggingface_hub, which tries requests again and waits out a rate limit."""

    def _children(self, folder: str, *, recursive: bool) -> Iterator[Entry | str]:
        uri = _parsed(folder)
        root = folder.removesuffix(uri.path_in_repo).rstrip("/")
        with suppress(FileNotFoundError), _mapped_errors(folder):
            for child in HfApi(_endpoint()).list_repo_tree(
                uri.id,
                uri.path_in_repo,
                recursive=recursive,
                revision=uri.revision,
                repo_type=uri.type,
            ):
                if isinstance(child, RepoFile):
                    stamp = child.lfs.sha256 if child.lfs else child.blob_id
                    yield Entry(f"{root}/{child.path}", child.size, stamp, _MODIFIED)
                else:
                    yield f"{root}/{child.path}"

    def _stat(self, location: str) -> Entry | None:
        with suppress(FileNotFoundError), _mapped_errors(location):
            file = get_hf_file_metadata(_url(location), endpoint=_endpoint(), retry_on_errors=True)
            return Entry(location, file.size or 0, file.etag or "", _MODIFIED)
        return None

    def _get(self, location: str, span: str | None) -> Response | None:
        with _mapped_errors(location), ExitStack() as opened:
            answer = opened.enter_context(
                http_stream_backoff(
                    "GET",
                    _url(location),
                    headers=build_hf_headers(headers=request_headers(span)),
                    follow_redirects=True,
                    timeout=_TIMEOUT_SECONDS,
                )
            )
            if answer.status_code == 416:
                return None
            hf_raise_for_status(answer)
            return response_of(answer, opened, location)

    def create(self, location: str) -> AbstractContextManager[BinaryIO]:
        raise _read_only(location)

    def delete(self, location: str) -> None:
        raise _read_only(location)


def _endpoint() -> str | None:
    """Reads the setting now, since huggingface_hub reads it only when it is imported."""
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


def _parsed(location: str) -> HfUri:
    with suppress(hub_errors.HfUriError):
        if (uri := parse_hf_uri(location)).type == "dataset":
            return uri
    raise ConfigError(f"Write {location} as hf://datasets/OWNER/NAME[@REVISION]/PATH.")


def _url(location: str) -> str:
    uri = _parsed(location)
    if not uri.path_in_repo:
        raise missing(location)
    return hf_hub_url(
        uri.id, uri.path_in_repo, repo_type=uri.type, revision=uri.revision, endpoint=_endpoint()
    )


def _read_only(location: str) -> ConfigError:
    return ConfigError(f"{location} can only be read. Write to a folder or an s3:// URL.")


@contextmanager
def _mapped_errors(location: str) -> Iterator[None]:
    try:
        yield
    except hub_errors.EntryNotFoundError as error:
        raise missing(location) from error
    except hub_errors.RevisionNotFoundError as error:
        raise ConfigError(f"{location} names a revision that does not exist.") from error
    except hub_errors.OfflineModeIsEnabled as error:
        raise ConfigError(f"Cannot use {location}. {error}") from error
    except hub_errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status >= 500 or status in (408, 429):
            raise TransientError(
                f"The server failed on {location} ({status}). Run again."
            ) from error
        raise ConfigError(
            f"The repository of {location} does not exist, or is private or gated ({status}). "
            "Check its name, and set HF_TOKEN to a token that may read it."
        ) from error
    except httpx2.HTTPError as error:
        raise TransientError(
            f"Cannot read {location} ({error}). Check the network, and run again."
        ) from error
