"""Audio files lie beside the page, so that a browser plays each clip wherever its bytes lie."""

import io
import re
from collections.abc import Sequence
from itertools import groupby

import soundfile

from tahqiq.audio.decode import decode
from tahqiq.containers.blobs import BlobReader
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.core.rows import RejectedRow, Row
from tahqiq.datasets.contents import read_row
from tahqiq.store import Store, join

MAX_SECONDS = 60
FOLDER = "audio"

_SAMPLE_RATE = 16_000
_UNPLAYABLE = (Reason.TOO_LARGE, Reason.UNRECOGNIZED)
_NAME = re.compile(r"[0-9a-f]{32}\.flac")


def write_sounds(
    store: Store, report: str, rows: Sequence[Row], progress: Progress
) -> dict[str, str]:
    """Writes the files that are lacking, and returns each playable clip's name by its SHA-256."""
    folder = join(report, FOLDER)
    playable = (r for r in rows if not (isinstance(r, RejectedRow) and r.reason in _UNPLAYABLE))
    by_name = {f"{row.sha256[:32]}.flac": row for row in playable if row.sha256}
    held = {entry.name for entry in store.list(folder).files if entry.size}
    missing = sorted(by_name.keys() - held, key=lambda name: by_name[name].blob.position)
    by_file = [list(names) for _, names in groupby(missing, key=lambda name: by_name[name].path)]

    def write(names: list[str]) -> int:
        with BlobReader(store) as reader:
            for name in names:
                if sound := _as_flac(reader, by_name[name]):
                    store.write(join(folder, name), sound)
                    held.add(name)
        return len(names)

    if missing:
        with progress.task("Copying clips for the report", len(missing)) as advance:
            for count in map_threads(write, by_file, core_count()):
                advance(count)
    return {row.sha256: name for name, row in by_name.items() if name in held and row.sha256}


def remove_other_sounds(store: Store, report: str, names: set[str]) -> None:
    for entry in store.list(join(report, FOLDER)).files:
        if entry.name not in names and _NAME.fullmatch(entry.name):
            store.delete(entry.path)


def _as_flac(reader: BlobReader, row: Row) -> bytes | None:
    """Encodes what a loader would hear. MP3 is a fifth of the size, but takes 20 times as long."""
    try:
        wave = decode(read_row(reader, row), _SAMPLE_RATE, seconds=MAX_SECONDS).wave
    except (BadInputError, OSError):  # the page says that there is nothing to play
        return None
    stream = io.BytesIO()
    soundfile.write(stream, wave.clip(-1, 1), _SAMPLE_RATE, format="FLAC")
    return stream.getvalue()
