"""Finds the exports that point at an output's cuts, so that `tahqiq gc` spares those."""

import gzip
from contextlib import suppress
from pathlib import Path

from tahqiq.export.destination import exports_folder, read_record
from tahqiq.sources.folders import EXPORT_RECORD
from tahqiq.stages.cuts import CUT_NAME
from tahqiq.store import Store, is_url, join

_FORMATS_WITH_PATHS = ("nemo", "lhotse", "kaldi")


def exports_near(output: str) -> list[str]:
    """Looks two folders deep in the output's exports, beside the output, and where we are."""
    if is_url(output):  # No trainer is pointed at a cut in a bucket.
        return []
    tops = Path(exports_folder(output)), Path(output).parent, Path.cwd()
    patterns = EXPORT_RECORD, f"*/{EXPORT_RECORD}", f"*/*/{EXPORT_RECORD}"
    records = (path for top in tops for pattern in patterns for path in top.glob(pattern))
    return sorted({path.parent.as_posix() for path in records})


def cuts_named_by(store: Store, export: str) -> set[str]:
    """Returns the file names of the cuts that a trainer would open."""
    record, names = read_record(store, export), set[str]()
    for index in record.indexes if record and record.format in _FORMATS_WITH_PATHS else ():
        opener = gzip.open if index.endswith(".gz") else open
        with (
            suppress(FileNotFoundError),
            opener(join(export, index), "rt", encoding="utf-8") as text,
        ):
            names.update(name for line in text for name in CUT_NAME.findall(line))
    return names
