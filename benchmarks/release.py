"""The default `tahqiq run` of this checkout, beside that of another git revision.

Both run on the same recordings, with this interpreter and its packages. Each first runs once on a
few seconds of sound, so that neither is charged for compiling. Memory is read from Linux's /proc.
"""

import argparse
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SHARED, finished, show

CHECKOUT = Path(__file__).resolve().parents[1]
LISTS = "train", "valid", "test", "rejected"


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    rows: dict[str, list[dict]]
    """Holds each list of the manifests, with the output's folder taken out of its paths."""
    word_times: str


def importable(tree: Path, folder: Path) -> Path:
    """Makes a folder in which the tree's two packages lie under their installed names."""
    folder.mkdir()
    (folder / "tahqiq").symlink_to(tree / "tahqiq")
    (folder / "tahqiq_dagster").symlink_to(tree)
    return folder


def exported(revision: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", revision], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def linked(files: list[Path], folder: Path) -> Path:
    """Makes a corpus of those files, each in a folder named as its own is."""
    for file in files:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / file.parent.name / file.name).symlink_to(file)
    return folder


def run(packages: Path, corpus: Path, scratch: Path) -> Run:
    with TemporaryDirectory(dir=scratch) as name:
        folder, started = Path(name), time.perf_counter()
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "tahqiq", "run", corpus, "--output", folder / "out"],
                cwd=folder,
                env={**os.environ, "PYTHONPATH": str(packages)},
                stdout=log,
                stderr=log,
            )
        cpu_seconds, peak = finished(process)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise SystemExit((folder / "log").read_text())
        (version,) = (folder / "out/manifests/default/versions").glob("*/")
        texts = {name: (version / f"{name}.jsonl").read_text() for name in LISTS}
        rows = {
            name: [*map(json.loads, text.replace(str(folder), "").splitlines())]
            for name, text in texts.items()
        }
        words = b"".join(path.read_bytes() for path in sorted(version.glob("words*")))
        return Run(seconds, cpu_seconds, peak, rows, hashlib.sha256(words).hexdigest())


def differences(old: Run, new: Run) -> list[str]:
    """Says in which fields the manifests differ, and in how many rows."""
    before, after = (
        {row["id"]: {**row, "list": name} for name, rows in each.rows.items() for row in rows}
        for each in (old, new)
    )
    found = [f"{len(odd)} ids are in only one"] if (odd := before.keys() ^ after.keys()) else []
    pairs = [(row, after[id_]) for id_, row in before.items() if id_ in after]
    for field in sorted({field for pair in pairs for row in pair for field in row}):
        if count := sum(one.get(field) != other.get(field) for one, other in pairs):
            found.append(f"{field} in {count} rows")
    if old.word_times != new.word_times:
        found.append("the times of words")
    return found


def compare(title: str, revision: str, old_runs: list[Run], new_runs: list[Run]) -> None:
    old, new = (min(runs, key=lambda each: each.seconds) for runs in (old_runs, new_runs))
    rows = [row for each in new.rows.values() for row in each]
    sound = sum(row.get("duration") or 0 for row in rows)
    print(f"{title}: {len(rows):,} rows, {sound / 3600:.2f} hours")
    for name, each in (revision, old), ("this checkout", new):
        show(f"  {name}: wall time", each.seconds, "s")
        show(f"  {name}: that is", sound / each.seconds, "x real time")
        show(f"  {name}: CPU time", each.cpu_seconds, "s")
        show(f"  {name}: peak memory of all its processes", each.megabytes, "MB")
    show(f"  speed against {revision}", old.seconds / new.seconds, "x", at_least=1.5)
    show(f"  CPU time against {revision}", new.cpu_seconds / old.cpu_seconds, "x")
    show(f"  memory against {revision}", new.megabytes / old.megabytes, "x", at_most=1)
    found = differences(old, new)
    print(f"  The manifests DIFFER: {'; '.join(found)}" if found else "  The manifests agree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", type=Path, help="folders, such as a whole reciter's")
    parser.add_argument("--revision", default="e6a911d")
    parser.add_argument("--rounds", type=int, default=1, help="the quickest of each counts")
    parser.add_argument("--no-surahs", action="store_true", help="leave out the shared AAC surahs")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="tahqiq-release-") as name:
        folder = Path(name)
        old = importable(exported(options.revision, folder / "tree"), folder / "old")
        new = importable(CHECKOUT, folder / "new")
        corpora = {str(corpus): corpus.resolve() for corpus in options.corpora}
        if not options.no_surahs:
            surahs = sorted((SHARED / "surahs").glob("*/*.m4a"))
            corpora["Whole surahs in AAC"] = linked(surahs, folder / "surahs")
        warm_up = linked([SHARED / "surahs/Shuraim/112.m4a"], folder / "warm-up")
        for packages in old, new:
            run(packages, warm_up, folder)
        for title, corpus in corpora.items():
            runs = [run(each, corpus, folder) for each in (old, new) * options.rounds]
            compare(title, options.revision, runs[::2], runs[1::2])


if __name__ == "__main__":
    main()
