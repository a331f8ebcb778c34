"""Reads and writes objects in S3, or in any store that speaks its protocol."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, BinaryIO
from xml.etree import ElementTree

import boto3
import botocore.session
from boto3.s3.transfer import TransferConfig
from botocore import exceptions as boto_errors
from botocore.config import Config

from tahqiq.core.errors import BadInputError, ConfigError, TransientError
from tahqiq.core.parallel import core_count
from tahqiq.store.backend import REQUESTS_AT_ONCE, Entry
from tahqiq.store.download import CHUNK_BYTES, Response, broke_off
from tahqiq.store.file_cache import FileCache
from tahqiq.store.remote import RemoteBackend, missing

PART_BYTES = 2**24
DEFAULT_ATTEMPTS = 6
"""A request is sent this often at most. botocore's own 3 are few for a run of many requests."""
_PASSING_CODES = {"RequestTimeout", "BadDigest", "IncompleteBody", "OperationAborted", "SlowDown"}
_SETTINGS = "Check the AWS settings: the credentials, AWS_PROFILE, the region and AWS_ENDPOINT_URL."


class S3Backend(RemoteBackend):
    """Uses a boto3 client, which tries requests again. A broken body is resumed by `Download`."""

    def __init__(self, make_client: Callable[[], Any] | None, file_cache: FileCache) -> None:
        super().__init__(file_cache)
        self._make_client = make_client or _default_client
        self._made: Any = None
        self._making = threading.Lock()

    @property
    def _client(self) -> Any:
        with self._making:
            if not self._made:
                self._made = self._make_client()
                # With the wildcard it comes before botocore's handler, which parses a page twice.
                self._made.meta.events.register("before-parse.*.ListObjectsV2", _parse_objects)
        return self._made

    def _children(self, folder: str, *, recursive: bool) -> Iterator[Entry | str]:
        bucket, key = _parts(folder)
        with _mapped_errors(folder):
            for page in self._client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=key and f"{key}/", **({} if recursive else {"Delimiter": "/"})
            ):
                for found in page.get("Contents", ()):
                    if not found["Key"].endswith("/"):  # consoles mark a folder by such an object
                        yield _entry(f"s3://{bucket}/{found['Key']}", found["Size"], found)
                for found in page.get("CommonPrefixes", ()):
                    if not (child := f"s3://{bucket}/{found['Prefix'][:-1]}").endswith("/"):
                        yield child

    def _stat(self, location: str) -> Entry | None:
        bucket, key = _parts(location)
        with suppress(FileNotFoundError), _mapped_errors(location):
            if key:
                found = self._client.head_object(Bucket=bucket, Key=key)
                return _entry(location, found["ContentLength"], found)
        return None

    def _get(self, location: str, span: str | None) -> Response | None:
        bucket, key = _parts(location)
        if not key:
            raise missing(location)
        with _mapped_errors(location):
            try:
                found = self._client.get_object(
                    Bucket=bucket, Key=key, **({"Range": span} if span else {})
                )
            except boto_errors.ClientError as error:
                if _status(error) == 416:
                    return None
                raise
        return Response(
            _stamp(found),
            found.get("ContentRange"),
            found["ContentLength"],
            _chunks(found, location),
            found["Body"].close,
        )

    @contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        # Through a nameless file, the writer may seek or close as it may on disk, and the upload
        # starts only when all is written.
        with tempfile.TemporaryFile() as spool:
            with os.fdopen(os.dup(spool.fileno()), "wb") as stream:
                yield stream
            spool.seek(0)
            parts = TransferConfig(PART_BYTES, max_concurrency=4, multipart_chunksize=PART_BYTES)
            with self._changing(location):  # it aborts a multipart upload that fails
                self._client.upload_fileobj(spool, *_parts(location), Config=parts)

    def write(self, location: str, data: bytes) -> None:
        if len(data) >= PART_BYTES:
            super().write(location, data)
            return
        bucket, key = _parts(location)
        with self._changing(location):
            self._client.put_object(Bucket=bucket, Key=key, Body=data)

    def delete(self, location: str) -> None:
        bucket, key = _parts(location)
        with suppress(FileNotFoundError), self._changing(location):
            self._client.delete_object(Bucket=bucket, Key=key)

    @contextmanager
    def _changing(self, location: str) -> Iterator[None]:
        try:
            with _mapped_errors(location):
                yield
        finally:
            self._listed.pop(location, None)


