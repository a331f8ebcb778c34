"""The audio of an export: each clip's original where the trainer can read it, or a new file."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import soundfile
from pydantic_core import from_json, to_json

from tahqiq.audio.decode import decode
from tahqiq.audio.quiet import QUIET
from tahqiq.audio.stream import MISLEADING_FILE, PHASE_INVERTED
from tahqiq.core.items import Split
from tahqiq.core.parallel import core_count
from tahqiq.core.progress import Progress
from tahqiq.datasets.contents import map_contents, stored_order
from tahqiq.datasets.published import Dataset, Row
from tahqiq.export.destination import Destination
from tahqiq.store import is_url, join

SAMPLE_RATE = 16_000

# Where the original lies. NeMo would take a tar member's `offset` for seconds into the audio.
_PLACE = frozenset({"path", "member", "offset", "size", "members"})
_MISLEADING = frozenset({PHASE_INVERTED, MISLEADING_FILE})


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A loose file on this machine that libsndfile reads as the sound that was checked."""

    path: str
    format: str
    subtype: str
    sample_rate: int


@dataclass(frozen=True, kw_only=True)
class AudioPlan:
    reads: Callable[[SourceFile], bool] = lambda original: True
    """Whether the trainer can use this original."""
    is_self_contained: bool = False
    """Whether such originals are copied into the export, and not pointed at."""
    folder: str = "audio"
    """May hold `{split}`."""
    extension: str = "flac"
    """Of the clips that are written anew."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Utterance:
    id: str
    split: Split
    file: str
    """An original's absolute path, or a name in the export."""
    is_converted: bool
    samples: int
    sample_rate: int
    encoded_row: bytes
    """A third of the size of a dict, which tells over half a million clips."""

    @property
    def key(self) -> str:
        return _key(self.id)

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate

    def location(self, destination: Destination) -> str:
        return join(destination.folder, self.file)

    def fields(self) -> Row:
        """The manifest's row, with the length of the exported audio."""
        row = {k: v for k, v in from_json(self.encoded_row).items() if k not in _PLACE}
        return row | {
            "duration": self.seconds,
            "samples": self.samples,
            "sample_rate": self.sample_rate,
        }


def prepare_audio(
    dataset: Dataset,
    splits: Sequence[Split],
    plan: AudioPlan,
    destination: Destination,
    progress: Progress,
) -> list[Utterance]:
    """Sorted by id."""
    rows = sorted((stored_order(r), s, to_json(r)) for s in splits for r in dataset.rows(s))

    def prepare(listed: tuple[Split, bytes], row: Row, data: bytes) -> Utterance:
        split, encoded = listed
        original = _original(row, data)
        is_usable = original is not None and plan.reads(original)
        file, samples, rate = row["path"], row["samples"], row["sample_rate"]
        if not is_usable:
            data, samples, rate = *_converted(data, plan.extension), SAMPLE_RATE
        if not is_usable or plan.is_self_contained:
            key, extension = _key(row["id"]), _extension(file) if is_usable else plan.extension
            file = f"{plan.folder.format(split=split)}/{key[:2]}/{key}.{extension}"
            destination.file(file).write_bytes(data)
        return Utterance(
            id=row["id"],
            split=split,
            file=file,
            is_converted=not is_usable,
            samples=samples,
            sample_rate=rate,
            encoded_row=encoded,
        )

    utterances = []
    inputs = (((split, encoded), from_json(encoded)) for _, split, encoded in rows)
    with progress.task("Exporting clips", len(rows)) as advance:
        for utterance in map_contents(prepare, inputs, dataset.store, core_count(), whole=True):
            utterances.append(utterance)
            advance(1)
    return sorted(utterances, key=lambda utterance: utterance.id)


def _key(id_: str) -> str:
    """Hex digits alone: readers give a meaning to dots, `-sub`, and words such as `test`."""
    return hashlib.sha256(id_.encode()).hexdigest()[:24]


def _extension(path: str) -> str:
    return PurePosixPath(path).suffix[1:].lower()


def _original(row: Row, data: bytes) -> SourceFile | None:
    if row["member"] or is_url(row["path"]) or not _MISLEADING.isdisjoint(row["flags"]):
        return None
    extension = _extension(row["path"])
    if extension not in ("flac", "mp3", "ogg", "wav"):
        return None
    try:
        with QUIET:
            header = soundfile.info(io.BytesIO(data))
    except soundfile.LibsndfileError:
        return None
    # Of two channels Lhotse would take the first, and NeMo both.
    expected = extension.upper(), 1, row["samples"], row["sample_rate"]
    if (header.format, header.channels, header.frames, header.samplerate) != expected:
        return None
    return SourceFile(row["path"], header.format, header.subtype, header.samplerate)


def _converted(data: bytes, extension: str) -> tuple[bytes, int]:
    wave, stream = decode(data, SAMPLE_RATE).wave, io.BytesIO()
    soundfile.write(stream, wave, SAMPLE_RATE, "PCM_16", format=extension)
    return stream.getvalue(), len(wave)
