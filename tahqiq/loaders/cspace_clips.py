"""`CSpaceDataset` cuts windows from the clips of a manifest, or from rows with audio."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tahqiq.audio.decode import Audio, decode, resampled
from tahqiq.audio.mono import mix_down
from tahqiq.core.errors import BadInputError, ConfigError, ItemError
from tahqiq.core.parallel import map_threads
from tahqiq.core.windowing import Windowing
from tahqiq.datasets.selection import Rows
from tahqiq.export.tensors.recordings import Wave, decode_opening
from tahqiq.export.tensors.stored import TensorSettings, cspace_folder, read_index, read_window
from tahqiq.loaders.speech_split import SpeechSplit
from tahqiq.store import Store, join
from tahqiq.store.backend import REQUESTS_AT_ONCE


class AudioRows(Protocol):
    """A list of dicts will do, and so will a Hugging Face dataset."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Mapping[str, Any]: ...


class ManifestClips:
    def __init__(
        self,
        path: Rows,
        split: str | None,
        windowing: Windowing,
        store: Store | None,
    ) -> None:
        self._rows, self._windowing = SpeechSplit(path, split, store), windowing
        self._store = self._rows.dataset.store if self._rows.dataset else Store()
        self._partitions: set[str] = set()
        self._stored: dict[str, tuple[str, TensorSettings]] = {}
        self.samples: list[int] = []
        for row in self._rows:
            self.samples.append(windowing.resampled(row.samples, row.sample_rate))
            self._partitions.add(row.partition)

    def find_stored(self, wanted: TensorSettings) -> None:
        """Finds tensors by the sound's hash, so that a window's split is always its row's."""
        if (dataset := self._rows.dataset) is None:
            return
        folders = [cspace_folder(dataset.output, key) for key in sorted(self._partitions)]
        indexes = map_threads(lambda f: read_index(self._store, f), folders, REQUESTS_AT_ONCE)
        for folder, index in zip(folders, indexes, strict=True):
            if index is None:
                continue
            if differences := [
                f"{name} {value} (here {wanted.options[name]})"
                for name, value in index.settings.options.items()
                if value != wanted.options[name]
            ]:
                raise ConfigError(
                    f"The tensors in {folder} were made with {', '.join(differences)}. Use the "
                    "same settings here and under `cspace:` in the config, or pass "
                    "use_stored=False to encode on the fly."
                )
            for clip in index.clips:
                self._stored[clip.audio_sha256] = join(folder, clip.file), index.settings

    def stored_window(self, clip: int, window: int) -> NDArray[np.complex64] | None:
        if not self._stored or not (found := self._stored.get(self._rows[clip].sha256)):
            return None
        windows = len(self._windowing.offsets(self.samples[clip]))
        try:
            return read_window(self._store, *found, window, windows)
        except FileNotFoundError:  # a later run gave its place in the budget to another clip
            return None

    def name(self, clip: int) -> str:
        return self._rows[clip].id

    def wave(self, clip: int) -> Wave:
        data = self._rows.audio(self._rows[clip])
        return decode_opening(data, self.samples[clip], self._windowing)


class RowClips:
    """Reads rows whose `audio` has `array` and `sampling_rate`, or else `bytes` or `path`."""

    def __init__(self, rows: AudioRows, windowing: Windowing) -> None:
        self._rows, self._windowing = rows, windowing
        # Without its audio column, a Hugging Face dataset decodes nothing.
        has_columns = {"audio"} < set(getattr(rows, "column_names", ()))
        light: AudioRows = rows.remove_columns("audio") if has_columns else rows  # type: ignore[attr-defined]
        self._names, self.samples = [], []
        for clip in range(len(rows)):
            row = light[clip]
            self._names.append(str(row.get("id", clip)))
            if row.get("duration") is not None:
                self.samples.append(round(row["duration"] * windowing.sample_rate))
            else:
                self.samples.append(self._length(self._audio(clip)))

    def stored_window(self, clip: int, window: int) -> None:
        return None

    def name(self, clip: int) -> str:
        return self._names[clip]

    def wave(self, clip: int) -> Wave:
        audio, windowing = self._audio(clip), self._windowing
        promised, held = self.samples[clip], self._length(audio)
        if held <= windowing.offsets(promised)[-1]:
            raise BadInputError(
                f"Row {self.name(clip)} has a duration of {promised / windowing.sample_rate:g} s, "
                f"but holds {held / windowing.sample_rate:g} s. Mend or drop that column."
            )
        covered, rate = windowing.covered(promised), windowing.sample_rate
        # With a second to spare, the resampler never hears the cut.
        head = audio.wave[: (covered // rate + 2) * audio.sample_rate]
        blocks = resampled(iter([head]), audio.sample_rate, rate)
        return np.concatenate(list(blocks))[:covered].copy()

    def _length(self, audio: Audio) -> int:
        return self._windowing.resampled(len(audio.wave), audio.sample_rate)

    def _audio(self, clip: int) -> Audio:
        audio = self._rows[clip].get("audio")
        try:
            if isinstance(audio, Mapping) and audio.get("array") is None:
                return decode(audio.get("bytes") or Path(audio["path"]).read_bytes())
            frames, rate = np.asarray(audio["array"]), int(audio["sampling_rate"])  # type: ignore[index]
        except ItemError as error:
            raise BadInputError(f"Row {self.name(clip)}: {error}") from error
        except (KeyError, TypeError) as error:
            raise BadInputError(
                f"Row {self.name(clip)} needs `audio` with `array` and `sampling_rate`, "
                "or with `bytes` or `path`."
            ) from error
        if not frames.size or frames.ndim not in (1, 2) or rate < 1:
            raise BadInputError(
                f"Row {self.name(clip)} is empty or no sound: an array of shape "
                f"{list(frames.shape)} at {rate} Hz. Leave it out."
            )
        if not np.isfinite(frames).all():
            raise BadInputError(f"Row {self.name(clip)} has NaN or infinite samples. Leave it out.")
        # int16 is PCM, and the noise of augmenting is relative to full scale.
        scale = 2**-15 if frames.dtype == np.int16 else 1
        frames = np.atleast_2d(frames.astype(np.float32) * np.float32(scale))
        # Libraries disagree on which axis holds the channels, but it is always the shorter.
        return Audio(mix_down(frames.T if len(frames) < frames.shape[1] else frames), rate)
