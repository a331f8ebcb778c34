"""Makes tars with the standard library, which is not the reader under test."""

import bz2
import gzip
import io
import lzma
import tarfile

import pyarrow as pa

COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def tar_bytes(members, format=tarfile.PAX_FORMAT):
    """`members` is a dict or pairs, of a name (or a `TarInfo`) and its text or bytes."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=format) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def write_tar(path, members):
    """Compresses as the name says, and returns the location."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(COMPRESSORS.get(path.suffix, bytes)(tar_bytes(members)))
    return str(path)
