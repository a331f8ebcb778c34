"""Importing and validating a Kaldi folder of short clips, beside Lhotse doing so with decoding.

The clips are the shared ones over and over. Each copy has other bytes, so no cache knows it.
Both sides use every core, and neither is charged for importing its modules.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile
from lhotse import Recording, load_kaldi_data_dir, validate, validate_recordings_and_supervisions

from benchmarks.harness import SHARED, processor_time, show, silence_mpg123
from tahqiq.core.clips import Clip
from tahqiq.core.parallel import core_count
from tahqiq.pipeline.chains import FILES, VERIFIED
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.project import Project
from tahqiq.stages.durations import DURATIONS
from tahqiq.store import Store
from tests.builders import make_config

CLIPS = 10_000
SAMPLES = {"mp3": "speech/common_voice/clips/*.mp3", "wav": "speech/kaldi/WAVE/*/*.WAV"}


def write_corpus(corpus: Path, extension: str, count: int) -> int:
    """Returns the clips' sample rate."""
    files = sorted(SHARED.glob(SAMPLES[extension]))
    tables: dict[str, list[str]] = {"wav.scp": [], "text": [], "utt2spk": []}
    for number, data in zip(range(count), cycle(file.read_bytes() for file in files)):
        speaker = f"s{number // 100:04}"
        key, mark = f"{speaker}-{number:06}", number.to_bytes(4)
        path = corpus / f"wav/{speaker}/{key}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        # An MP3 gets an ID3v1 tag, and a WAV two other samples at its end.
        marked = data + b"TAG" + mark.ljust(125, b"\0") if extension == "mp3" else data[:-4] + mark
        path.write_bytes(marked)
        for name, value in zip(tables, (path, "THESE ARE ITS WORDS", speaker), strict=True):
            tables[name].append(f"{key} {value}\n")
    for name, lines in tables.items():
        (corpus / name).write_text("".join(lines))
    return soundfile.info(files[0]).samplerate


def by_tahqiq(folder: Path) -> Sequence[float]:
    """Recognizes the layout, hashes, decodes and measures each clip, and saves the tables."""
    (source,) = detect_sources(Store(), str(folder / "corpus"))
    project = Project(make_config(folder, source["kind"], "corpus", {"check_transcripts": False}))
    (partition,) = project.partitions()
    receipts = [project.run_stage(partition, name) for name in (FILES, VERIFIED, DURATIONS.name)]
    clips = project.tables(partition).rows(Clip, receipts)
    return [clip.seconds for clip in clips if not clip.rejection]


def decoded(recording: Recording) -> float:
    validate(recording, read_data=True)
    return recording.duration


def by_lhotse(folder: Path, rate: int) -> Sequence[float]:
    recordings, supervisions, _ = load_kaldi_data_dir(
        folder / "corpus", rate, num_jobs=core_count()
    )
    validate_recordings_and_supervisions(recordings, supervisions)
    with multiprocessing.Pool(core_count(), silence_mpg123) as pool:
        seconds = pool.map(decoded, list(recordings), chunksize=64)
    recordings.to_file(folder / "recordings.jsonl.gz")
    supervisions.to_file(folder / "supervisions.jsonl.gz")
    return seconds


def timed(name: str, work: Callable[[], Sequence[float]]) -> float:
    cpu, wall = processor_time(), time.perf_counter()
    seconds = work()
    cpu, wall = processor_time() - cpu, time.perf_counter() - wall
    show(f"{name}: {len(seconds):,} clips, {sum(seconds) / 3600:.1f} hours", cpu, "CPU s")
    show("  by the wall clock", wall, "s")
    return cpu


def compare(folder: Path, extension: str, count: int) -> None:
    rate = write_corpus(folder / "corpus", extension, count)
    peer = timed(f"{extension}, Lhotse", lambda: by_lhotse(folder, rate))
    own = timed(f"{extension}, Tahqiq", lambda: by_tahqiq(folder))
    show(f"{extension}: against Lhotse, by CPU time", peer / own, "x", at_least=1)


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else CLIPS
    for extension in sys.argv[2:] or SAMPLES:
        with TemporaryDirectory() as folder:
            compare(Path(folder), extension, count)


if __name__ == "__main__":
    main()
