"""The page plays a clip as a loader would hear it, wherever its bytes lie."""

import io
import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import soundfile

from tahqiq.audio.decode import decode
from tahqiq.audio.renditions import FULL_SCALE, in_16_bits
from tahqiq.audio.stream import Samples
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.core.rows import RejectedRow, Row
from tahqiq.core.sound import AS_PLAYED, sound_key
from tahqiq.datasets.contents import Listed, read_row
from tahqiq.review.report.waveform import Waveform
from tahqiq.store import Store, join
from tahqiq.store.containers.blobs import BlobReader

MAX_SECONDS = 60
"""A report holds this much of each clip. The server plays all of it."""
FOLDER = "audio"
SAMPLE_RATE = 16_000

_UNPLAYABLE = (Reason.TOO_LARGE, Reason.UNRECOGNIZED)
_NAME = re.compile(r"[0-9a-f]{32}\.flac")


def may_play(row: Row) -> bool:
    return bool(row.sha256) and not (isinstance(row, RejectedRow) and row.reason in _UNPLAYABLE)


def read_wave(reader: BlobReader, row: Listed, seconds: float | None = None) -> Samples:
    wave = decode(read_row(reader, row), SAMPLE_RATE, seconds=seconds).wave
    return np.clip(wave, -1, 1, out=wave)


def sound_name(row: Row) -> str:
    name = row.sha256
    if AS_PLAYED in getattr(row, "flags", ()):
        name = digest_of(sound_key(name, is_as_played=True))
    return f"{name!s:.32}.flac"


def write_sounds(
    store: Store, report: str, rows: Sequence[Row], progress: Progress
) -> dict[str, Waveform]:
    """Writes the files that are lacking, and returns the waveform of each by its name."""
    folder = join(report, FOLDER)
    by_name = {sound_name(row): row for row in rows if may_play(row)}
    held = {entry.name for entry in store.list(folder).files if entry.size}
    in_order = sorted(by_name, key=lambda name: by_name[name].blob.position)
    by_file = [list(names) for _, names in groupby(in_order, key=lambda name: by_name[name].path)]
    waveforms: dict[str, Waveform] = {}

    def write(names: list[str]) -> int:
        with BlobReader(store) as reader:
            for name in names:
                location = join(folder, name)
                wave = _read_back(store, location) if name in held else None
                if wave is None:
                    wave = _copy(reader, by_name[name], store, location)
                if wave is not None:
                    waveforms[name] = Waveform.of(wave, SAMPLE_RATE)
        return len(names)

    with progress.task("Copying clips for the report", len(by_name)) as advance:
        for count in map_threads(write, by_file, core_count()):
            advance(count)
    return waveforms


def remove_other_sounds(store: Store, report: str, names: set[str]) -> None:
    for entry in store.list(join(report, FOLDER)).files:
        if entry.name not in names and _NAME.fullmatch(entry.name):
            store.delete(entry.path)


def _read_back(store: Store, location: str) -> Samples | None:
    try:
        return decode(store.read(location)).wave
    except (BadInputError, FileNotFoundError):  # It is damaged, or another run has removed it.
        return None


def _copy(reader: BlobReader, row: Row, store: Store, location: str) -> Samples | None:
    """Stores a clip's start as FLAC. MP3 is a fifth of the size, but takes 20 times as long.

    It returns just what `_read_back` will, so that the next report draws the same waveform.
    """
    try:
        wave = read_wave(reader, row, MAX_SECONDS)
    except (BadInputError, OSError):  # the page says that there is nothing to play
        return None
    samples = in_16_bits(wave)
    stream = io.BytesIO()
    soundfile.write(stream, samples, SAMPLE_RATE, format="FLAC")
    store.write(location, stream.getvalue())
    return np.asarray(samples / FULL_SCALE, np.float32)
