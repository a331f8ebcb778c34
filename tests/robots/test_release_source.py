import io
import json
import os
import shutil
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tahqiq.cli.demo import robots as demo
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Split
from tahqiq.datasets.draft import Builder, DatasetDraft
from tahqiq.datasets.robots import RELEASE
from tahqiq.loaders import Release
from tahqiq.robots import archives
from tahqiq.sources.robots.release import ReleaseSource
from tahqiq.store import Store
from tests.builders import publish_items
from tests.hub import REPOSITORY, serving_hub
from tests.robots.builders import STEPS, Corpus, core, flip_byte, lines, write_release
from tests.s3 import upload

DECISION = {"decision": 0, "start_tick": 0, "end_tick": 5, "observation_index": 0, "response": {}}
ACTIONS = np.zeros((STEPS, 14))


def pair(folder, bad=None, **options):
    write_release(folder / "corpus", {"bad": bad or core(0), "good": core(1)}, **options)
    return Corpus(folder, "release")


def only_rejection(corpus):
    items = corpus.items()
    assert [(item.id, bool(item.rejection)) for item in items] == [
        ("src/bad", True),
        ("src/good", False),
    ]
    return items[0].rejection


def test_the_demo_release_loses_only_its_planted_episode(tmp_path):
    (planted,) = demo.write_release(tmp_path / "corpus")
    dataset = Corpus(tmp_path, "release").publish()
    (rejected,) = dataset.rows("rejected")
    assert rejected["reason"] == "checksum"
    assert rejected["id"].removeprefix("src/") in planted
    rows = list(dataset.rows("train"))
    assert len(rows) == 11
    assert {name: rows[0][name] for name in ("episode_id", "method", "task", "steps")} == {
        "episode_id": "direct__build_tower__standard__g0__l1",
        "method": "direct",
        "task": "build_tower",
        "steps": 30,
    }


@pytest.mark.parametrize("write", [demo.write_release, demo.write_multiview])
def test_the_demo_has_the_same_bytes_each_time(tmp_path, write):
    def contents(folder):
        write(folder)
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("name", ["core", "observations"])
def test_a_flipped_byte_rejects_its_episode_alone(tmp_path, name):
    corpus = pair(tmp_path, observations=True)
    flip_byte(tmp_path / f"corpus/episodes/bad/{name}.zip")
    rejection = only_rejection(corpus)
    assert rejection.reason == "checksum"
    assert f"{name}.zip has the SHA-256" in rejection.detail


def test_a_wrong_size_is_rejected_without_hashing(tmp_path):
    corpus = pair(tmp_path)
    os.truncate(tmp_path / "corpus/episodes/bad/core.zip", 100)
    assert "has 100 bytes" in only_rejection(corpus).detail
    assert corpus.items()[0].sha256 is None


def test_a_download_of_the_cores_alone_is_kept_unless_more_is_required(tmp_path):
    corpus = pair(tmp_path, observations=True)
    (tmp_path / "corpus/episodes/bad/observations.zip").unlink()
    assert [(i.rejection, i.flags) for i in corpus.items()] == [
        (None, ("missing_files",)),
        (None, ()),
    ]
    strict = Corpus(tmp_path, "release", other_files="Required")
    assert only_rejection(strict).reason == "incomplete"


def test_ignored_files_are_not_looked_at(tmp_path):
    pair(tmp_path, observations=True)
    flip_byte(tmp_path / "corpus/episodes/bad/observations.zip")
    assert Corpus(tmp_path, "release", other_files="ignored").rejections() == {}


@pytest.mark.parametrize("path", ["../core.zip", "a/../../core.zip", "..\\core.zip", "C:/x", None])
def test_a_path_that_leaves_the_release_is_refused(tmp_path, path):
    outside = tmp_path / "core.zip"

    def edit(entries):
        shutil.copy(tmp_path / "corpus/episodes/bad/core.zip", outside)
        entries[0]["files"]["core"]["path"] = path or str(outside)

    assert "not a path inside" in only_rejection(pair(tmp_path, edit=edit)).detail


def test_a_link_that_leaves_the_release_is_refused(tmp_path):
    corpus = pair(tmp_path)
    inside = tmp_path / "corpus/episodes/bad/core.zip"
    inside.symlink_to(inside.rename(tmp_path / "core.zip"))
    assert "leads out of the release" in only_rejection(corpus).detail


@pytest.mark.parametrize("store", ["repo/blobs", "blobs"])
def test_a_hugging_face_snapshot_opens(tmp_path, store):
    snapshot = write_release(tmp_path / "repo/snapshots/abc", {"one": core()})
    (blobs := tmp_path / store).mkdir()
    for number, path in enumerate([p for p in snapshot.rglob("*") if p.is_file()]):
        path.symlink_to(os.path.relpath(path.rename(blobs / str(number)), path.parent))
    assert [item.steps for item in Corpus(tmp_path, "release", snapshot).items()] == [STEPS]


