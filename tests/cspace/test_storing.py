import hashlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tahqiq.config.cspace import CSpaceConfig
from tahqiq.core.errors import BadInputError, ConfigError, TransientError
from tahqiq.core.items import Blob, Split
from tahqiq.core.progress import Progress
from tahqiq.cspace import CSpace
from tahqiq.export.tensors.budget import select_clips
from tahqiq.export.tensors.materialize import materialize
from tahqiq.export.tensors.recordings import WindowedClip
from tahqiq.export.tensors.stored import TensorSettings
from tahqiq.loaders import CSpaceDataset
from tests.cspace.builders import (
    SMALL,
    bring_up_to_date,
    cspace_config,
    plan_for,
    stored_files,
    write_clip,
)
from tests.splits.builders import make_clip

WINDOW_BYTES = 8000 * 8 * 8


@pytest.fixture
def clips(tmp_path):
    names = [f"{reciter}/{n}" for reciter in ("A", "B", "warsh/C") for n in range(4)]
    return [write_clip(tmp_path, name, 0.7 + 0.6 * (n % 4)) for n, name in enumerate(names)]


def indexed(config):
    files = stored_files(config)
    return {
        clip["id"]: {**clip, "data": files[name.replace("index.json", clip["file"])]}
        for name in files
        if name.endswith("index.json")
        for clip in json.loads(files[name])["clips"]
    }


def test_files_are_plain_arrays_that_the_index_describes(tmp_path, clips):
    config = cspace_config(tmp_path)
    plan = plan_for(config, clips)
    assert "21 of 21 windows (100%), from 9 of 12 clips" in plan.forecast
    stored = bring_up_to_date(plan)

    assert list(stored) == ["studio/A", "studio/B", "studio/warsh/C"]
    first, clip = stored["studio/A"], indexed(config)["studio/A/3"]
    assert (first.clips, first.windows, first.bytes_written) == (3, 7, first.bytes_held)
    assert Image.open(io.BytesIO(first.picture)).format == "PNG"
    assert clip["offsets"] == [0, 4000, 8000, 12_000]
    assert clip["sha256"] == hashlib.sha256(clip["data"]).hexdigest()
    array = np.load(Path(first.folder, clip["file"]), mmap_mode="r", allow_pickle=False)
    assert (array.dtype, array.shape) == (np.complex64, (4, 8000, 8))
    assert plan.stale_keys() == []
    assert "will write 0 MB" in plan.forecast


@pytest.mark.parametrize(
    "options", [{}, {"bidirectional": True}, {"min_duration": 0, "max_duration": None}]
)
@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_stored_windows_equal_those_encoded_on_the_fly(tmp_path, clips, options, precision):
    config = cspace_config(tmp_path, precision=precision, nodes=64, **options)
    stored = bring_up_to_date(plan_for(config, clips[:3]))["studio/A"]
    arguments = tmp_path / "out/manifests/default", CSpace.of(config.cspace.resonators)
    live = list(CSpaceDataset(*arguments, augment=False, use_stored=False, **options))
    shutil.rmtree(tmp_path / "studio")
    read = list(CSpaceDataset(*arguments, augment=False, **options))

    assert len(read) == stored.windows
    is_half = precision == "float16"
    full_size = sum(window["values"].nbytes for window in live)
    assert stored.bytes_held == pytest.approx(full_size / 2 if is_half else full_size, rel=1e-3)
    for found, expected in zip(read, live, strict=True):
        values = found.pop("values"), expected.pop("values")
        torch.testing.assert_close(*values, rtol=0, atol=1e-3 if is_half else 0)
        assert found == expected


