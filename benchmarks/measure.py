"""The `durations` stage against Lhotse's `load_audio` in a pool on the same cores.

Both decode through libsndfile, which is timed alone as well. Speeds are by the processor time of
all processes, which other work on the machine disturbs less than it does wall time.
"""

import multiprocessing
import tempfile
from collections.abc import Sequence
from pathlib import Path

import soundfile
from lhotse import Recording

from benchmarks.harness import SHARED, best_of, processor_time, show, silence_mpg123
from tahqiq.core.clips import Clip
from tahqiq.core.items import Blob
from tahqiq.core.parallel import core_count
from tahqiq.stages.durations import DURATIONS
from tests.builders import make_config, make_context

PATHS = sorted((SHARED / "reciters").rglob("*.mp3"))


def loaded(path: Path) -> float:
    recording = Recording.from_file(path)
    return recording.load_audio().shape[1] / recording.sampling_rate


def read(path: Path) -> float:
    wave, rate = soundfile.read(path, dtype="float32")
    return len(wave) / rate


def whole_stage(folder: str) -> Sequence[Clip]:
    """Hashes, checks and measures each file, and saves the result in a cache that starts empty."""
    clips = [Clip(id=str(path), source="src", blob=Blob(str(path))) for path in PATHS]
    return DURATIONS.run(make_context(make_config(tempfile.mkdtemp(dir=folder))), clips).rows


def main() -> None:
    with (
        multiprocessing.Pool(core_count(), silence_mpg123) as pool,
        tempfile.TemporaryDirectory() as folder,
    ):
        seconds = sum(clip.seconds for clip in whole_stage(folder))
        stage, reading, loading = best_of(
            5,
            lambda: whole_stage(folder),
            lambda: pool.map(read, PATHS, chunksize=8),
            lambda: pool.map(loaded, PATHS, chunksize=8),
            clock=processor_time,
        )
    show(f"the stage on {len(PATHS)} MP3s, for each core", seconds / stage, "x real time")
    show("against Lhotse's load_audio", loading / stage, "x", at_least=1)
    show("soundfile.read alone, against the same", loading / reading, "x")


if __name__ == "__main__":
    main()
