"""Seeded faults strike a real run, and the next one must end as if there had been none.

`make faults` runs 300 rounds. Three in every 53 go through `tahqiq run`, which brings each fault
round in turn. The others call the same stages without Dagster, in a tenth of the time.
"""

import math
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.garbage import find_garbage
from tahqiq.store import Store
from tests.builders import encoded
from tests.end_to_end import saboteur
from tests.labels.builders import recited
from tests.pipeline.builders import only_dataset, publish, read_every_clip, scripted, write_recitals
from tests.s3 import upload

KILLED = -signal.SIGKILL
TENSORS = {"max_gb": 0.03}


class Scene:
    """Between its two runs, one of A's files was replaced, and the reciter B came."""

    def __init__(self, folder):
        self.folder, self.output = folder, folder / "out"
        write_recitals(folder / "audio/A")
        scripted(folder, cspace=TENSORS)
        self.old = self.snapshot("old")
        write_recitals(folder / "audio/B", slowness=4)
        (folder / "audio/A/112002.wav").write_bytes(encoded(recited(112, 2, frames_each=5)))
        self.new = self.snapshot("new")
        self.bytes = self.published_bytes()
        assert self.new.pieces == 6

    def snapshot(self, name):
        outcome = saboteur.run(self.folder, "run")
        assert outcome.status == 0, outcome.said
        self.changed, self.said = outcome.changed, outcome.said
        shutil.copytree(self.output, self.folder / name)
        return self.dataset().card

    def restore(self, name):
        shutil.rmtree(self.output)
        shutil.copytree(self.folder / name, self.output)

    def dataset(self):
        return Dataset.open(self.output / "manifests/default")

    def published_bytes(self, *more):
        patterns = ("manifests/default/*", "cuts/**/*.flac", *more)
        files = filter(Path.is_file, (file for glob in patterns for file in self.output.glob(glob)))
        return {file: file.read_bytes() for file in files if not file.name.startswith(".")}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("faults"))


def strike(scene, chance, command, fault, containing=""):
    scene.restore("old")
    # Writes that only `tahqiq run` makes are not counted for a run without Dagster.
    own = ("last-run", "cspace", "report") if command == saboteur.WITHOUT_DAGSTER else ()
    writes = [w for w in scene.changed if containing in w and not any(map(w.__contains__, own))]
    at = chance.randrange(len(writes))
    hit = saboteur.run(scene.folder, *command, fault=fault, at=at, containing=containing)
    assert hit.status == (KILLED if fault == "kill" else 1), hit.said
    assert fault == "kill" or "No space left on device. Make room" in hit.said
    dataset = scene.dataset()
    assert dataset.card in (scene.old, scene.new)
    assert all(dataset.read(name) is not None for name in dataset.card.files)


def kill(scene, chance, command):
    strike(scene, chance, command, "kill")


def kill_while_aligning(scene, chance, command):
    strike(scene, chance, command, "kill", chance.choice(["/frames/", "/alignments."]))


def kill_while_cutting(scene, chance, command):
    strike(scene, chance, command, "kill", "/cuts/")


def full_disk(scene, chance, command):
    strike(scene, chance, command, "full disk")