def test_the_budget_holds_as_it_shrinks_to_nothing(tmp_path, clips):
    mine = tmp_path / "out/cspace/studio/A/mine.npy"
    mine.parent.mkdir(parents=True)
    mine.touch()
    earlier = {clip.id for clip in clips}
    for max_gb in (0.008, 0.004, 0):
        config = cspace_config(tmp_path, max_gb=max_gb)
        plan = plan_for(config, clips)
        plan.prune()
        assert sum(map(len, stored_files(config).values())) <= max_gb * 1e9
        written = sum(stored.bytes_written for stored in bring_up_to_date(plan).values())
        held = sum(map(len, stored_files(config).values()))
        assert max_gb * 1e9 - 4.1 * WINDOW_BYTES < held <= max_gb * 1e9
        assert written == 0 or max_gb == 0.008
        assert set(indexed(config)) < earlier
        earlier = set(indexed(config))
    assert list(stored_files(config)) == ["studio/A/mine.npy"]


@given(
    lengths=st.lists(st.integers(0, 60_000), min_size=1, max_size=40),
    budget=st.integers(0, 40 * WINDOW_BYTES),
    random=st.randoms(),
)
def test_the_choice_ignores_order_and_new_data_lets_no_old_clip_in(lengths, budget, random):
    settings = TensorSettings.from_config(CSpaceConfig(**SMALL))
    fields = {"partition": "p", "split": Split.TRAIN, "blob": Blob("/x"), "sha256": ""}
    found = [WindowedClip(id=str(n), samples=length, **fields) for n, length in enumerate(lengths)]
    before = set(select_clips(found[:-1], settings, budget, 0).recordings)
    after = select_clips(found, settings, budget, 0)

    assert after == select_clips(random.sample(found, len(found)), settings, budget, 0)
    assert set(after.recordings) - before <= {found[-1]}
    assert len(before - set(after.recordings)) <= len(settings.windowing.offsets(lengths[-1]))
    windows = [len(settings.windowing.offsets(r.samples)) for r in after.recordings]
    assert sum(map(settings.file_bytes, windows)) <= budget


def chosen(folder, clips, **cspace):
    plan = plan_for(cspace_config(folder, split={"test_reciters": ["A"]}, **cspace), clips)
    return plan, {clip.id.removeprefix("studio/") for clip in plan.choice.recordings}


def test_train_is_stored_before_any_test_clip(tmp_path, clips):
    train = {f"{reciter}/{n}" for reciter in ("B", "warsh/C") for n in (1, 2, 3)}
    for windows in range(1, 23):
        ids = chosen(tmp_path, clips, max_gb=(windows + 0.2) * WINDOW_BYTES / 1e9)[1]
        assert ids <= train if windows < 14 else ids >= train
    assert len(ids) == 9


def test_it_is_aimed_at_reciters_and_splits(tmp_path, clips):
    assert chosen(tmp_path, clips, splits=["Test"])[1] == {"A/1", "A/2", "A/3"}
    plan, ids = chosen(tmp_path, clips, reciters=["a", "warsh/C/", "Bb"], splits=["train"])
    assert ids == {"warsh/C/1", "warsh/C/2", "warsh/C/3"}
    assert plan.choice.warnings == ("cspace.reciters: no reciter is named 'Bb'. Did you mean 'B'?",)


@pytest.mark.parametrize("names", [["Bb"], ["warsh/C", "Bb"]])
def test_a_misspelt_reciter_removes_no_tensors(tmp_path, clips, names):
    config = cspace_config(tmp_path, reciters=["warsh/C", "B"])
    bring_up_to_date(plan_for(config, clips))
    before = stored_files(config)
    plan = plan_for(cspace_config(tmp_path, reciters=names), clips)
    plan.prune()
    materialize(plan, "studio/B")
    assert plan.stale_keys() == []
    assert stored_files(config) == before != {}
    assert "until cspace.reciters is corrected" in plan.forecast


