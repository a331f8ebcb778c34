"""The sounds that were last played lie decoded in a folder, so that a browser can seek in them."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import soundfile

from tahqiq.core.items import Blob
from tahqiq.datasets.contents import Listed
from tahqiq.review.report.sounds import SAMPLE_RATE, read_wave
from tahqiq.review.report.waveform import Waveform
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader

_MOST_SECONDS = 4 * 3600
"""They take 460 MB."""


@dataclass(frozen=True, slots=True)
class WholeRecording:
    id: str
    blob: Blob
    sha256: str | None


class Playback:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._held: OrderedDict[Path, Waveform] = OrderedDict()
        self._lock = threading.Lock()

    def sound_of(self, row: Listed) -> tuple[Path, Waveform]:
        """Returns a WAV file and its waveform, or raises `BadInputError` if there is no sound."""
        path = self._folder / f"{row.sha256}.wav"
        with self._lock:
            if path in self._held:
                self._held.move_to_end(path)
                return path, self._held[path]
        with BlobReader(self._store) as reader:
            wave = read_wave(reader, row)
        with self._store.create(str(path)) as stream:
            soundfile.write(stream, wave, SAMPLE_RATE, format="WAV")
        waveform = Waveform.of(wave, SAMPLE_RATE)
        with self._lock:
            while self._held and sum(w.seconds for w in self._held.values()) > _MOST_SECONDS:
                self._held.popitem(last=False)[0].unlink(missing_ok=True)
            self._held[path] = waveform
        return path, waveform