def test_a_release_on_the_hub_can_be_verified_by_its_cores_alone(tmp_path, monkeypatch):
    pair(tmp_path, observations=True)
    flip_byte(tmp_path / "corpus/episodes/bad/core.zip")
    with serving_hub(tmp_path / "corpus", monkeypatch) as hub:
        corpus = Corpus(tmp_path, "release", REPOSITORY, other_files="ignored")
        assert only_rejection(corpus).reason == "checksum"
        with Release(corpus.publish().folder).open("good") as episode:
            assert episode.steps == STEPS
        assert hub.gets("good/core.zip")
        assert not hub.gets("observations.zip")


def test_a_malformed_entry_costs_only_its_episode(tmp_path):
    corpus = pair(tmp_path, edit=lambda entries: entries[0]["files"].clear())
    assert "there is no 'core'" in only_rejection(corpus).detail


def huge_picture():
    file = io.BytesIO()
    Image.new("1", (5000, 5000)).save(file, "PNG")
    return file.getvalue()


def boastful_array():
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (STEPS, 10**12)}
    np.lib.format.write_array_header_1_0(file, header)
    return demo.zipped({"actions.npy": file.getvalue()})


FAULTS = {
    "not a zip": (b"<html>", "damaged", "cannot be unzipped"),
    "no trajectory": (core(trajectory_npz=None), "incomplete", "no trajectory.npz"),
    "short actions": (core(trajectory_npz=demo.npz(actions=ACTIONS[1:])), "damaged", "20 rows"),
    "short states": (
        core(trajectory_npz=demo.npz(actions=ACTIONS, states=ACTIONS)),
        "damaged",
        "21 rows",
    ),
    "NaN": (core(trajectory_npz=demo.npz(actions=ACTIONS * np.nan)), "damaged", "finite"),
    "pickle": (core(trajectory_npz=demo.npz(actions=ACTIONS.astype(object))), "damaged", "pickle"),
    "false shape": (core(trajectory_npz=boastful_array()), "damaged", "does not hold"),
    "late tick": (core(decisions_jsonl=lines(DECISION | {"end_tick": 21})), "damaged", "to 21"),
    "backwards": (core(decisions_jsonl=lines(DECISION | {"start_tick": 6})), "damaged", "tick 6"),
    "cut line": (core(decisions_jsonl=b"\n" + lines(DECISION)[:-9]), "damaged", "Line 2 of"),
    "no index row": (
        core(decisions_jsonl=lines(DECISION | {"observation_index": 1})),
        "incomplete",
        "index 1 at step 0",
    ),
    "no proposal": (core(**{"proposals/0001_npz": None}), "incomplete", "0001.npz"),
    "bad preview": (core(**{"previews/0001_cam_high_png": b"?"}), "damaged", "not a whole PNG"),
    "huge preview": (core(**{"previews/0001_cam_high_png": huge_picture()}), "too_large", "pixels"),
    "deep JSON": (core(episode_json=b"[" * 100_000), "damaged", "recursion limit"),
    "endless": (core(episode_json=b'{"control_steps": 10000000000}'), "too_large", "steps"),
}


@pytest.mark.parametrize(("bad", "reason", "words"), FAULTS.values(), ids=FAULTS)
def test_wrong_contents_reject_their_episode_alone(tmp_path, bad, reason, words):
    rejection = only_rejection(pair(tmp_path, bad))
    assert rejection.reason == reason
    assert words in rejection.detail


@pytest.mark.parametrize(
    ("member", "unit"), [("episode_json", b"[],"), ("decisions_jsonl", b"{}\n")]
)
def test_json_of_very_many_values_is_refused_before_it_fills_memory(tmp_path, member, unit):
    corpus = pair(tmp_path, core(**{member: b"[" + unit * 20_000_000 + b"0]"}))
    tracemalloc.start()
    try:
        rejection = only_rejection(corpus)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (rejection.reason, "JSON values" in rejection.detail) == ("too_large", True)
    assert peak < 300e6


def test_every_step_needs_its_raw_observation(tmp_path):
    write_release(tmp_path / "corpus", {"one": core()}, demo.observation_members(STEPS - 1, 0))
    assert "no observations/000020.npz" in Corpus(tmp_path, "release").items()[0].rejection.detail


@pytest.mark.parametrize("lies", [False, True])
def test_a_zip_bomb_is_refused_in_bounded_memory(tmp_path, lies):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        with bomb.open("actions.npy", "w") as member:
            for _ in range(257):
                member.write(bytes(1 << 20))
        if lies:
            bomb.getinfo("actions.npy").file_size = 1000
    corpus = pair(tmp_path, core(trajectory_npz=file.getvalue()))
    tracemalloc.start()
    rejection = only_rejection(corpus)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("Bad CRC" if lies else "past the limit of 268,435,456") in rejection.detail
    assert peak < 40 << 20


