"""`CSpaceDataset` serves windows of C-Space to torch."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict, cast

import numpy as np
import torch

from tahqiq.core.windowing import Windowing
from tahqiq.cspace import CSpace
from tahqiq.datasets.selection import Rows, is_rows
from tahqiq.export.tensors.recordings import Wave, normalized
from tahqiq.export.tensors.stored import TensorSettings
from tahqiq.loaders.cspace_clips import AudioRows, ManifestClips, RowClips
from tahqiq.store import Store


class CSpaceWindow(TypedDict):
    values: torch.Tensor
    """They are complex64 [time, nodes], or with `encode=False` the float32 [time] samples."""
    length: int
    """So many of the time steps are sound. Any others are padding."""
    id: str
    """This is the id of the window's clip."""
    offset: int
    """The window starts there in its clip, in samples at the dataset's rate."""


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Coverage tells how much of the audio lies in some window."""

    clips: int
    short_clips: int
    """These are under `min_duration`, and give no window."""
    seconds: float
    seconds_left_out: float


class CSpaceDataset(torch.utils.data.Dataset[CSpaceWindow]):
    """Serves windows of the clips of one split, or of any rows with `audio`.

    `source` is whatever `ClipDataset` takes, or else rows that hold their audio.
    An item depends only on `seed`, the epoch and its index, whichever worker makes it.
    """

    def __init__(
        self,
        source: "Rows | AudioRows",
        encoder: CSpace | None = None,
        *,
        split: str | None = None,
        sample_rate: int | None = None,
        segment_seconds: float = 1.0,
        overlap: float = 0.5,
        min_duration: float = 1.0,
        max_duration: float | None = 5.0,
        augment: bool = True,
        seed: int = 0,
        bidirectional: bool = False,
        encode: bool = True,
        use_stored: bool = True,
        cache_mb: float = 512,
        store: Store | None = None,
    ) -> None:
        self.encoder = encoder or (
            CSpace() if sample_rate is None else CSpace(sample_rate=sample_rate)
        )
        if sample_rate not in (None, self.encoder.sample_rate):
            raise ValueError(
                f"sample_rate is {sample_rate}, but the encoder's is {self.encoder.sample_rate}"
            )
        self._windowing = windowing = Windowing(
            sample_rate=self.encoder.sample_rate,
            segment_seconds=segment_seconds,
            overlap=overlap,
            min_duration=min_duration,
            max_duration=max_duration,
        )
        self._augment, self._bidirectional, self._encode = augment, bidirectional, encode
        self._seed = seed % 2**64
        # Shared, so that `set_epoch` also reaches a DataLoader's persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._waves: OrderedDict[int, Wave] = OrderedDict()
        self._room = round(cache_mb * 10**6)

        self._clips: ManifestClips | RowClips
        if is_rows(source):
            self._clips = ManifestClips(source, split, windowing, store)
            if use_stored and encode and not augment:
                self._clips.find_stored(
                    TensorSettings(
                        transform=self.encoder, windowing=windowing, bidirectional=bidirectional
                    )
                )
        elif split is None:
            self._clips = RowClips(cast(AudioRows, source), windowing)
        else:
            raise ValueError("split is for manifests. Give only the rows of the split you want.")

        samples = self._clips.samples
        counts = [len(windowing.offsets(length)) for length in samples]
        self._firsts = np.cumsum([0, *counts])
        left_out = sum(length - windowing.covered(length) for length in samples)
        self.coverage = Coverage(
            clips=len(counts),
            short_clips=counts.count(0),
            seconds=sum(samples) / windowing.sample_rate,
            seconds_left_out=left_out / windowing.sample_rate,
        )

    def set_epoch(self, epoch: int) -> None:
        """Chooses new augmentations. Call it before each epoch."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __repr__(self) -> str:
        coverage = self.coverage
        return (
            f"CSpaceDataset({len(self):,} windows of {coverage.clips:,} clips; "
            f"{coverage.short_clips:,} are too short, and {coverage.seconds_left_out:,.0f} s "
            f"of {coverage.seconds:,.0f} s are in no window)"
        )

    def __getitem__(self, index: int) -> CSpaceWindow:
        index, windowing = range(len(self))[index], self._windowing
        clip = int(self._firsts.searchsorted(index, side="right")) - 1
        window = index - int(self._firsts[clip])
        offset = window * windowing.hop
        if (stored := self._clips.stored_window(clip, window)) is not None:
            values = torch.from_numpy(stored)
            length = min(windowing.length, windowing.covered(self._clips.samples[clip]) - offset)
        else:
            sound = self._wave(clip)[offset : offset + windowing.length]
            padding = windowing.length - len(sound)
            if self._augment:
                random = np.random.default_rng([self._seed, int(self._epoch), index])
                sound = _augmented(sound, random)
            wave, length = normalized(sound, len(sound) + padding), len(sound)
            values = torch.from_numpy(wave)
            if self._encode:
                values = self.encoder.encode(values, bidirectional=self._bidirectional)
        return CSpaceWindow(values=values, length=length, id=self._clips.name(clip), offset=offset)

    def _wave(self, clip: int) -> Wave:
        """Returns a clip's sound, and keeps the last used, as decoding costs more than encoding."""
        wave = self._waves.pop(clip, None)
        if wave is None:
            wave = self._clips.wave(clip)
            self._room -= wave.nbytes
        self._waves[clip] = wave
        while self._room < 0 and len(self._waves) > 1:
            self._room += self._waves.popitem(last=False)[1].nbytes
        return wave


def _augmented(sound: Wave, random: np.random.Generator) -> Wave:
    has_gain, has_stretch, has_noise = random.random(3) < 0.5
    if has_gain:
        sound = sound * np.float32(random.uniform(0.8, 1.0))
    if has_stretch:
        length = max(1, round(len(sound) * random.uniform(0.95, 1.05)))
        times = np.linspace(0, len(sound) - 1, length)
        sound = np.interp(times, np.arange(len(sound)), sound).astype(np.float32)
    if has_noise and sound.any():  # dividing by the peak would bring noise alone to full scale
        sound = sound + np.float32(0.01) * random.standard_normal(len(sound), np.float32)
    return sound


def collate_variable_length(
    windows: Sequence[CSpaceWindow | torch.Tensor],
) -> tuple[torch.Tensor, torch.Tensor]:
    """Gives a zero-padded [batch, longest, nodes], and a [batch, longest, 1] mask of the sound."""
    if not windows:
        raise ValueError("A batch needs at least one window.")
    tensors = [w if isinstance(w, torch.Tensor) else w["values"] for w in windows]
    lengths = [len(w) if isinstance(w, torch.Tensor) else w["length"] for w in windows]
    longest = max(map(len, tensors))
    batch = tensors[0].new_empty(len(tensors), longest, *tensors[0].shape[1:])
    for row, (values, length) in enumerate(zip(tensors, lengths, strict=True)):
        batch[row, :length] = values[:length]
        batch[row, length:] = 0
    mask = torch.arange(longest) < torch.tensor(lengths)[:, None]
    return batch, mask[..., None].to(batch.device)
