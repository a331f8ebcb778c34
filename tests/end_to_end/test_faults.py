"""Seeded kills, full disks and S3 errors. `make faults` runs a hundred rounds."""

import hashlib
import os
import random
import signal
import subprocess
import sys

import pytest

from tahqiq.config import load_config
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tests.end_to_end.harness import tahqiq, write_clip, write_config, write_reciter
from tests.pipeline.builders import only_dataset, prepare
from tests.s3 import upload

ROUNDS = int(os.environ.get("TAHQIQ_FAULT_ROUNDS", "3"))
FAULTS = ("kill", "full disk", "s3")

# Strikes at the Nth write of a real run. Half of a write is on the disk when a kill comes.
SABOTEUR = """
import contextlib, errno, itertools, os, signal, sys
from tahqiq.cli.app import main
from tahqiq.store.local import LocalBackend

fault, when = sys.argv.pop(1), int(sys.argv.pop(1))
writes, create = itertools.count(), LocalBackend.create

@contextlib.contextmanager
def sabotaged(self, location):
    with create(self, location) as stream:
        yield stream
        if next(writes) >= when:
            stream.truncate(stream.tell() // 2)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

LocalBackend.create = sabotaged
main()
"""
WRITES_OF_A_RUN = 30


def published(output):
    """The dataset's files, each checked against the hash in its card."""
    dataset = Dataset.open(f"{output}/manifests/default")
    files = {name: dataset.store.read(dataset.location(name)) for name in dataset.card.files}
    assert {n: hashlib.sha256(data).hexdigest() for n, data in files.items()} == dataset.card.files
    return files


def publish_afresh(config, output):
    project = Project(load_config(config).model_copy(update={"output": str(output)}))
    prepare(project)
    only_dataset(project).publish()


def copies(output):
    store = Store()
    return {e.name: store.read(e.path) for e in store.list(f"{output}/manifests/default").files}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_fault_leaves_the_last_dataset_whole_and_a_rerun_ends_clean(tmp_path, seed, request):
    chance, fault = random.Random(seed), FAULTS[seed % len(FAULTS)]
    root = request.getfixturevalue("s3") if fault == "s3" else str(tmp_path)
    source = {"name": "studio", "kind": "reciters", "path": f"{root}/audio"}
    output = f"{root}/out"
    write_config(tmp_path, sources=[source], output=output, cspace={"max_gb": 0.06})

    def deliver():
        if fault == "s3":
            upload(tmp_path / "audio", f"{root}/audio")

    write_reciter(tmp_path / "audio/A")
    deliver()
    tahqiq("run", cwd=tmp_path)
    old = published(output)
    write_reciter(tmp_path / "audio/B")
    write_clip(tmp_path / "audio/A/112002.wav", take=seed + 1)
    deliver()

    if fault == "s3":
        proxy = request.getfixturevalue("s3_proxy")
        proxy.drop("112003.wav", after_bytes=chance.randrange(1, 9000), times=2)
        target = chance.choice(["train.jsonl", "dataset.json", "labels.parquet", "tokens.txt"])
        proxy.fail(target, status=500, method="PUT", times=float("inf"))
        assert target in tahqiq("run", cwd=tmp_path, status=1).stderr
        proxy.reset()
    else:
        when = str(chance.randrange(WRITES_OF_A_RUN))
        command = [sys.executable, "-c", SABOTEUR, fault, when, "run"]
        hit = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert hit.returncode == (-signal.SIGKILL if fault == "kill" else 1), hit.stderr
        assert fault == "kill" or "No space left on device. Make room" in hit.stderr
        assert "Traceback" not in hit.stderr
    after_the_fault = published(output)

    tahqiq("run", cwd=tmp_path)
    publish_afresh(tmp_path / "tahqiq.yaml", tmp_path / "clean")
    assert after_the_fault in (old, published(tmp_path / "clean"))
    assert copies(output) == copies(tmp_path / "clean")
    assert published(output) != old