def test_a_zip_directory_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_DIRECTORY_BYTES", 100_000)
    crowded = core() | {f"{number:0200d}": b"" for number in range(500)}
    assert "The directory of" in only_rejection(pair(tmp_path, crowded)).detail


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-20], "is not JSON"),
        (lambda text: text.replace(".v1", ".v2"), "has the schema"),
        (lambda text: text.replace('"bad"', '"good"'), "lists 'good' twice"),
    ],
)
def test_a_damaged_manifest_fails_its_own_release(tmp_path, change, words):
    for name in ("r10", "r2"):
        write_release(tmp_path / "corpus" / name, {"bad": core(0), "good": core(1)})
    manifest = tmp_path / "corpus/r2/manifest.json"
    manifest.write_text(change(manifest.read_text()))
    corpus = Corpus(tmp_path, "release")
    assert ReleaseSource.recognizes(Store(), str(tmp_path / "corpus"))
    assert corpus.source().names() == ["r2", "r10"]
    with pytest.raises(BadInputError, match=f"{manifest}.*{words}"):
        corpus.partition("r2")
    assert [item.id for item in corpus.partition("r10")] == ["src/r10/bad", "src/r10/good"]


def test_a_manifest_as_windows_saves_it(tmp_path):
    corpus = pair(tmp_path)
    clean = corpus.items()
    manifest = tmp_path / "corpus/manifest.json"
    fields = json.loads(manifest.read_text())
    for file in (entry["files"]["core"] for entry in fields["episodes"]):
        file.update(path=file["path"].replace("/", "\\"), sha256=file["sha256"].upper())
    manifest.write_text(json.dumps(fields, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert corpus.items() == clean


def test_other_folders_are_not_releases(tmp_path):
    pair(tmp_path)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/manifest.json").write_text('{"name": "a web page"}')
    paths = ("corpus", "corpus/manifest.json", "app", ".", "absent")
    found = [ReleaseSource.recognizes(Store(), str(tmp_path / path)) for path in paths]
    assert found == [True, True, False, False, False]
    with pytest.raises(ConfigError, match=r"Found no manifest\.json"):
        Corpus(tmp_path, "release", "corpus/episodes").source().names()


@pytest.mark.parametrize(("split_by", "is_task_whole"), [("episode", False), ("task", True)])
def test_splits_by_episode_or_task(tmp_path, split_by, is_task_whole):
    cores = {f"task{seed % 8}-{seed}": core(seed) for seed in range(24)}
    write_release(tmp_path / "corpus", cores)
    split = {"valid_fraction": 0.3, "test_fraction": 0.3}
    dataset = Corpus(tmp_path, "release", split=split, split_by=split_by).publish()
    tasks = [{row["task"] for row in dataset.rows(name)} for name in Split]
    assert all(tasks)
    assert (sum(map(len, tasks)) == 8) == is_task_whole


def test_an_episode_in_two_releases_is_kept_once(tmp_path):
    write_release(tmp_path / "corpus/v1", {"a": core(0)})
    write_release(tmp_path / "corpus/v2", {"a": core(0), "b": core(1)})
    dataset = Corpus(tmp_path, "release").publish()
    assert [row["id"] for row in dataset.rows("train")] == ["src/v1/a", "src/v2/b"]
    assert [row["reason"] for row in dataset.rows("rejected")] == ["duplicate"]


def test_a_task_in_two_splits_blocks_publishing(tmp_path):
    write_release(tmp_path / "corpus", {"stack-1": core(0), "stack-2": core(1)})
    corpus = Corpus(tmp_path, "release", split_by="task")

    def leaky(gathered):
        rows = RELEASE.build(gathered).lines
        return DatasetDraft(
            lines=[replace(row, split=s) for s, row in zip(Split, rows, strict=False)]
        )

    builder = Builder(kind="release", build=leaky, checks=RELEASE.checks)
    publication = publish_items(corpus.config, builder, corpus.items())
    assert not publication.is_published
    assert "'stack' is in train and valid" in publication.verdicts[1].problems[0]


def test_a_bucket_gives_the_same_rows_through_a_dropped_connection(tmp_path, s3, s3_proxy):
    local = pair(tmp_path, observations=True)
    flip_byte(tmp_path / "corpus/episodes/bad/core.zip")
    remote = Corpus(tmp_path / "far", "release", upload(tmp_path / "corpus", f"{s3}/corpus"))
    s3_proxy.drop("good/core.zip", after_bytes=1000)
    here, there = local.publish(), remote.publish()
    for name in ("train", "rejected"):
        (row,), (far_row,) = here.rows(name), there.rows(name)
        assert far_row == row | {"path": row["path"].replace(str(tmp_path), s3)}
    assert len(s3_proxy.gets("good/core.zip")) == 2
