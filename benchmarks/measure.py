"""Hashing, decoding and measuring, against Lhotse in a pool on the same cores.

Lhotse's forced read starts the `ffmpeg` program for each MP3, so that must be on the PATH. Its
quickest way to a decoded length, loading the audio through libsndfile, is timed as well, and
so is libsndfile alone, which all but the forced read spend most of their time in.
"""

import hashlib
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import soundfile
from lhotse import Recording

from benchmarks.harness import SHARED, best_of, show
from tahqiq.audio.workers import shared_pool
from tahqiq.core.clips import Clip
from tahqiq.core.items import Blob
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.stages.durations import BATCH_CLIPS, DURATIONS
from tests.builders import make_config, make_work

PATHS = sorted((SHARED / "reciters").rglob("*.mp3"))


def forced_read(path: Path) -> float:
    return Recording.from_file(path, force_read_audio=True).duration


def loaded(path: Path) -> float:
    recording = Recording.from_file(path)
    return recording.load_audio().shape[1] / recording.sampling_rate


def read(path: Path) -> float:
    wave, rate = soundfile.read(path, dtype="float32")
    return len(wave) / rate


def silence_mpg123() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def ours(*, with_fingerprint: bool) -> float:
    def batch(start: int) -> float:
        files = [path.read_bytes() for path in PATHS[start : start + BATCH_CLIPS]]
        for data in files:
            hashlib.sha256(data).digest()
        outcomes = shared_pool().measure_each(files, with_fingerprint=with_fingerprint)
        return sum(outcome.measured.sound.seconds for outcome in outcomes)

    return sum(map_threads(batch, range(0, len(PATHS), BATCH_CLIPS), 4 * core_count()))


def whole_stage(folder: str) -> Callable[[], object]:
    """With fingerprints, and saving each result in a cache that starts empty."""
    clips = [Clip(id=str(path), source="src", blob=Blob(str(path))) for path in PATHS]
    return lambda: DURATIONS.run(make_work(make_config(tempfile.mkdtemp(dir=folder))), clips)


def main() -> None:
    with (
        multiprocessing.Pool(core_count(), silence_mpg123) as pool,
        tempfile.TemporaryDirectory() as folder,
    ):
        seconds = ours(with_fingerprint=True)
        bare, marked, stage, loading, reading = best_of(
            5,
            lambda: ours(with_fingerprint=False),
            lambda: ours(with_fingerprint=True),
            whole_stage(folder),
            lambda: pool.map(loaded, PATHS, chunksize=8),
            lambda: pool.map(read, PATHS, chunksize=8),
        )
        show(f"measuring {len(PATHS)} MP3s on {core_count()} cores", seconds / bare, "x real time")
        show("  with fingerprints", seconds / marked, "x real time")
        show("  the whole stage, saving its results", seconds / stage, "x real time")
        show("against soundfile.read alone", reading / bare, "x")
        show("  with fingerprints", reading / marked, "x")
        show("against Lhotse's load_audio", loading / bare, "x")
        show("  with fingerprints", loading / marked, "x")
        if not shutil.which("ffmpeg"):
            print("Lhotse's forced read was NOT timed: it needs ffmpeg on the PATH.")
            return
        (forced,) = best_of(1, lambda: pool.map(forced_read, PATHS, chunksize=8))
        show("against Lhotse's forced read", forced / bare, "x", at_least=1.4)
        show("  with fingerprints", forced / marked, "x", at_least=1.0)


if __name__ == "__main__":
    main()
