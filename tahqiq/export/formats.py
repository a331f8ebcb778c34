"""`export_dataset` writes a published speech dataset in a trainer's format, or its timings."""

import os
from dataclasses import dataclass, replace
from typing import get_args

from tahqiq.config.export import ExportOptions
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.export_formats import ExportFormat
from tahqiq.core.items import Split
from tahqiq.core.progress import Progress
from tahqiq.core.rows import Row, SpeechRow
from tahqiq.datasets.selection import Rows, select
from tahqiq.datasets.tokens import TOKENS
from tahqiq.export.destination import ExportRecord, open_destination
from tahqiq.export.everyayah import write_ayat
from tahqiq.export.format import ExportWriter
from tahqiq.export.hf import AudioFolder
from tahqiq.export.kaldi import Kaldi
from tahqiq.export.lhotse import Lhotse
from tahqiq.export.ljspeech import LJSpeech
from tahqiq.export.nemo import Nemo
from tahqiq.export.recordings import timelines
from tahqiq.export.timings import TIMING_FORMATS, write_timings
from tahqiq.export.utterances import Utterance, prepare_audio
from tahqiq.export.webdataset import WebDataset
from tahqiq.store import join, resolve

FORMATS: dict[ExportFormat, type[ExportWriter]] = {
    "nemo": Nemo,
    "lhotse": Lhotse,
    "kaldi": Kaldi,
    "hf": AudioFolder,
    "webdataset": WebDataset,
    "ljspeech": LJSpeech,
}


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    location: str
    clips: dict[str, int]
    """They are counted by split, and an empty one gets no files.

    Timings count `recordings`, and `everyayah` counts `ayat` and those that are `incomplete`.
    """
    converted: int
    """So many clips were written anew."""
    seconds: float
    indexes: tuple[str, ...]
    """A trainer opens these files to find the audio."""


def is_exportable(kind: str, format: ExportFormat) -> bool:
    """Tells whether a speech dataset of that kind fits the format. Those of apps number ayat."""
    return kind == "recitation" or format in (*FORMATS, "timings")


def export_dataset(
    dataset: Rows,
    format: ExportFormat,
    to: str | os.PathLike[str],
    options: ExportOptions = ExportOptions(),  # noqa: B008 - frozen
    *,
    progress: Progress = Progress(),  # noqa: B008 - it has no state
) -> ExportResult:
    """Writes a dataset, or some of its rows, in place of the folder's earlier export.

    Other files there stay.
    """
    selection, folder = select(dataset), resolve(to)
    name = selection.dataset.card.name if selection.dataset else ""
    if format not in (known := get_args(ExportFormat)):
        raise ConfigError(f"{format!r} is no export format. Use {', '.join(known)}.")
    if not issubclass(selection.require(Row), SpeechRow):
        kind = selection.kind
        raise ConfigError(f"{name or 'This'} is a {kind} dataset. Only speech can be exported.")
    if not is_exportable(selection.kind, format):
        raise ConfigError(f"{name or 'This'} holds no recitation, which {format} needs.")
    if selection.has_unplaced and format in FORMATS:
        raise BadInputError(
            "Some of these rows name no split, so test rows could end in train. Give them a "
            "`split` column, as `frame.assign(split='train')` does."
        )
    with open_destination(selection.store, folder) as destination:
        last = destination.previous
        if last and (last.format, last.dataset) != (format, name):
            raise ConfigError(
                f"{folder} holds the {last.format} export of {last.dataset or 'other rows'}. "
                "Remove it, or export to another folder."
            )
        if format in TIMING_FORMATS:
            found = timelines(selection, letters=options.letters, progress=progress)
            lengths = write_timings(found, format, destination)
            counts, converted = {"recordings": len(lengths)}, 0
        elif format == "everyayah":
            files, incomplete = write_ayat(selection.within(options.splits), destination, progress)
            counts = {"ayat": len(files), "incomplete": incomplete}
            lengths = [file.seconds for file in files]
            converted = sum(file.is_converted for file in files)
        else:
            writer = FORMATS[format](selection.within(options.splits), destination, options)
            splits = _write_clips(writer, progress)
            counts = {str(s): len(splits.get(s, ())) for s in writer.selection.splits}
            lengths = [u.row.duration for own in splits.values() for u in own]
            converted = sum(u.is_converted for own in splits.values() for u in own)
        destination.commit(
            ExportRecord(format=format, dataset=name, dataset_version=selection.version)
        )
    selection.pin_if_named()
    indexes = tuple(join(folder, index) for index in destination.indexes)
    return ExportResult(
        location=folder, clips=counts, converted=converted, seconds=sum(lengths), indexes=indexes
    )


def _write_clips(writer: ExportWriter, progress: Progress) -> dict[Split, list[Utterance]]:
    plan = writer.plan()
    if writer.options.copy_audio:
        plan = replace(plan, reads=lambda source: False)
    writer.destination.index(TOKENS).write_bytes(writer.selection.tokens().to_bytes())
    splits = prepare_audio(writer.selection, plan, writer.destination, progress)
    writer.write_all(splits)
    return splits
