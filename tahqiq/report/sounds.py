"""Audio files beside the page, so that a browser plays each clip wherever its bytes lie."""

import io
import re
from collections.abc import Sequence
from itertools import groupby

from tahqiq.containers.blobs import BlobReader
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.datasets.contents import read_row, stored_order
from tahqiq.datasets.published import Row
from tahqiq.store import Store, join

MAX_SECONDS = 60
FOLDER = "audio"

_SAMPLE_RATE = 16_000
_NAME = re.compile(r"[0-9a-f]{32}\.flac")


def write_sounds(
    store: Store, report: str, rows: Sequence[Row], progress: Progress
) -> dict[str, str]:
    """Each playable clip's file name, by its SHA-256. Files that are there already are kept."""
    folder = join(report, FOLDER)
    names = {
        row["sha256"]: f"{row['sha256'][:32]}.flac"
        for row in rows
        if row["sha256"] and row.get("reason") not in (Reason.TOO_LARGE, Reason.UNRECOGNIZED)
    }
    held = {entry.name for entry in store.list(folder).files if entry.size}
    missing = {row["sha256"]: row for row in rows if row["sha256"] in names}
    ordered = sorted(
        (r for r in missing.values() if names[r["sha256"]] not in held), key=stored_order
    )
    by_file = [list(group) for _, group in groupby(ordered, key=lambda row: row["path"])]

    def write(group: list[Row]) -> list[Row]:
        with BlobReader(store) as reader:
            for row in group:
                if sound := _as_flac(reader, row):
                    store.write(join(folder, names[row["sha256"]]), sound)
                    held.add(names[row["sha256"]])
        return group

    if ordered:
        with progress.task("Copying clips for the report", len(ordered)) as advance:
            for group in map_threads(write, by_file, core_count()):
                advance(len(group))
    return {sha256: name for sha256, name in names.items() if name in held}


def remove_other_sounds(store: Store, report: str, names: set[str]) -> None:
    for entry in store.list(join(report, FOLDER)).files:
        if entry.name not in names and _NAME.fullmatch(entry.name):
            store.delete(entry.path)


def _as_flac(reader: BlobReader, row: Row) -> bytes | None:
    """What a loader would hear. MP3 would be a fifth of the size, but takes 20 times as long."""
    import soundfile

    from tahqiq.audio.decode import decode

    try:
        wave = decode(read_row(reader, row), _SAMPLE_RATE, seconds=MAX_SECONDS).wave
    except (BadInputError, OSError):  # the page says that there is nothing to play
        return None
    stream = io.BytesIO()
    soundfile.write(stream, wave.clip(-1, 1), _SAMPLE_RATE, format="FLAC")
    return stream.getvalue()
