"""The plan says what the whole output is to hold, and how far it is from that."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tahqiq.config import Config
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.export.tensors.budget import ClipSelection, select_clips
from tahqiq.export.tensors.recordings import WindowedClip
from tahqiq.export.tensors.stored import (
    INDEX,
    TENSOR_NAME,
    StoredClip,
    TensorIndex,
    TensorSettings,
    cspace_folder,
    read_index,
)
from tahqiq.store import Entry, Store, is_url, join, parent_of, relative_to
from tahqiq.store.cache import Cache

GB = 10**9
SAMPLE_GB_PER_HOUR = 0.1
"""By default the tensors take about what the kept sound would as 16 kHz WAV, up to 1 GB."""
_RANKING_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class TensorPlan:
    store: Store
    output: str
    settings: TensorSettings
    max_gb: float | None
    """It is None for the default sample."""
    choice: ClipSelection

    @cached_property
    def partitions(self) -> dict[str, list[WindowedClip]]:
        """Gives the chosen clips by partition key. A partition that is to hold none is not here."""
        grouped = defaultdict(list)
        for recording in () if self.is_misaimed else self.choice.recordings:
            grouped[recording.partition].append(recording)
        return dict(grouped)

    @property
    def is_misaimed(self) -> bool:
        """Tells that `cspace.reciters` has an unknown name. Then nothing is stored or removed."""
        return bool(self.choice.warnings)

    def files(self, key: str) -> dict[str, int]:
        """Returns the name and size of each tensor file that a partition is to hold."""
        settings = self.settings
        return {
            settings.file_name(r.sound_key): settings.file_bytes(len(self._offsets(r)))
            for r in self.partitions.get(key, ())
        }

    def index(self, key: str, checksums: Mapping[str, str]) -> TensorIndex:
        """Returns the index that a partition is to hold, given the SHA-256 of each of its files."""
        clips = [
            StoredClip(
                id=recording.id,
                split=recording.split,
                audio_sha256=recording.sha256,
                offsets=list(self._offsets(recording)),
                file=(name := self.settings.file_name(recording.sound_key)),
                sha256=checksums.get(name, ""),
            )
            for recording in self.partitions.get(key, ())
        ]
        return TensorIndex(settings=self.settings, clips=clips)

    @property
    def forecast(self) -> str:
        """Tells what will be written, and what share of the data that covers."""
        choice = self.choice
        if self.max_gb == 0:
            return "C-Space tensors are not stored, since cspace.max_gb is 0."
        if self.is_misaimed:
            return "C-Space tensors stay as they are until cspace.reciters is corrected."
        if not choice.all_windows:
            return "No clip is long enough for a C-Space window, so no tensors are stored."
        windows = sum(len(self._offsets(recording)) for recording in choice.recordings)
        share = windows / choice.all_windows
        held = (
            f"C-Space will write {_size(self._bytes_to_write())} and hold "
            f"{_size(windows * self.settings.window_bytes)}: {windows:,} of "
            f"{choice.all_windows:,} windows ({100 * share:.3g}%), "
            f"from {len(choice.recordings):,} of {choice.all_clips:,} clips."
        )
        if share == 1:
            return held
        everything = _size(choice.all_windows * self.settings.window_bytes)
        bound = "this is a sample" if self.max_gb is None else f"cspace.max_gb is {self.max_gb:g}"
        return (
            f"{held} All would take {everything}, and {bound}. CSpaceDataset encodes the rest as "
            "it reads. To store more, raise cspace.max_gb, and aim it with cspace.reciters."
        )

    def check_disk(self) -> None:
        """Raises `ConfigError` if a local disk has no room for what is still to be written."""
        if is_url(self.output) or not (needed := self._bytes_to_write()):
            return
        folder = Path(cspace_folder(self.output))
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        reclaimed = sum(
            entry.size for key, held in self._held().items() for entry in self._unwanted(key, held)
        )
        room = shutil.disk_usage(nearest).free + reclaimed
        if needed > room:
            raise ConfigError(
                f"C-Space needs {_size(needed)} more in {folder}, whose disk has {_size(room)}. "
                "Make room, or lower cspace.max_gb (0 stores none)."
            )

    def stale_keys(self) -> list[str]:
        """Lists the partitions that hold anything but what they are to hold."""
        held = {} if self.is_misaimed else self._held()
        keys = sorted({*held, *self.partitions})
        return [key for key in keys if not self._is_current(key, held.get(key, []))]

    def prune(self, key: str | None = None) -> None:
        """Removes what has left the plan, in one partition or in all. Call it before writing."""
        if self.is_misaimed:
            return
        self.store.discard_partials(cspace_folder(self.output, key or ""))
        for found, held in self._held(key).items():
            unwanted = self._unwanted(found, held)
            if unwanted or found not in self.partitions:
                # First, so that no index ever names a file that is gone.
                self.store.delete(join(cspace_folder(self.output, found), INDEX))
            for entry in unwanted:
                self.store.delete(entry.path)

    def _offsets(self, recording: WindowedClip) -> range:
        return self.settings.windowing.offsets(recording.samples)

    def _held(self, key: str | None = None) -> dict[str, list[Entry]]:
        """Lists our files by partition key. Users' own are left out, and so never removed."""
        root = cspace_folder(self.output)
        entries = self.store.list(join(root, key)).files if key else self.store.walk(root)
        held = defaultdict(list)
        for entry in entries:
            is_ours = entry.name == INDEX or TENSOR_NAME.fullmatch(entry.name)
            if is_ours and parent_of(entry.path) != root:
                held[relative_to(parent_of(entry.path), root)].append(entry)
        return dict(held)

    def _unwanted(self, key: str, held: Sequence[Entry]) -> list[Entry]:
        wanted = self.files(key)
        return [e for e in held if e.name != INDEX and wanted.get(e.name) != e.size]

    def _bytes_to_write(self) -> int:
        held = {(key, e.name, e.size) for key, entries in self._held().items() for e in entries}
        return sum(
            size
            for key in self.partitions
            for name, size in self.files(key).items()
            if (key, name, size) not in held
        )

    def _is_current(self, key: str, held: Sequence[Entry]) -> bool:
        tensors = {entry.name: entry.size for entry in held if entry.name != INDEX}
        if not tensors or tensors != self.files(key):
            return False
        try:
            index = read_index(self.store, cspace_folder(self.output, key))
        except BadInputError:
            return False
        checksums = {clip.file: clip.sha256 for clip in index.clips} if index else {}
        return index == self.index(key, checksums)