def test_the_default_is_a_sample_in_proportion_to_the_corpus(tmp_path):
    held = {}
    for count in (2, 400, 800):
        clips = [make_clip(f"studio/{'AB'[n % 2]}/{n}", seconds=1.8) for n in range(count)]
        plan, ids = chosen(tmp_path, clips, max_gb=None)
        held[count] = len(ids)
    assert held == {2: 1, 400: 19, 800: 38}  # 0.1 GB an hour, at 1.03 MB a clip
    assert "this is a sample" in plan.forecast
    assert "raise cspace.max_gb" in plan.forecast


def test_a_changed_split_rewrites_only_the_index(tmp_path, clips):
    bring_up_to_date(plan_for(cspace_config(tmp_path), clips))
    config = cspace_config(tmp_path, split={"test_reciters": ["B"]})
    stored = bring_up_to_date(plan_for(config, clips))

    assert {key: value.bytes_written for key, value in stored.items()} == {"studio/B": 0}
    for id_, clip in indexed(config).items():
        assert clip["split"] == ("test" if "/B/" in id_ else "train")
    manifest = tmp_path / "out/manifests/default/test.jsonl"
    windows = CSpaceDataset(manifest, CSpace(**SMALL), augment=False)
    assert {window["id"] for window in windows} == {"studio/B/1", "studio/B/2", "studio/B/3"}


def test_a_replaced_clip_is_redone_alone_and_a_removed_partition_goes(tmp_path, clips):
    config = cspace_config(tmp_path)
    bring_up_to_date(plan_for(config, clips))
    clips[1] = write_clip(tmp_path, "A/1", 1.1)
    stored = bring_up_to_date(plan_for(config, clips[:8]))

    assert {key: s.bytes_written // WINDOW_BYTES for key, s in stored.items()} == {"studio/A": 1}
    assert len(stored_files(config)) == 8


def test_damage_is_named_and_then_mended(tmp_path, clips):
    config = cspace_config(tmp_path)
    plan = plan_for(config, clips)
    bring_up_to_date(plan)
    clean, root = stored_files(config), tmp_path / "out/cspace/studio"
    manifest = tmp_path / "out/manifests/default"

    next(root.glob("A/*.npy")).write_bytes(b"cut")
    with pytest.raises(BadInputError, match="cut short"):
        list(CSpaceDataset(manifest, CSpace(**SMALL), augment=False))
    (root / "B/index.json").write_text("{")
    with pytest.raises(BadInputError, match=r"index\.json is damaged"):
        CSpaceDataset(manifest, CSpace(**SMALL), augment=False)
    with next(root.glob("warsh/C/*.npy")).open("r+b") as rotting:
        rotting.write(b"rot")

    assert list(bring_up_to_date(plan)) == ["studio/A", "studio/B"]
    materialize(plan, "studio/warsh/C", rehash=True)
    assert stored_files(config) == clean


KILLED_IN_THE_LAST_FILE = """
import os, signal, sys
from tahqiq.export.tensors import materialize
from tahqiq.export.tensors import plan
from tahqiq.export.tensors import stored
from tahqiq.datasets.published import Dataset
from tests.cspace.builders import cspace_config

pack, calls = stored.TensorSettings.pack, iter(range(1, 99))
def fatal(*arguments):
    if next(calls) == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    return pack(*arguments)
stored.TensorSettings.pack, materialize._MAX_WRITERS = fatal, 1
dataset = Dataset.open(sys.argv[1] + "/out/manifests/default")
made = plan.make_plan(cspace_config(sys.argv[1]), dataset.store, [dataset])
materialize.materialize(made, "studio/A")
"""


def age_partial_files(folder):
    """One that is a moment old is spared, as its writer may be about to pin it."""
    for partial in folder.rglob("*-partial"):
        os.utime(partial, (0, 0))


def test_a_kill_loses_only_the_file_in_hand(tmp_path, clips):
    clean, config = cspace_config(tmp_path, output="clean"), cspace_config(tmp_path)
    bring_up_to_date(plan_for(clean, clips))
    plan = plan_for(config, clips)
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_LAST_FILE, tmp_path])
    assert killed.returncode == -signal.SIGKILL
    age_partial_files(tmp_path)

    resumed = bring_up_to_date(plan)["studio/A"]
    assert 0 < resumed.bytes_written < resumed.bytes_held
    assert stored_files(config) == stored_files(clean)


