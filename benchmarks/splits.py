"""Splitting, writing and leak checks on synthetic rows, from Parquet tables to a published dataset.

Each size runs in a process of its own, so that its peak memory is its own.
"""

import hashlib
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from benchmarks.fingerprints import synthetic_fingerprints
from benchmarks.harness import best_of, show
from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Clip, Label, Numbering, Riwaya
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Blob
from tahqiq.core.sound import AudioInfo
from tahqiq.datasets.draft import BuildInput
from tahqiq.datasets.publish import publish
from tahqiq.datasets.speech import RECITATION
from tahqiq.quran.spelling import LETTERS
from tahqiq.store import Store
from tahqiq.store.tables import from_table, read_table, to_table, write_table

ROWS = 600_000
RECITER_ROWS = 6_000
COPIES = 60
"""Of each reciter's clips, how many are noisy copies of another."""
SMALL_RUNS = 3
"""Before the large run, and again after it. A machine's speed drifts more than one would show."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_gb: float


def template() -> pa.Table:
    """One reciter, with texts as long as the Quran's ayat are on average."""
    random = np.random.default_rng(0)
    clips = []
    for row in range(RECITER_ROWS):
        text = " ".join("".join(word) for word in random.choice(list(LETTERS), (13, 4)))
        place = {"sura": 1 + row % 114, "aya": 1 + row // 114}
        diacritized = "\N{ARABIC FATHA}".join(text)
        samples = int(random.uniform(2, 30) * 44_100)
        clips.append(
            Clip(
                id="",
                source="studio",
                blob=Blob(""),
                claim=Claim(riwaya=Riwaya.HAFS, **place),
                sound=AudioInfo(samples=samples, sample_rate=44_100, channels=2, level_db=-20),
                evidence=Evidence(model="synthetic"),
                label=Label(
                    text=text, text_diacritized=diacritized, numbering=Numbering.HAFS, **place
                ),
            )
        )
    return to_table(Clip, clips)


def replaced(column: pa.ChunkedArray, name: str, values: list) -> pa.StructArray:
    fields = dict(zip(column.type.names, column.combine_chunks().flatten(), strict=True))
    return pa.StructArray.from_arrays(list((fields | {name: values}).values()), list(fields))


def write_reciters(folder: str, count: int) -> list[str]:
    table, names = template(), [f"Reciter_{number}_64kbps" for number in range(count)]
    for number, name in enumerate(names):
        ids = [f"studio/{name}/{row:06d}" for row in range(RECITER_ROWS)]
        marks = synthetic_fingerprints(RECITER_ROWS, COPIES / RECITER_ROWS, seed=number)
        columns = dict(zip(table.column_names, table.columns, strict=True)) | {
            "id": ids,
            "sha256": [hashlib.sha256(id_.encode()).hexdigest() for id_ in ids],
            "speaker": [name] * RECITER_ROWS,
            "blob": replaced(table["blob"], "path", [f"/data/everyayah/{id_}.mp3" for id_ in ids]),
            "sound": replaced(table["sound"], "fingerprint", marks),
        }
        write_table(Store(), f"{folder}/{name}.parquet", pa.table(columns))
    return names


def run(folder: str, names: list[str]) -> Timing:
    split = {"test_reciters": names[:1], "max_hours_per_reciter": 25, "exclude": ["held.txt"]}
    sources = [{"name": "studio", "kind": "reciters", "path": "."}]
    config, store = parse_config({"sources": sources, "split": split}, folder), Store()
    held = hashlib.sha256(f"studio/{names[1]}/000050".encode()).hexdigest()
    store.write(f"{folder}/held.txt", held.encode())
    gathered = BuildInput(
        name=config.name,
        config=config,
        store=store,
        partitions=[Partition(config.sources[0], name) for name in names],
        read=lambda part: from_table(Clip, read_table(store, f"{folder}/{part.name}.parquet")),
    )
    start, cpu_start = time.perf_counter(), time.process_time()
    publication = publish(RECITATION, gathered, found=len(names) * RECITER_ROWS)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    rejections = publication.dataset.card.rejections
    planted = {"benchmark": 1, "duplicate": COPIES * len(names)}
    if not (publication.is_published and rejections.items() >= planted.items()):
        raise SystemExit(f"Planted {planted}, but found {rejections}: {publication.verdicts}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Timing(seconds, cpu_seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def compare_table_readers() -> None:
    table, adapter = template(), TypeAdapter(list[Clip])
    with cycle_collector_paused():
        peer, ours = best_of(
            5, lambda: adapter.validate_python(table.to_pylist()), lambda: from_table(Clip, table)
        )
    show("Reading a stage table: speed against pydantic", peer / ours, "times", at_least=2)


def main(rows: int = ROWS) -> None:
    compare_table_readers()
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        names = write_reciters(folder, rows // RECITER_ROWS)
        small = [names[: len(names) // 10]] * SMALL_RUNS
        timings = list(pool.map(partial(run, folder), [*small, names, *small]))
    whole = timings.pop(SMALL_RUNS)
    tenth, tenth_cpu = fmean(t.seconds for t in timings), fmean(t.cpu_seconds for t in timings)
    show(f"Splitting and leak checks, {rows:,} rows", whole.seconds, "s", at_most=60)
    show("  of which on the CPU", whole.cpu_seconds, "s")
    show("  peak memory", whole.peak_gb, "GB", at_most=4)
    show(f"  against {rows // 10:,} rows", whole.seconds / tenth, "times", at_most=12)
    show("  the same, on the CPU", whole.cpu_seconds / tenth_cpu, "times")


if __name__ == "__main__":
    main()