def damage(scene, chance, command):
    """Returns the files that the next run must name."""
    scene.restore("old")
    kinds = ["stages/**/*", "cache/**/*", "cuts/**/*", "manifests/**/*", "receipts/**/*"]
    kinds += ["dagster/history/*.db"] * 2 * (command != saboteur.WITHOUT_DAGSTER)
    chosen = (sorted(filter(Path.is_file, scene.output.glob(k))) for k in chance.sample(kinds, 4))
    named = []
    for file in dict.fromkeys(map(chance.choice, chosen)):
        whole = file.read_bytes()
        at = chance.randrange(len(whole) or 1)
        zeroed = whole[: at // 4096 * 4096] + bytes(len(whole[at // 4096 * 4096 :][:4096]))
        spoilt = [zeroed + whole[len(zeroed) :], whole[: at // 2]]
        if whole and file.suffix != ".db":  # SQLite keeps no checksum that would show this.
            spoilt.append(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        file.write_bytes(chance.choice(spoilt))
        if file.suffix == ".flac" or (file.suffix == ".parquet" and "stages" in file.parts):
            named.append(str(file))
    return named


def source_taken_away(scene, chance, command):
    scene.restore("new")
    home, away = scene.folder / f"audio/{chance.choice('AB')}", scene.folder / "away"
    home.rename(away)
    try:
        if (how := chance.choice(["link", "empty", "links"])) == "link":
            home.symlink_to("unmounted")
        else:
            home.mkdir()
        for file in away.iterdir() if how == "links" else ():
            (home / file.name).symlink_to("unmounted")
        hit = saboteur.run(scene.folder, *command)
        assert (hit.status, "--allow-missing" in hit.said) == (1, True), hit.said
        assert scene.published_bytes() == scene.bytes
        if command != saboteur.WITHOUT_DAGSTER:
            told = saboteur.run(scene.folder, *command, "--allow-missing")
            assert (told.status, f"studio/{home.name}" in told.said.splitlines()[-1]) == (0, True)
            assert "allow_missing" not in (scene.output / "last-run.yaml").read_text()
    finally:
        home.unlink() if home.is_symlink() else shutil.rmtree(home)
        away.rename(home)


FAULTS = (source_taken_away, kill_while_cutting, full_disk, kill_while_aligning, damage, kill)
ROUNDS = int(os.environ.get("TAHQIQ_FAULT_ROUNDS", len(FAULTS)))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_fault_leaves_the_last_dataset_whole_and_a_rerun_ends_clean(scene, seed):
    command = ("run",) if seed % 53 < 3 else saboteur.WITHOUT_DAGSTER
    damaged = FAULTS[seed % len(FAULTS)](scene, random.Random(seed), command) or ()
    again = saboteur.run(scene.folder, *command)
    assert again.status == 0, again.said
    assert [file for file in damaged if file not in again.said] == []
    assert scene.published_bytes() == scene.bytes
    assert len(read_every_clip(scene.dataset())) == 10
    for tensor in (scene.folder / "new").glob("cspace/**/*.*") if command == ("run",) else ():
        own = scene.output / tensor.relative_to(scene.folder / "new")
        assert own.read_bytes() == tensor.read_bytes()


def test_a_run_ends_with_what_changed(scene):
    line = f"default: {scene.old.version} → {scene.new.version}: 5 added, 1 changed."
    assert scene.said.splitlines()[-1] == line


@pytest.mark.parametrize("seed", range(math.ceil(ROUNDS / 100)))
def test_a_bucket_that_fails_leaves_the_last_dataset_whole(scene, tmp_path, s3, s3_proxy, seed):
    chance, output = random.Random(seed), upload(scene.folder / "old/manifests", f"{s3}/manifests")
    scripted(tmp_path, upload(scene.folder / "audio", f"{s3}/audio"), output=s3)
    s3_proxy.drop("112003.wav", after_bytes=chance.randrange(1, 9000), times=2)
    target = chance.choice(["train.jsonl", "dataset.json", "labels.parquet", "tokens.txt", ".flac"])
    s3_proxy.fail(target, status=500, method="PUT", times=math.inf)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path))
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        command = ("run",) if seed % 2 else saboteur.WITHOUT_DAGSTER
        hit = saboteur.run(tmp_path, *command)
        assert (hit.status, target in hit.said) == (1, True), hit.said
        s3_proxy.reset()
        assert Dataset.open(f"{output}/default").card == scene.old
        assert saboteur.run(tmp_path, *command).status == 0
    dataset = Dataset.open(f"{output}/default")
    assert (dataset.card.version, len(read_every_clip(dataset))) == (scene.new.version, 10)


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_diff_and_a_kill_during_gc_which_the_next_one_finishes(
    tmp_path, place, request, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    output = f"{request.getfixturevalue('s3') if place == 's3' else tmp_path}/out"
    write_recitals(tmp_path / "audio/A")
    old = publish(scripted(tmp_path, output=output))
    write_recitals(tmp_path / "audio/A", slowness=4)
    new = publish(scripted(tmp_path, output=output))
    said = saboteur.run(tmp_path, "diff").said
    assert said.startswith(f"default: {old.card.version} → {new.card.version}: 5 changed.")
    garbage = find_garbage(scripted(tmp_path, output=output)).files
    kills = {"disk": [(2, "/versions/"), (1, ".flac"), (3, "/cache/")], "s3": [(1, ".flac")]}
    for at, containing in kills[place]:
        hit = saboteur.run(tmp_path, "gc", "--yes", fault="kill", at=at, containing=containing)
        assert hit.status == KILLED, hit.said
        assert not Store().stat(old.location("dataset.json"))
        assert len(read_every_clip(Dataset.open(new.folder))) == 5
    assert saboteur.run(tmp_path, "gc", "--yes").status == 0
    assert garbage
    assert {file.path for file in Store().walk(output)}.isdisjoint(file.path for file in garbage)
    assert only_dataset(scripted(tmp_path, output=output)).artifact.is_current()
    assert len(read_every_clip(Dataset.open(new.folder))) == 5
