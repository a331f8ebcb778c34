"""The whole command: its cost for each partition, a run with nothing to do, memory, and growth.

The peer is the same work called as a library with no Dagster, or the same run on less data.
"""

import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import yaml

from benchmarks.harness import SHARED, finished, show
from tahqiq.audio.decode import decode
from tahqiq.config import load_config
from tahqiq.core.clips import Numbering
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.quran.text import ayah_count

PARTITIONS = 200
RATE = 16_000
NO_MODEL = {"listen": {"studio": "none"}, "cspace": {"max_gb": 0}}


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def run(folder: Path, *arguments: object) -> Cost:
    started = time.perf_counter()
    command = [sys.executable, "-m", "tahqiq", "run", *map(str, arguments)]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, megabytes = finished(process)
    if process.returncode:
        raise SystemExit((folder / "log").read_text())
    return Cost(time.perf_counter() - started, megabytes)


def configure(folder: Path, **settings: object) -> Path:
    path = folder / "tahqiq.yaml"
    sources = [{"name": "studio", "kind": "reciters", "path": "audio"}]
    path.write_text(yaml.safe_dump({"sources": sources, **settings}))
    return path


def write(path: Path, wave: np.ndarray, speed: float) -> None:
    """Another speed makes another recording, which neither the cache nor a fingerprint knows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path.with_suffix(".wav"), wave, round(RATE * speed))


def recordings() -> dict[Path, np.ndarray]:
    root = SHARED / "reciters"
    files = sorted(root.rglob("*.mp3"))
    return {file.relative_to(root): decode(file.read_bytes(), RATE).wave for file in files}


def many_partitions(folder: Path, waves: dict[Path, np.ndarray]) -> None:
    for number, (name, wave) in enumerate(islice(waves.items(), 3 * PARTITIONS)):
        write(folder / "audio" / f"reciter_{number // 3}" / name.name, wave, 1)
    config = load_config(configure(folder, **NO_MODEL))
    started = time.perf_counter()
    project = Project(config.model_copy(update={"output": str(folder / "bare")}))
    for partition in project.partitions():
        for stage in project.stages(partition):
            project.run_stage(partition, stage.name)
    DatasetState.of(project, project.survey())[0].publish()
    context = time.perf_counter() - started
    beyond = (run(folder).seconds - context) / PARTITIONS
    show(f"{PARTITIONS} partitions: cost of each beyond the work itself", beyond, "s", at_most=1.2)
    show(
        f"{PARTITIONS} partitions: a run with nothing changed", run(folder).seconds, "s", at_most=10
    )


def shared_corpus(folder: Path, waves: dict[Path, np.ndarray]) -> None:
    first = run(folder, SHARED / "reciters")
    audio = sum(map(len, waves.values())) / RATE
    show("shared reciters, all defaults: first run", first.seconds, "s")
    show("  that is, times real time", audio / first.seconds, "x")
    show("  a run with nothing changed", run(folder, SHARED / "reciters").seconds, "s", at_most=5)


def whole_reciter(folder: Path, waves: dict[Path, np.ndarray]) -> None:
    """Every file is two clips under a wrong label, which is the most work that one can be."""
    ayat = [(s, a + 1) for s in range(1, 115) for a in range(ayah_count(s, Numbering.HAFS))]
    clips, chance = list(waves.values()), np.random.default_rng(0)
    for sura, aya in ayat:
        joined = np.concatenate([clips[at] for at in chance.integers(len(clips), size=2)])
        write(folder / f"audio/Whole/{sura:03}{aya:03}", joined, chance.uniform(0.8, 1.25))
    configure(folder)
    show(
        f"a reciter of {len(ayat):,} files: peak memory", run(folder).megabytes, "MB", at_most=2000
    )


def growth(folder: Path, waves: dict[Path, np.ndarray]) -> None:
    configure(folder)
    costs = []
    for copies in (1, 10):
        for copy in range(copies):
            for name, wave in waves.items():
                reciter = f"{name.parent}_{copy}"
                write(folder / "audio" / reciter / name.name, wave, 1.03 ** (copy - copies // 2))
        costs.append(run(folder, "--output", f"out{copies}"))
    one, ten = costs
    show("ten times the shared reciters: time", ten.seconds / one.seconds, "x", at_most=11)
    show("ten times the shared reciters: memory", ten.megabytes / one.megabytes, "x", at_most=1.5)


def main() -> None:
    parts = {f.__name__: f for f in (shared_corpus, many_partitions, whole_reciter, growth)}
    waves = recordings()
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder), waves)


if __name__ == "__main__":
    main()
