"""Times `align_audio` against `tahqiq run` on one recording of a minute, each in a new process."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

import tahqiq
from benchmarks.harness import SHARED, processor_time, show

RECORDING = SHARED / "surahs/Alafasy/093.opus"
_CALL = (
    "import sys, tahqiq; settings = {'listen': {'large_aligner': sys.argv[2]}}; "
    "tahqiq.align_audio(sys.argv[1], settings=settings).words.to_pickle('words.pickle')"
)


def _timed(folder: Path, *arguments: object) -> tuple[float, float]:
    """Returns the seconds on the clock and on the processor."""
    before = time.perf_counter(), processor_time()
    environment = os.environ | {"TAHQIQ_CACHE": str(folder / "cache")}
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - before[0], processor_time() - before[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large-aligner", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    calls, runs = [], []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as name:
            (reciter := (folder := Path(name)) / "corpus/A").mkdir(parents=True)
            path = shutil.copyfile(RECORDING, reciter / RECORDING.name)
            source = {"name": "studio", "kind": "reciters", "path": "corpus"}
            config = {"sources": [source], "listen": {"large_aligner": options.large_aligner}}
            (folder / "tahqiq.yaml").write_text(yaml.safe_dump(config))
            calls.append(_timed(folder, "-c", _CALL, path, options.large_aligner))
            runs.append(_timed(folder, "-m", "tahqiq", "run"))
            own, run = pd.read_pickle(folder / "words.pickle"), tahqiq.open_dataset(folder / "out")
            starts = run.words.id.map(
                {row.id: row.origin["start"] for row in run.rows.itertuples()}
            )
            words = run.words.assign(start=run.words.start + starts, end=run.words.end + starts)
    columns = ["sura", "aya", "word", "text", "start", "end"]
    same = own[columns].round(3).merge(words[columns].round(3))
    show(
        f"Words with the same numbers, text and times, of {len(words)}",
        len(same),
        at_least=len(words),
    )
    for at, clock in enumerate(("the clock", "the processor")):
        call, run = (min(times[at] for times in own) for own in (calls, runs))
        show(f"align_audio, by {clock}", call, "s")
        show(f"  against {run:.1f} s for tahqiq run", call / run, "of it", at_most=0.333)


if __name__ == "__main__":
    main()
