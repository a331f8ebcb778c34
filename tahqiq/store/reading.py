"""Reads users' text files, and tells a file's own faults from the machine's."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import webencodings

from tahqiq.core.errors import BadInputError
from tahqiq.store import Entry, Store

# Faults of the file itself. Others, such as a full disk under the cache, say nothing about it.
_UNREADABLE = {
    *(errno.EACCES, errno.EPERM, errno.ENOENT, errno.EIO),
    *(errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
}


def is_unreadable(error: OSError) -> bool:
    return error.errno in _UNREADABLE or isinstance(error, FileNotFoundError)


def why_unreadable(location: str, error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and re.search(r"\\x[89a-f][0-9a-f]", location):
        return f"The name {location} is not UTF-8. Rename it."
    cause = error.strerror or "No such file"
    return f"Cannot read {location}: {cause}. Check its permissions, or copy it again."


@contextmanager
def unreadable_as_bad_input(location: str) -> Iterator[None]:
    """Raises `BadInputError` if the file itself cannot be read, so that it stops nothing else."""
    try:
        yield
    except OSError as error:
        if not is_unreadable(error):
            raise
        raise BadInputError(why_unreadable(location, error)) from error


def text_of(data: bytes, errors: str = "strict", encoding: str | None = None) -> str:
    """Decodes what a byte order mark announces, or else `encoding` or UTF-8, and drops the mark."""
    return str(webencodings.decode(data, encoding or webencodings.UTF8, errors)[0])


def lines_of(text: str) -> Iterator[str]:
    """Yields the lines, however they end, without the marks of files that were joined."""
    return (line.lstrip("\ufeff") for line in io.StringIO(text, newline=None))


def read_text(
    store: Store, entry: Entry, limit: int, errors: str = "strict", encoding: str | None = None
) -> str:
    """Returns the text of a file of at most `limit` bytes, or raises `BadInputError`."""
    if entry.size > limit:
        raise BadInputError(f"{entry.path} is past the limit of {limit >> 20} MiB. Split it.")
    try:
        with unreadable_as_bad_input(entry.path):
            return text_of(store.read(entry.path), errors, encoding)
    except UnicodeDecodeError as error:
        raise BadInputError(f"{entry.path} is not UTF-8 text. Save it as UTF-8.") from error
