"""Verifying a 1 GB tar against a bare hashlib pass, and iterating it against webdataset."""

import hashlib
import io
import json
import multiprocessing
import os
import random
import re
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import best_of, show
from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.loaders.sample_tars import SampleTars
from tahqiq.sources.sample_tars.source import SampleTarSource
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store

TAR_BYTES = 10**9
ROUNDS = 5


def write_tar(path: Path) -> int:
    """Samples of 2 to 30 s: audio at 128 kbit/s, AssemblyAI's JSON and tokens. Gives the count."""
    chance, count = random.Random(0), 0
    noise = chance.randbytes(2**20)
    with tarfile.open(path, "w") as tar:
        while tar.offset < TAR_BYTES:
            seconds = chance.randint(2, 30)
            words = [
                {"text": "word", "start": 400 * n, "end": 400 * n + 350, "confidence": 0.97}
                for n in range(seconds * 5 // 2)
            ]
            record = {"status": "completed", "text": "word " * len(words), "words": words}
            features = {
                "raw_audio.mp3": noise[: 16_000 * seconds],
                "tokenize_vibevoice.bin": noise[: 960 * seconds],
                "transcribe_assembly.json": json.dumps(record).encode(),
            }
            for feature, data in features.items():
                member = tarfile.TarInfo(f"channel{count % 50}-{count:011}-{feature}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
            count += 1
    return count


def bare_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def verify(path: Path) -> int:
    """All that the `verified` stage does, with nothing stored from an earlier round."""
    with tempfile.TemporaryDirectory() as folder:
        sources = [
            {
                "name": "talks",
                "kind": "sample_tars",
                "path": str(path.parent),
                "check_transcripts": False,
            }
        ]
        config, store = parse_config({"sources": sources}, folder), Store()
        partition = Partition(config.sources[0], path.name)
        context = StageContext(config=config, store=store, partition=partition, listener=None)
        source = SampleTarSource(partition.source, store)
        return sum(
            not clip.rejection for clip in source.verify(context, source.files(path.name)).rows
        )


def peak_megabytes_of_verifying(path: Path) -> float:
    verify(path)
    # Unlike `ru_maxrss`, this is not inherited from the parent.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def iterate(path: Path) -> int:
    return sum(len(sample["features"]) for sample in SampleTars(path.parent))


def iterate_webdataset(path: Path) -> int:
    """It groups by the name up to the first dot, so each of these members is a sample to it."""
    import webdataset

    return sum(1 for _ in webdataset.WebDataset(str(path), shardshuffle=False))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "batch_1.tar"
        count = write_tar(path)
        os.sync()  # or the system takes a core to write the tar out while it is timed
        if (verify(path), iterate(path), iterate_webdataset(path)) != (count, 3 * count, 3 * count):
            raise SystemExit("The readers do not agree on what the tar holds.")

        bare, ours = best_of(ROUNDS, lambda: bare_hash(path), lambda: verify(path))
        show("Verifying and indexing a 1 GB tar", path.stat().st_size / ours / 1e6, "MB/s")
        show("  its time against a bare hashlib pass", ours / bare, "times", at_most=1.3)
        path.with_name("batch_1.tar.sha256").write_text(f"{bare_hash(path)}  {path.name}\n")
        bare, ours = best_of(ROUNDS, lambda: bare_hash(path), lambda: verify(path))
        show(
            "  the same with a listed SHA-256, a second hashing", ours / bare, "times", at_most=1.3
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(peak_megabytes_of_verifying, path).result()
        show("  peak memory of the whole process", peak, "MB", at_most=300)

        peer, ours = best_of(ROUNDS, lambda: iterate_webdataset(path), lambda: iterate(path))
        show("Iterating its samples, indexing included", count / ours, "samples/s")
        show("  its speed against webdataset", peer / ours, "times", at_least=2)


if __name__ == "__main__":
    main()
