"""Unpacks compressed tars, which are known by their first bytes and not by their names."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from tahqiq.core.errors import BadInputError
from tahqiq.store.containers.tar_headers import declared_size

MAX_EXPANSION = 200
"""A tar may unpack to this many times its own size, beyond its first gigabyte."""
CHUNK_BYTES = 2**22
"""Hashing a chunk drives the parser out of the processor's cache, so they must not be small."""
_FREE_BYTES = 2**30


def _open_zstd(stream: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


def is_compressed(first_block: bytes) -> bool:
    # A plain tar starts with a member's name, which may well be `BZh...`.
    return first_block.startswith(tuple(_OPENERS)) and declared_size(first_block) is None


def unpacked_chunks(stream: BinaryIO, first_block: bytes, path: str) -> Iterator[bytes]:
    """Yields the uncompressed tar. `stream` is at its start, and is only read forward."""
    if not is_compressed(first_block):
        yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
        return
    opener = next(opener for magic, opener in _OPENERS.items() if first_block.startswith(magic))
    total = 0
    try:
        with opener(stream) as unpacked:
            while chunk := unpacked.read(CHUNK_BYTES):
                total += len(chunk)
                if total > _FREE_BYTES + MAX_EXPANSION * stream.tell():
                    raise BadInputError(
                        f"{path} unpacks to more than the limit of {MAX_EXPANSION} times its "
                        "size. If that is right, give the plain tar."
                    )
                yield chunk
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise BadInputError(
            f"{path} is cut short or damaged ({error}). Copy or make the tar again."
        ) from error
