"""Finds which files are one recording, and which recordings belong to a benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from tahqiq.datasets.splits.benchmarks import Benchmarks, Identified, Traced
from tahqiq.datasets.splits.groups import leaders


@dataclass(frozen=True, kw_only=True)
class Recordings:
    benchmarks: Benchmarks = field(default_factory=Benchmarks)
    """They include the hashes of the clips that sound like a benchmark recording."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """Maps the hash of each file that has a copy in other bytes to one hash for all the copies."""

    def of(self, clip: Identified) -> str:
        """Returns one key for all copies of one recording."""
        return self._of_hash(clip.sha256) if clip.sha256 else clip.id

    def of_whole(self, clip: Traced) -> str:
        """Returns the key of what a clip was cut from, or else its own."""
        return self.of(clip.origin or clip)

    def barred(self, clips: Sequence[Traced]) -> set[str]:
        """Returns the benchmarks' recordings, those that a list names by id, and their pieces."""
        pieces = [(clip, clip.origin) for clip in clips if clip.origin]
        known: chain[Identified] = chain(clips, (whole for _, whole in pieces))
        named = {self.of(one) for one in known if self.benchmarks.listing(one)}
        named.update(map(self._of_hash, self.benchmarks.hashes))
        return named | {self.of(piece) for piece, whole in pieces if self.of(whole) in named}

    def _of_hash(self, sha256: str) -> str:
        return self.copies.get(sha256, sha256)


def match_recordings(fingerprints: Mapping[str, bytes], benchmarks: Benchmarks) -> Recordings:
    """Groups the copies among `fingerprints`, which are by SHA-256 and include the benchmarks'."""
    from tahqiq.datasets.splits.duplicates import find_copies

    hashes = list(fingerprints)
    pairs = [(hashes[i], hashes[j]) for i, j in find_copies(list(fingerprints.values()))]
    return Recordings(benchmarks=benchmarks.with_copies(pairs, fingerprints), copies=leaders(pairs))