def make_plan(config: Config, store: Store, datasets: Sequence[Dataset]) -> TensorPlan:
    """Ranks the clips of all the speech datasets, once for each set of versions and settings."""
    settings, max_gb = TensorSettings.from_config(config.cspace), config.cspace.max_gb
    speech = [dataset for dataset in datasets if dataset.is_speech and max_gb != 0]
    hours = sum(sum(dataset.card.hours.values()) for dataset in speech)
    budget = round(GB * (min(hours * SAMPLE_GB_PER_HOUR, 1) if max_gb is None else max_gb))
    versions = sorted((dataset.card.name, dataset.card.version) for dataset in speech)
    cache = Cache(store, config.output, "cspace-plans", ClipSelection)
    digest = digest_of(_RANKING_VERSION, config.cspace, versions, [d.roots for d in speech])
    choice = (
        cache.get(digest) if speech else ClipSelection(recordings=(), all_clips=0, all_windows=0)
    )
    if choice is None:
        choice = _choose(config, speech, settings, budget)
        cache.put(digest, choice)
    return TensorPlan(
        store=store, output=config.output, settings=settings, max_gb=max_gb, choice=choice
    )


def _choose(
    config: Config, datasets: Sequence[Dataset], settings: TensorSettings, budget: int
) -> ClipSelection:
    aim, speakers, names = config.cspace, Speakers(config.split), set[str]()
    voices = set(map(speakers.voice, aim.reciters))

    def recordings() -> Iterator[WindowedClip]:
        for dataset in datasets:
            for split, row in dataset.kept(SpeechRow):
                if voices and row.speaker:
                    names.add(row.speaker)
                is_wanted = not voices or speakers.voice(row.speaker or "") in voices
                if is_wanted and split in aim.splits:
                    yield WindowedClip.from_row(row, split, settings.windowing)

    choice = select_clips(recordings(), settings, budget, aim.seed, at_least_one=aim.max_gb is None)
    return replace(choice, warnings=tuple(speakers.unknown("cspace.reciters", aim.reciters, names)))


def _size(size: int) -> str:
    return f"{size / GB:,.2f} GB" if size >= GB / 10 else f"{size / 10**6:.0f} MB"
