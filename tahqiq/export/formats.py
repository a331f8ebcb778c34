"""`export_dataset` writes a published speech dataset in a trainer's format."""

import os
from dataclasses import dataclass, replace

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
    """They are counted by split. An empty split gets no files."""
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
    if format not in FORMATS:
        raise ConfigError(f"{format!r} is no export format. Use {', '.join(FORMATS)}.")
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
        writer = FORMATS[format](destination, options)
        plan = writer.plan()
        if options.copy_audio:
            plan = replace(plan, reads=lambda source: False)
        destination.index(TOKENS).write_bytes(dataset.read(TOKENS))
        utterances = prepare_audio(dataset, splits, plan, destination, progress)
        for split, own in utterances.items():
            writer.write(split, own)
        destination.commit(
            ExportRecord(format=format, dataset=card.name, dataset_version=card.version)
        )
    return ExportResult(
        location=folder,
        clips={str(split): card.counts[split] for split in splits},
        converted=sum(u.is_converted for own in utterances.values() for u in own),
        seconds=3600 * sum(card.hours[split] for split in splits),
        indexes=tuple(join(folder, name) for name in destination.indexes),
    )
