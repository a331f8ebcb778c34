"""`export_dataset` writes a published speech dataset in a trainer's format, or its timings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from tahqiq.config.export import ExportOptions
from tahqiq.core.errors import ConfigError
from tahqiq.core.export_formats import ExportFormat
from tahqiq.core.items import Split
from tahqiq.core.progress import Progress
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.tokens import TOKENS
from tahqiq.export.destination import ExportRecord, open_destination
from tahqiq.export.format import ExportWriter
from tahqiq.export.hf import AudioFolder
from tahqiq.export.kaldi import Kaldi
from tahqiq.export.lhotse import Lhotse
from tahqiq.export.nemo import Nemo
from tahqiq.export.timings import write_timings
from tahqiq.export.utterances import prepare_audio
from tahqiq.export.webdataset import WebDataset
from tahqiq.store import join, resolve

FORMATS: dict[ExportFormat, type[ExportWriter]] = {
    "nemo": Nemo,
    "lhotse": Lhotse,
    "kaldi": Kaldi,
    "hf": AudioFolder,
    "webdataset": WebDataset,
}


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    location: str
    clips: dict[str, int]
    """They are counted by split, and an empty one gets no files. Timings count `recordings`."""
    converted: int
    """So many clips were written anew, at 16 kHz."""
    seconds: float
    indexes: tuple[str, ...]
    """A trainer opens these files to find the audio."""


def export_dataset(
    dataset: Dataset,
    format: ExportFormat,
    to: str | os.PathLike[str],
    options: ExportOptions = ExportOptions(),  # noqa: B008 - frozen
    *,
    progress: Progress = Progress(),  # noqa: B008 - it has no state
) -> ExportResult:
    """Replaces the folder's earlier export. Other files there stay."""
    card, folder = dataset.card, resolve(to)
    if format not in (known := get_args(ExportFormat)):
        raise ConfigError(f"{format!r} is no export format. Use {', '.join(known)}.")
    if not dataset.is_speech:
        raise ConfigError(f"{card.name} is a {card.kind} dataset. Only speech can be exported.")
    splits = [split for split in Split if split in options.splits]
    with open_destination(dataset.store, folder) as destination:
        last = destination.previous
        if last and (last.format, last.dataset) != (format, card.name):
            raise ConfigError(
                f"{folder} holds the {last.format} export of {last.dataset}. "
                "Remove it, or export to another folder."
            )
        if format == "timings":
            lengths = write_timings(dataset, destination)
            counts, converted, seconds = {"recordings": len(lengths)}, 0, sum(lengths)
        else:
            converted = _write_clips(
                FORMATS[format](dataset, destination, options), splits, progress
            )
            counts = {str(split): card.counts[split] for split in splits}
            seconds = 3600 * sum(card.hours[split] for split in splits)
        destination.commit(
            ExportRecord(format=format, dataset=card.name, dataset_version=card.version)
        )
    indexes = tuple(join(folder, name) for name in destination.indexes)
    return ExportResult(
        location=folder, clips=counts, converted=converted, seconds=seconds, indexes=indexes
    )


def _write_clips(writer: ExportWriter, splits: Sequence[Split], progress: Progress) -> int:
    """Returns the number of clips that were written anew."""
    plan = writer.plan()
    if writer.options.copy_audio:
        plan = replace(plan, reads=lambda source: False)
    writer.destination.index(TOKENS).write_bytes(writer.dataset.read(TOKENS))
    utterances = prepare_audio(writer.dataset, splits, plan, writer.destination, progress)
    for split, own in utterances.items():
        writer.write(split, own)
    return sum(u.is_converted for own in utterances.values() for u in own)
