"""Reads zips and NumPy files in place, within limits, and with nothing unpickled."""

import errno
import io
import math
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tahqiq.robots.documents import (
    MAX_JSON_BYTES,
    damaged,
    incomplete,
    parse_json,
    require_at_most,
    require_few_values,
)

MAX_DIRECTORY_BYTES = 16 << 20
MAX_MEMBER_BYTES = 256 << 20

_CHUNK_BYTES = 1 << 20
# zipfile unpacks the other methods with no bound on what one chunk may grow to.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, OverflowError, RuntimeError, ValueError),
)
_HEADER_FAULTS = (
    *(tokenize.TokenError, SyntaxError, RecursionError, MemoryError),
    *(LookupError, OverflowError, TypeError, ValueError),
)

Array = NDArray[Any]


class Archive:
    """Reads a zip in a stream that the caller closes. Its faults are raised as `ItemError`."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        with self._mapped_errors(name):
            self._zip = zipfile.ZipFile(cast(BinaryIO, _BoundedReader(stream, name)))
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            if self._members.setdefault(member.filename, member) is not member:
                raise damaged(f"{name} holds {member.filename!r:.100} twice. Make it again.")

    def __contains__(self, member: str) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    @property
    def unpacked_bytes(self) -> int:
        return sum(member.file_size for member in self._members.values())

    def place(self, member: str) -> str:
        return f"{member:.200} in {self.name}"

    def read(self, member: str, limit: int = MAX_MEMBER_BYTES) -> bytes:
        if member not in self._members:
            raise incomplete(f"{self.name} has no {member:.200}. Make it again.")
        entry, place = self._members[member], self.place(member)
        require_at_most(entry.file_size, limit, place)
        if entry.compress_type not in _METHODS:
            raise damaged(f"{place} is neither stored nor deflated. Zip it again.")
        with self._mapped_errors(place), self._zip.open(entry) as stream:
            return b"".join(iter(lambda: stream.read(_CHUNK_BYTES), b""))

    def json(self, member: str) -> Any:
        return parse_json(self.read(member, MAX_JSON_BYTES), self.place(member))

    def json_lines(self, member: str) -> Iterator[tuple[str, Any]]:
        """Yields each line that is not blank: what to call it in messages, and its value."""
        data = self.read(member, MAX_JSON_BYTES)
        require_few_values(data.decode("latin-1").replace("\n", ","), self.place(member))
        for number, line in enumerate(io.BytesIO(data), 1):
            if line.strip():
                place = f"Line {number} of {self.place(member)}"
                yield place, parse_json(line, place)

    def arrays(self, member: str) -> dict[str, Array]:
        """Returns the arrays of an NPZ member, read-only."""
        inner = Archive(io.BytesIO(self.read(member)), self.place(member))
        require_at_most(inner.unpacked_bytes, MAX_MEMBER_BYTES, inner.name)
        return {
            name.removesuffix(".npy"): parse_array(inner.read(name), inner.place(name))
            for name in inner
        }

    @staticmethod
    @contextmanager
    def _mapped_errors(place: str) -> Iterator[None]:
        try:
            yield
        except (*_ZIP_FAULTS, OSError) as error:
            # A damaged offset shows as a seek to nowhere. Other OS errors are not the zip's fault.
            if isinstance(error, OSError) and error.errno != errno.EINVAL:
                raise
            raise damaged(f"{place} cannot be unzipped ({error!s:.100}). Make it again.") from error


class _BoundedReader:
    """Bounds each read, since zipfile reads as large a directory as the file claims."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self._stream = stream
        self._name = name

    def read(self, size: int = -1) -> bytes:
        require_at_most(size, MAX_DIRECTORY_BYTES, f"The directory of {self._name}")
        return self._stream.read(size)


def parse_array(data: bytes, name: str) -> Array:
    """Returns a read-only view of an NPY file, allocating nothing on its header's word."""
    stream = io.BytesIO(data)
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise damaged(f"{name} is a pickle, which could run code. Save it as a plain array.")
        if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
            raise damaged(
                f"{name} claims the shape {shape}, which it does not hold. Save it again."
            )
        flat = np.frombuffer(data, dtype, offset=stream.tell())
        return flat.reshape(shape, order="F" if is_fortran else "C")
    except _HEADER_FAULTS as error:
        raise damaged(f"{name} is not a NumPy array. Save it again.") from error
