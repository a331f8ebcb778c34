"""The cost of a whole reciter's stage tables, apart from the work of the stages themselves.

Made-up stages add what the real ones do to 6,236 clips: a fingerprint, the span of each word, a
label with word times, a few pieces and a few decisions. The peer stores every stage's rows whole.
"""

import hashlib
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.fingerprints import synthetic_fingerprints
from benchmarks.harness import show
from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Clip, Label, Riwaya, TimedWord
from tahqiq.core.evidence import Evidence, Span
from tahqiq.core.items import Blob, Reason
from tahqiq.core.results import Result
from tahqiq.core.sound import AudioInfo
from tahqiq.pipeline.project import Project
from tahqiq.quran.spelling import LETTERS
from tahqiq.stages.stage import Stage
from tahqiq.store import Store
from tahqiq.store.tables import from_table, read_table, to_table, write_table

CLIPS = 6_236
WORDS = 13
chance = random.Random(0)


def verified(folder: str) -> list[Clip]:
    return [
        Clip(
            id=f"studio/A/{row:06}",
            source="studio",
            blob=Blob(f"{folder}/audio/A/{row:06}.mp3", size=chance.randrange(10**6)),
            sha256=hashlib.sha256(b"%d" % row).hexdigest(),
            speaker="A",
            claim=Claim(riwaya=Riwaya.HAFS, sura=1 + row % 114, aya=1 + row // 114),
        )
        for row in range(CLIPS)
    ]


def measured(clip: Clip, fingerprint: bytes) -> Clip:
    samples, level = chance.randrange(10**6), -chance.uniform(10, 30)
    return replace(
        clip,
        sound=AudioInfo(
            samples=samples, sample_rate=44_100, channels=2, level_db=level, fingerprint=fingerprint
        ),
    )


def aligned(clip: Clip) -> Clip:
    edges = sorted(chance.randrange(1500) / 50 for _ in range(2 * WORDS))
    spans = tuple(
        Span(position=word, start=start, end=end, score=round(chance.random(), 3))
        for word, (start, end) in enumerate(zip(edges[::2], edges[1::2], strict=True))
    )
    return replace(clip, evidence=Evidence(aligner="made-up", spans=spans))


def labelled(clip: Clip) -> list[Clip]:
    texts = ["".join(chance.choices(LETTERS, k=4)) for _ in range(WORDS)]
    words = tuple(
        TimedWord(text=text, aya=1, word=s.position, start=s.start, end=s.end, score=s.score)
        for text, s in zip(texts, clip.evidence.spans, strict=True)
    )
    text = " ".join(texts)
    label = Label(text=text, text_diacritized="\N{ARABIC FATHA}".join(text), words=words)
    if chance.random() > 0.05:
        return [replace(clip, label=label)]
    halves = [clip.stretch(start, start + 15.0) for start in (0.0, 15.0)]
    return [replace(clip, id=f"{clip.id}/{o.start}", label=label, origin=o) for o in halves]


def made_up_stages(folder: str) -> dict:
    marks = synthetic_fingerprints(CLIPS)
    return {
        "verified": lambda _: verified(folder),
        "durations": lambda clips: list(map(measured, clips, marks)),
        "formulas": lambda clips: [aligned(c) if c.claim.aya == 1 else c for c in clips],
        "alignments": lambda clips: list(map(aligned, clips)),
        "transcripts": list,
        "labels": lambda clips: [piece for clip in clips for piece in labelled(clip)],
        "cuts": lambda clips: [
            replace(c, blob=Blob(f"{folder}/out/cuts/{c.id}.flac")) if c.origin else c
            for c in clips
        ],
        "reviewed": lambda clips: [
            c.rejected(Reason.REVIEW, "No.") if chance.random() < 0.002 else c for c in clips
        ],
    }


class Stopwatch:
    """It counts the processor time that is spent outside the made-up stages."""

    def __init__(self) -> None:
        self._started = time.process_time()

    def paused_for(self, work, clips: list[Clip]) -> list[Clip]:
        before = time.process_time()
        made = work(clips)
        self._started += time.process_time() - before
        return made

    @property
    def seconds(self) -> float:
        return time.process_time() - self._started


def ours(folder: str) -> tuple[float, float]:
    """Returns the seconds that the run spends on tables, and that another process needs to read."""
    sources = [{"name": "studio", "kind": "reciters", "path": "audio"}]
    config = parse_config({"sources": sources}, folder)
    partition, work = Partition(config.sources[0], "A"), made_up_stages(folder)

    def stage(name: str) -> Stage:
        def run(context, clips):
            return Result(watch.paused_for(work[name], clips))

        return Stage(name=name, description="", record=Clip, run=run)

    def opened() -> Project:
        project = Project(config)
        project.stages = lambda partition: list(map(stage, work))
        return project

    project, watch = opened(), Stopwatch()
    for name in work:
        project.run_stage(partition, name)
    project.rows(project.state(partition))
    seconds, project, watch = watch.seconds, opened(), Stopwatch()
    project.rows(project.state(partition))
    return seconds, watch.seconds


def whole_tables(folder: str) -> float:
    stages, clips = made_up_stages(folder), []
    watch = Stopwatch()
    for name, work in stages.items():
        location = f"{folder}/whole/{name}.parquet"
        write_table(Store(), location, to_table(Clip, watch.paused_for(work, clips)))
        clips = from_table(Clip, read_table(Store(), location))
    return watch.seconds


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*.parquet")) / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        to_table(Clip, verified(folder)[:1])  # pyarrow imports pandas on its first conversion.
        (in_a_run, afresh), whole = ours(folder), whole_tables(folder)
        stored = megabytes(Path(folder, "out"))
        show(f"{CLIPS:,} clips: stage tables", stored, "MB")
        show("  against whole tables", stored / megabytes(Path(folder, "whole")), "x", at_most=0.25)
        show("  writing and reading them in a run", in_a_run, "CPU s")
        show("  against whole tables", in_a_run / whole, "x", at_most=0.5)
        show("  reading the last stage's rows in a new process", afresh, "CPU s")


if __name__ == "__main__":
    main()
