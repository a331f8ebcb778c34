"""An export uses each clip's source file where the trainer can read it, and else a new file."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, make_dataclass
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import soundfile
from msgspec.structs import replace

from tahqiq.audio.decode import decode
from tahqiq.audio.quiet import QUIET
from tahqiq.audio.stream import MISLEADING_FILE, PHASE_INVERTED
from tahqiq.core.clips import TimedWord
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.parallel import core_count
from tahqiq.core.progress import Progress
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.contents import map_contents
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.selection import Selection
from tahqiq.export.destination import Destination, exports_folder
from tahqiq.store import is_url, join, parent_of
from tahqiq.store.tables import schema_of

SAMPLE_RATE = 16_000

# Where the original lies. NeMo would take a tar member's `offset` for seconds into the audio.
PLACE = frozenset({"path", "member", "offset", "size", "members", "origin"})
_MISLEADING = frozenset({PHASE_INVERTED, MISLEADING_FILE})


@dataclass(frozen=True, slots=True)
class SourceFile:
    """This loose file is on this machine, and libsndfile reads it as the sound that was checked."""

    path: str
    format: str
    subtype: str
    sample_rate: int


@dataclass(frozen=True, kw_only=True)
class AudioPlan:
    reads: Callable[[SourceFile], bool] = lambda source: True
    """It tells whether the trainer can use a source file."""
    is_self_contained: bool = False
    """If so, usable source files are copied into the export, and not pointed at."""
    stem: str = "audio/{key:.2}/{key}"
    """It names a clip's file in the export, and may hold `{split}` too."""
    extension: str = "flac"
    """The clips that are written anew have this format."""
    sample_rate: int | None = SAMPLE_RATE
    """They have this rate, or with None their own."""


@dataclass(frozen=True, slots=True)
class Utterance:
    row: SpeechRow
    """Its lengths are those of the exported audio."""
    file: str
    """This is a source file's absolute path, or a name in the export."""
    is_converted: bool

    @property
    def key(self) -> str:
        return _key(self.row.id)

    def location(self, destination: Destination) -> str:
        return join(destination.folder, self.file)

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in self.row.to_dict().items() if name not in PLACE}

    def schema(self) -> pa.Schema:
        """Gives the types that the row declares for `fields`."""
        columns = [(c.name, c.type) for c in self.row.columns() if c.name not in PLACE]
        return schema_of(make_dataclass("Fields", columns))


def prepare_audio(
    selection: Selection,
    plan: AudioPlan,
    destination: Destination,
    progress: Progress,
) -> dict[Split, list[Utterance]]:
    """Puts the audio in place, and returns the utterances of each split that has any, by id."""
    kept = sorted(selection.kept(SpeechRow), key=lambda pair: ([*Split].index(pair[0]), pair[1].id))
    split_of = {row.id: split for split, row in kept}
    if len(split_of) < len(kept):
        ((twice, _),) = Counter(row.id for _, row in kept).most_common(1)
        raise BadInputError(f"{twice} is among the rows more than once. Drop the repeats.")
    # `tahqiq gc` finds the exports that runs keep in the output. Any other gets its own cuts.
    dataset, above = selection.dataset, parent_of(parent_of(destination.folder))
    may_share_cuts = dataset is not None and above == exports_folder(dataset.output)

    def prepare(row: SpeechRow, data: bytes) -> Utterance:
        source, file = _source_file(row, data), row.path
        is_usable = source is not None and plan.reads(source)
        if not is_usable:
            rate = plan.sample_rate or row.sample_rate
            data, samples = _converted(data, plan.extension, rate)
            row = replace(row, duration=samples / rate, samples=samples, sample_rate=rate)
        if not is_usable or plan.is_self_contained or (row.origin and not may_share_cuts):
            key, extension = _key(row.id), _extension(file) if is_usable else plan.extension
            file = f"{plan.stem.format(split=split_of[row.id], key=key)}.{extension}"
            destination.file(file).write_bytes(data)
        return Utterance(row, file, is_converted=not is_usable)

    made, rows = {}, (row for _, row in kept)
    with progress.task("Exporting clips", len(kept)) as advance:
        for utterance in map_contents(prepare, rows, selection.store, core_count(), whole=True):
            made[utterance.row.id] = utterance
            advance(1)
    by_split = groupby(kept, key=lambda pair: pair[0])
    return {split: [made[row.id] for _, row in pairs] for split, pairs in by_split}


def words_of(dataset: Dataset | Selection, ids: Iterable[str]) -> Iterator[tuple[TimedWord, ...]]:
    """Yields the timed words of each clip, if it has any. The ids must be sorted."""
    timed = dataset.words()
    head = next(timed, None)
    for id_ in ids:
        while head and head[0] < id_:
            head = next(timed, None)
        yield head[1] if head and head[0] == id_ else ()


def as_one_token(word: TimedWord) -> str:
    """Closes the space before punctuation, as in `oui ?`, since a space ends a field of CTM."""
    return "".join(word.text.split())


def _key(id_: str) -> str:
    """Names a clip in hex digits, as readers give a meaning to dots, `-sub` and `test`."""
    return hashlib.sha256(id_.encode()).hexdigest()[:24]


def _extension(path: str) -> str:
    return PurePosixPath(path).suffix[1:].lower()


def _source_file(row: SpeechRow, data: bytes) -> SourceFile | None:
    if row.member or is_url(row.path) or not _MISLEADING.isdisjoint(row.flags):
        return None
    extension = _extension(row.path)
    if extension not in ("flac", "mp3", "ogg", "wav"):
        return None
    try:
        with QUIET:
            header = soundfile.info(io.BytesIO(data))
    except soundfile.LibsndfileError:
        return None
    # Of two channels Lhotse would take the first, and NeMo both.
    expected = extension.upper(), 1, row.samples, row.sample_rate
    if (header.format, header.channels, header.frames, header.samplerate) != expected:
        return None
    return SourceFile(row.path, header.format, header.subtype, header.samplerate)


def _converted(data: bytes, extension: str, rate: int) -> tuple[bytes, int]:
    wave, stream = decode(data, rate).wave, io.BytesIO()
    soundfile.write(stream, wave, rate, "PCM_16", format=extension)
    return stream.getvalue(), len(wave)
