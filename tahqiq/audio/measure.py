"""Measures a clip in one pass over its sound."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from tahqiq.audio.fingerprint import fingerprint
from tahqiq.audio.libsndfile import plain_length
from tahqiq.audio.mono import read_mono
from tahqiq.audio.stream import HEADER_MISMATCH, MISLEADING_FILE, SKIPPED_DATA, Samples, damaged
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tahqiq.core.sound import Measured

MIN_SECONDS = 0.1


def measure(data: bytes, *, with_fingerprint: bool = True) -> Measured:
    """Decodes a file's bytes to their end, in bounded memory. Raises `ItemError`."""
    mono = read_mono(data, fingerprint if with_fingerprint else _discard)
    sound, flags = mono.sound, mono.flags
    if sound.seconds < MIN_SECONDS:
        raise damaged(f"The sound lasts only {sound.seconds:.3f} s, under {MIN_SECONDS} s")
    if mono.is_silent:
        raise ItemError(
            Reason.SILENT,
            f"All {sound.seconds:.2f} s are digital silence. Replace the file, or remove it.",
        )
    if flags & {HEADER_MISMATCH, SKIPPED_DATA} or plain_length(data) < sound.samples:
        flags |= {MISLEADING_FILE}
    return Measured(replace(sound, fingerprint=mono.value), tuple(sorted(flags)))


def _discard(blocks: Iterator[Samples], sample_rate: int) -> bytes:
    deque(blocks, maxlen=0)
    return b""