def _default_client() -> Any:
    """Makes a client that follows the user's AWS settings, which a `Config` would override."""
    session = botocore.session.Session()
    try:
        attempts = session.get_config_variable("max_attempts")
        config = Config(
            retries={"total_max_attempts": DEFAULT_ATTEMPTS if attempts is None else attempts},
            # A stage may look results up and save them while every core reads a file.
            max_pool_connections=2 * REQUESTS_AT_ONCE + core_count(),
        )
    except (ValueError, boto_errors.InvalidMaxRetryAttemptsError) as error:
        raise ConfigError(
            "Set AWS_MAX_ATTEMPTS, or the AWS profile's max_attempts, to a whole number above 0."
        ) from error
    return boto3.Session(botocore_session=session).client("s3", config=config)


def _parse_objects(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **details: object
) -> None:
    """Takes the objects out of a listing's page, and leaves the rest for botocore to parse.

    botocore's own parser takes three times as long, which is most of a sensor's tick.
    """
    with suppress(ElementTree.ParseError):  # botocore then reports it.
        page = ElementTree.fromstring(response_dict["body"])
        space = page.tag[: page.tag.find("}") + 1]
        contents, key, size, stamp, modified = (
            space + name for name in ("Contents", "Key", "Size", "ETag", "LastModified")
        )
        customized_response_dict["Contents"] = [
            {
                "Key": found.findtext(key),
                "Size": int(found.findtext(size, "")),
                "ETag": found.findtext(stamp),
                "LastModified": datetime.fromisoformat(found.findtext(modified, "")),
            }
            for found in page.iter(contents)
        ]
        page[:] = [child for child in page if child.tag != contents]
        response_dict["body"] = ElementTree.tostring(page)


def _parts(location: str) -> tuple[str, str]:
    bucket, _, key = location.partition("://")[2].partition("/")
    return bucket, key


def _stamp(found: dict[str, Any]) -> str:
    return str(found["ETag"]).strip('"')


def _entry(location: str, size: int, found: dict[str, Any]) -> Entry:
    # A listing may give fractions of a second, which an object's own headers never do.
    return Entry(location, size, _stamp(found), found["LastModified"].timestamp() // 1)


def _chunks(found: dict[str, Any], location: str) -> Iterator[bytes]:
    try:
        yield from found["Body"].iter_chunks(CHUNK_BYTES)
    except boto_errors.FlexibleChecksumError as error:  # too late to resume: the bytes are out
        if "ContentRange" not in found:  # Some servers send the whole's checksum with a part.
            raise TransientError(f"{location} was damaged on its way here. Run again.") from error
    except Exception as error:  # botocore wraps some of its transport's errors, but not all.
        raise broke_off(location) from error


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500))


@contextmanager
def _mapped_errors(location: str) -> Iterator[None]:
    try:
        yield
    except boto_errors.ClientError as error:
        raise _refusal(location, error) from error
    except (
        boto_errors.ConnectionError,
        boto_errors.HTTPClientError,
        boto_errors.IncompleteReadError,
    ) as error:
        raise TransientError(
            f"Cannot reach {location} ({error}). Check the network and AWS_ENDPOINT_URL, "
            "and run again."
        ) from error
    except boto_errors.BotoCoreError as error:
        raise ConfigError(f"Cannot use {location} ({error}). {_SETTINGS}") from error


def _refusal(location: str, error: Any) -> Exception:
    details, status = error.response.get("Error", {}), _status(error)
    code = details.get("Code", "")
    cause = f"{code}: {details.get('Message', '')}"
    if code == "NoSuchBucket":
        return ConfigError(f"The bucket of {location} does not exist. Create it, or fix the name.")
    if code in ("NoSuchKey", "404"):
        return missing(location)
    if code == "InvalidObjectState":
        return BadInputError(f"{location} is in an archive storage class. Restore it first.")
    # A multipart upload can fail under the status 200.
    if status >= 500 or status in (200, 408, 429) or code in {*_PASSING_CODES, "NoSuchUpload"}:
        return TransientError(f"The server failed on {location} ({cause}). Run again later.")
    return ConfigError(f"Access to {location} was refused ({cause}). {_SETTINGS}")
