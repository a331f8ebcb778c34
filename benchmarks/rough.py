"""The whole default run on rough recordings, beside faster-whisper's word times of the same.

The peer runs whisper-small in int8, greedily and with one file on each core, and its loading is
not timed. Tahqiq is timed from the start of its process until it has published.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SHARED, show
from benchmarks.listen import open_peer
from benchmarks.release import CHECKOUT, importable, linked, run
from tahqiq.core.parallel import core_count, map_threads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=SHARED / "rough/Rahmoun")
    corpus, peer = parser.parse_args().corpus.resolve(), open_peer("openai/whisper-small")

    def transcribe(path: Path) -> float:
        options = {"language": "ar", "beam_size": 1, "temperature": 0, "word_timestamps": True}
        segments, about = peer.transcribe(str(path), **options)
        list(segments)  # They are transcribed only as they are read.
        return about.duration

    files = sorted(corpus.rglob("*.mp3"), key=lambda path: -path.stat().st_size)
    started = time.perf_counter()
    sound = sum(map_threads(transcribe, files, core_count()))
    theirs = time.perf_counter() - started
    with TemporaryDirectory(prefix="tahqiq-rough-") as name:
        folder = Path(name)
        packages = importable(CHECKOUT, folder / "new")
        run(packages, linked([SHARED / "surahs/Shuraim/112.m4a"], folder / "warm-up"), folder)
        ours = run(packages, corpus, folder)
    show(f"faster-whisper on {sound / 60:.1f} minutes", theirs, "s")
    show("tahqiq run", ours.seconds, "s")
    show("  its speed against faster-whisper", theirs / ours.seconds, "x", at_least=3)
    show("  peak memory of all its processes", ours.megabytes, "MB", at_most=4000)


if __name__ == "__main__":
    main()
