"""A location is a string: an absolute path, or a URL such as `s3://bucket/key`.

Its separator is `/` on every system, as in `C:/audio/001001.mp3`.
"""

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
    if not is_url(folder):
        return os.path.normpath(os.path.join(folder, *parts)).replace(os.sep, "/")  # noqa: PTH118
    scheme, separator, path = folder.partition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(path, *parts))


def name_of(location: str) -> str:
    return location.rpartition("/")[2]


def parent_of(location: str) -> str:
    parent = location.rpartition("/")[0]
    is_root = parent == os.path.splitdrive(parent)[0] and "/" not in parent
    return f"{parent}/" if is_root else parent


def relative_to(location: str, folder: str) -> str:
    return location.removeprefix(folder.rstrip("/") + "/")
