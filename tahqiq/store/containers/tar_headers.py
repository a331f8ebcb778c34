"""Reads a tar's headers strictly, since Python's `tarfile` takes damage for the end of the file."""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tahqiq.core.errors import BadInputError

MAX_MEMBERS = 2_000_000
MAX_MEMBER_BYTES = 2 * 2**30
MAX_NAME_LENGTH = 4096
MAX_EXTENDED_HEADER_BYTES = 2**20
MAX_PADDING_BYTES = 2**20

BLOCK = 512
_ZEROS = bytes(BLOCK)
_FILES = b"0\x007"
_FOLDER, _LONG_NAME, _PAX = b"5Lx"
_EXTENDED = b"LKxgV"
_ESCAPES = re.compile(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)")
_COPY_AGAIN = "Copy or make the tar again."

ReadAt = Callable[[int, int], bytes]
"""Takes an offset and a size. It returns fewer bytes only at the end of the file."""


class TarHeader(NamedTuple):
    name: str
    offset: int
    """The member's bytes start here in the uncompressed tar."""
    size: int


def read_headers(read_at: ReadAt, path: str) -> Iterator[TarHeader]:
    """Yields a tar's files. Offsets only grow, so the caller may read each as it is named."""
    position, entries, last = 0, 0, None
    overrides: dict[bytes, bytes] = {}
    while entries <= MAX_MEMBERS:
        block = read_at(position, BLOCK)
        if len(block) < BLOCK:
            raise _cut_short(path, last)
        if block == _ZEROS and not overrides:
            _check_end(read_at(position + BLOCK, MAX_PADDING_BYTES + BLOCK + 1), path, last)
            return
        size = declared_size(block)
        if size is None:
            raise _damaged(path, position, last)
        kind = block[156]
        position += BLOCK
        if kind in _EXTENDED:
            if size > MAX_EXTENDED_HEADER_BYTES:
                raise _past_limit(path, "an extended header", MAX_EXTENDED_HEADER_BYTES, "bytes")
            if len(data := read_at(position, size)) < size:
                raise _cut_short(path, last)
            try:
                overrides |= _overrides(kind, data)
            except ValueError:
                raise _damaged(path, position, last) from None
        else:
            entries += 1
            name = _decoded(overrides[b"path"]) if b"path" in overrides else declared_name(block)
            size = int(overrides.get(b"size", size))
            if kind == _FOLDER or (name.endswith("/") and not size):
                size = 0
            else:
                _check_member(path, name, size, kind in _FILES and b"sparse" not in overrides)
                yield TarHeader(name, position, size)
            last, overrides = name, {}
        position += size + -size % BLOCK
    raise _past_limit(path, "a list of members", MAX_MEMBERS, "entries")


def declared_size(block: bytes) -> int | None:
    """Returns the size in a header, or None if the block is not a sound header."""
    if len(block) < BLOCK:
        return None
    try:
        # The checksum is the sum of the bytes, with its own eight counted as spaces. The low
        # half of Adler-32 is one plus that sum, and takes a tenth of the time of `sum`.
        checksum, size_field = block[148:156], block[124:136]
        expected = int(checksum.strip(b"\0 "), 8) + sum(checksum) - 8 * ord(" ")
        if size_field[0] == 0x80:  # GNU's binary form
            size = int.from_bytes(size_field[1:])
        else:
            size = int(size_field.strip(b"\0 ") or b"0", 8)
    except ValueError:
        return None
    return size if size >= 0 and zlib.adler32(block) & 0xFFFF == (expected + 1) % 65521 else None


def declared_name(block: bytes) -> str:
    name = block[:100].partition(b"\0")[0]
    if block[345] and block[257:263] == b"ustar\0":
        name = block[345:500].partition(b"\0")[0] + b"/" + name
    return _decoded(name)


def _decoded(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def _overrides(kind: int, data: bytes) -> dict[bytes, bytes]:
    """Returns what an extended header changes about the next member."""
    if kind == _LONG_NAME:
        return {b"path": data.partition(b"\0")[0]}
    found, start = {}, 0
    while kind == _PAX and start < len(data):  # records are `LENGTH KEY=VALUE\n`
        space = data.index(b" ", start, start + 20)
        end = start + int(data[start:space])
        key, equals, value = data[space + 1 : end - 1].partition(b"=")
        if end <= space or not equals or data[end - 1 : end] != b"\n":
            raise ValueError("malformed record")
        if key == b"size" and int(value) < 0:
            raise ValueError("negative size")
        if key in (b"path", b"size"):
            found[key] = value
        elif key.startswith(b"GNU.sparse."):
            found[b"sparse"] = value
        start = end
    return found


def _check_member(path: str, name: str, size: int, is_plain_file: bool) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise _past_limit(path, f"a name ({name[:40]!r}...)", MAX_NAME_LENGTH, "characters")
    if (".." in name or ":" in name or name[:1] in "/\\") and _ESCAPES.search(name):
        raise BadInputError(
            f"{path} holds {name!r}, a path that leads outside the tar. "
            "Make the tar again from inside the folder that holds the files."
        )
    if not is_plain_file:
        raise BadInputError(
            f"{path} holds {name!r}, which is a link, a device or a sparse file. "
            "Make the tar again of plain files, as `tar --dereference --hard-dereference` does."
        )
    if size > MAX_MEMBER_BYTES:
        raise _past_limit(path, f"a member ({name!r})", MAX_MEMBER_BYTES, "bytes")


def _check_end(rest: bytes, path: str, last: str | None) -> None:
    """Checks that the tar ends with two blocks of zeros, and then zeros up to a round size."""
    if len(rest) < BLOCK:
        raise _cut_short(path, last)
    if rest.count(0) < len(rest):
        raise BadInputError(
            f"{path} goes on past an end marker {_place(last)}: a header was wiped, "
            f"or two tars were joined with `cat`. {_COPY_AGAIN}"
        )
    if len(rest) > MAX_PADDING_BYTES + BLOCK:
        raise BadInputError(
            f"{path} has over {MAX_PADDING_BYTES:,} bytes of zeros {_place(last)}, "
            f"as an unfinished download does. {_COPY_AGAIN}"
        )


def _place(last: str | None) -> str:
    return "at its start" if last is None else f"after the header of {last!r}"


def _cut_short(path: str, last: str | None) -> BadInputError:
    return BadInputError(f"{path} is cut short {_place(last)}. {_COPY_AGAIN}")


def _damaged(path: str, position: int, last: str | None) -> BadInputError:
    if not position:
        return BadInputError(f"{path} is not a tar, or its first header is damaged. {_COPY_AGAIN}")
    return BadInputError(
        f"{path} has a damaged header at byte {position:,}, {_place(last)}. {_COPY_AGAIN}"
    )


def _past_limit(path: str, what: str, limit: int, unit: str) -> BadInputError:
    return BadInputError(
        f"{path} has {what} past the limit of {limit:,} {unit}. Make the tar again within it."
    )