def test_pruning_takes_a_killed_writers_file_and_spares_a_live_ones(tmp_path, clips):
    config = cspace_config(tmp_path, max_gb=0)
    plan = plan_for(config, clips)
    subprocess.run([sys.executable, "-c", KILLED_IN_THE_LAST_FILE, tmp_path])
    assert any(name.endswith("-partial") for name in stored_files(config))
    with plan.store.create(f"{config.output}/cspace/studio/B/live") as stream:
        age_partial_files(tmp_path)
        plan.prune()
        stream.write(b"whole")
    assert stored_files(config) == {"studio/B/live": b"whole"}


def test_a_run_whose_tensors_another_prunes_writes_no_index(tmp_path, clips):
    config, other = cspace_config(tmp_path), cspace_config(tmp_path, r_last=0.5)
    plan, other_plan = plan_for(config, clips), plan_for(other, clips)

    class Overtaken(Progress):
        @contextmanager
        def task(self, description, total):
            yield lambda amount: None
            bring_up_to_date(other_plan)

    with pytest.raises(TransientError, match="Another run removed tensors"):
        materialize(plan, "studio/A", Overtaken())
    assert other_plan.stale_keys() == []


def test_memory_does_not_grow_with_what_is_written(tmp_path):
    config = cspace_config(tmp_path, nodes=64, max_duration="None")
    plan = plan_for(config, [write_clip(tmp_path, "A/long", 20)])
    CSpace.of(config.cspace.resonators).encode(np.ones(1))  # loads the kernel
    tracemalloc.start()
    stored = materialize(plan, "studio/A")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stored.windows == 39
    assert peak < stored.bytes_written / 6


def test_a_small_disk_is_refused_before_anything_is_written(tmp_path, clips, monkeypatch):
    config = cspace_config(tmp_path)
    plan = plan_for(config, clips)
    usage = shutil.disk_usage(tmp_path)._replace(free=3_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(ConfigError, match=r"needs 11 MB more .* has 3 MB.*cspace\.max_gb"):
        plan.check_disk()
    bring_up_to_date(plan)
    plan.check_disk()
    plan_for(cspace_config(tmp_path, r_last=0.5), clips).check_disk()  # old tensors make room


def test_tensors_made_with_other_settings_are_refused(tmp_path, clips):
    bring_up_to_date(plan_for(cspace_config(tmp_path, overlap=0.25), clips))
    with pytest.raises(ConfigError, match=r"overlap 0\.25 \(here 0\.5\).*use_stored=False"):
        CSpaceDataset(tmp_path / "out/manifests/default", CSpace(**SMALL), augment=False)


def test_impossible_settings_are_refused_in_the_config(tmp_path):
    with pytest.raises(ConfigError, match="cspace: overlap must be"):
        cspace_config(tmp_path, overlap=1)


def test_a_bucket_holds_the_same_tensors(tmp_path, clips, s3):
    outputs = [cspace_config(tmp_path, output=output) for output in ("out", f"{s3}/out")]
    local, remote = (bring_up_to_date(plan_for(config, clips[:4])) for config in outputs)
    assert remote["studio/A"].digest == local["studio/A"].digest
    shutil.rmtree(tmp_path / "studio")
    here, there = (
        CSpaceDataset(f"{config.output}/manifests/default", CSpace(**SMALL), augment=False)
        for config in outputs
    )
    assert torch.equal(here[5]["values"], there[5]["values"])
    plan = plan_for(cspace_config(tmp_path, output=f"{s3}/out", max_gb=0), clips[:4])
    plan.prune()
    assert plan.store.walk(f"{s3}/out/cspace") == ()
