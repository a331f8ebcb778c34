"""Clips are packed into tars whose bytes depend on nothing but the clips."""

import io
import tarfile
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from tahqiq.export.destination import Destination
from tahqiq.export.utterances import Utterance


def assign_shards(
    utterances: Sequence[Utterance], shard_clips: int, first: Collection[str] = ()
) -> list[list[Utterance]]:
    """Makes shards of even size, mixed by key, as a streaming reader mixes little.

    The clips with the keys `first` open the first shard.
    """
    mixed = sorted(utterances, key=lambda utterance: (utterance.key not in first, utterance.key))
    count = -(-len(mixed) // shard_clips)
    edges = (-(-shard * len(mixed) // count) for shard in range(count + 1))
    return [mixed[start:stop] for start, stop in pairwise(edges)]


def take_audio(destination: Destination, utterance: Utterance) -> bytes:
    """Reads and removes the loose file, so that the disk never holds the audio twice."""
    path = destination.file(utterance.file)
    data = path.read_bytes()
    path.unlink()
    return data


def write_tar(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in members:
            header = tarfile.TarInfo(name)  # owned by root, and dated 1970
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
