"""A location is a string: an absolute path, or a URL such as `s3://bucket/key`."""

import os
import posixpath
from pathlib import Path


def is_url(location: str) -> bool:
    return not location.startswith("/") and "://" in location


def resolve(location: str | os.PathLike[str], base: str | None = None) -> str:
    """Makes `location` absolute, starting at the folder `base` or else the working folder."""
    text = os.fspath(location)
    if is_url(text):
        return text.rstrip("/")
    return join(base or str(Path.cwd()), os.path.expanduser(text))  # noqa: PTH111


def join(folder: str, *parts: str) -> str:
    scheme, separator, path = folder.partition("://") if is_url(folder) else ("", "", folder)
    return scheme + separator + posixpath.normpath(posixpath.join(path, *parts))


def name_of(location: str) -> str:
    return location.rpartition("/")[2]


def parent_of(location: str) -> str:
    return location.rpartition("/")[0] or "/"


def relative_to(location: str, folder: str) -> str:
    return location.removeprefix(folder.rstrip("/") + "/")
