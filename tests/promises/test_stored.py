"""What a release stored opens whole, before any run of the present code."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from tahqiq import loaders, open_dataset
from tahqiq.audio.decode import decode
from tahqiq.cli.app import app
from tahqiq.core.errors import ConfigError
from tahqiq.cspace import CSpace
from tahqiq.datasets.published import Dataset
from tahqiq.export.formats import export_dataset
from tahqiq.store import Store
from tests.pipeline.builders import read_every_clip
from tests.promises.stored import SPLITS, only_with
from tests.promises.surface import narrowed


def bytes_of(stored, place):
    data = (stored.folder / place["path"].removeprefix(f"{stored.home}/")).read_bytes()
    return data[place["offset"] :][: place["size"]] if place["member"] else data


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_it_names_no_folder_of_any_machine(stored):
    for path in filter(Path.is_file, stored.folder.rglob("*")):
        text = path.read_bytes().decode(errors="replace")
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            text = f"{table.schema.metadata} {table.to_pylist()}"
        assert not re.search(r"(?<![\w/])/(home|opt|root|tmp|Users|work)/", text), path


def test_the_speech_loaders_give_every_clip(stored, in_place):
    for name in stored.speech_datasets:
        card = json.loads((stored.folder / f"out/manifests/{name}/dataset.json").read_bytes())
        for split in SPLITS:
            rows = stored.rows(name, split)
            clips = loaders.ClipDataset(
                f"{stored.home}/out/manifests/{name}/versions/{card['version']}", split
            )
            assert (len(clips), clips.version) == (card["counts"][split], card["version"])
            for number, (row, clip) in enumerate(zip(rows, clips, strict=True)):
                assert json.dumps(clips.row(number)) == json.dumps(row)
                assert clips.tokens.decode(clip["tokens"].tolist()) == clip["text"] == row["text"]
                assert np.array_equal(clip["audio"], decode(bytes_of(stored, row), 16_000).wave)

    samples = [
        s
        for split in SPLITS
        for s in loaders.SampleTars(f"{stored.home}/out/manifests/talks", split)
    ]
    assert {sample["id"]: sample["features"]["raw_audio"] for sample in samples} == {
        row["id"]: bytes_of(stored, row) for row in stored.rows("talks", *SPLITS)
    }


@pytest.mark.parametrize("name", ["recited", "talks", "dojo", "arms"])
def test_a_version_opens_with_a_new_root_or_moved_with_its_corpus(stored, in_place, tmp_path, name):
    """It is copied from a bucket to a folder, alone and then with all that lay beside it."""
    card = json.loads((stored.folder / f"out/manifests/{name}/dataset.json").read_bytes())
    sources = card["settings"]["sources"]
    roots = {
        source["name"]: source["path"].replace(stored.home, str(stored.folder))
        for source in sources
    }
    alone = shutil.copytree(stored.folder / f"out/manifests/{name}", tmp_path / name)
    pinned = Dataset.open(alone / "versions" / card["version"], roots=roots)
    then = json.dumps(stored.rows(name, *SPLITS))
    then = then.replace(f"{stored.home}/corpus", f"{stored.folder}/corpus")
    assert [row for split in SPLITS for row in pinned.rows(split)] == json.loads(then)
    assert read_every_clip(pinned)

    def nowhere(self, location, stat=Store.stat):
        return None if location.startswith(stored.home) else stat(self, location)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "stat", nowhere)
        moved = Dataset.open(stored.folder / f"out/manifests/{name}/versions/{card['version']}")
        rows = [row for split in SPLITS for row in moved.rows(split)]
    assert rows == json.loads(then.replace(stored.home, str(stored.folder)))


def test_the_robot_loaders_give_every_episode_and_window(stored, in_place):
    for split in SPLITS:
        release = loaders.Release(f"{stored.home}/out/manifests/dojo", split)
        for id_, row in zip(release, stored.rows("dojo", split), strict=True):
            with release.open(id_) as episode:
                assert (id_, episode.steps) == (row["episode_id"], row["steps"])
    windows = loaders.MultiViewDataset(
        f"{stored.home}/out/manifests/arms/train.jsonl", shuffle=False
    )
    rows = stored.rows("arms", "train")
    assert len(windows) == sum(row["windows"] for row in rows)
    for name, loader in (("dojo", loaders.Release), ("talks", loaders.SampleTars)):
        assert len(loader(open_dataset(f"{stored.home}/out", name).rows.head(1))) == 1
    chosen = open_dataset(f"{stored.home}/out", "arms").rows.head(1)
    assert len(loaders.MultiViewDataset(chosen)) == rows[0]["windows"]
    assert (windows[0]["__key__"], windows[0]["cameras"]) == (rows[0]["key"], rows[0]["cameras"])


def test_a_stored_tensor_is_served_without_its_audio(stored, in_place, monkeypatch):
    (index,) = stored.folder.glob("out/cspace/**/index.json")
    (clip,) = json.loads(index.read_bytes())["clips"]
    name, row = next(
        (name, row)
        for name in stored.speech_datasets
        for row in stored.rows(name, clip["split"])
        if row["id"] == clip["id"]
    )

    def window(**options):
        windows = loaders.CSpaceDataset(
            f"{stored.home}/out/manifests/{name}/{clip['split']}.jsonl",
            CSpace(nodes=4, sample_rate=1000),
            max_duration=1,
            augment=False,
            **options,
        )
        return windows[stored.rows(name, clip["split"]).index(row)]["values"]

    tensor = np.load(index.parent / clip["file"])[0]
    np.testing.assert_allclose(window(use_stored=False), tensor, atol=1e-4)
    monkeypatch.delattr("tahqiq.store.containers.blobs.BlobReader.read")
    assert np.array_equal(window(), tensor)


def test_status_and_why_tell_what_the_release_told(stored, in_place):
    printed = json.loads((stored.folder / "printed.json").read_bytes())
    status = json.loads(command("status", "--json", "-c", f"{stored.home}/out"))
    for now, then in zip(status["partitions"], printed["status"]["partitions"], strict=True):
        assert now.keys() >= then.keys()
        assert (now["key"], now["failure"]) == (then["key"], None)
    for now, then in zip(status["datasets"], printed["status"]["datasets"], strict=True):
        assert now.keys() >= then.keys()
        assert (now["name"], now["version"]) == (then["name"], then["version"])

    for id_, then in printed["why"].items():
        now = json.loads(command("why", id_, "--json", "-c", in_place))
        assert now.keys() >= then.keys()
        for key in ("id", "partition", "path", "sha256", "list", "row"):
            assert narrowed(now[key], then[key]) == then[key], (id_, key)
        assert (now["review"] or {}).get("action") == (then["review"] or {}).get("action"), id_


def test_the_report_shows_every_rejection_and_the_review(stored, in_place):
    page = f"{stored.home}/out/report/index.html"
    Store().delete(page)
    command("report", "-c", in_place)
    html = Store().read(page).decode()
    text = re.sub(r"<[^>]*>", "", html)
    for name in stored.datasets:
        for row in stored.rows(name, "rejected"):
            assert row["id"] in text
    for row in stored.rows("recited", *SPLITS):
        if "reviewed" in row["flags"]:
            assert row["id"] in html
    assert "A cough." in html


def test_every_export_is_written_and_the_stored_one_is_replaced(stored, in_place, tmp_path):
    texts = sorted(row["text"] for row in stored.rows("recited", "test"))
    for name in ("lhotse", "kaldi", "hf", "webdataset"):
        command("export", name, "--to", str(tmp_path / name), "--split", "test", "-c", in_place)
    cuts = pa.input_stream(tmp_path / "lhotse/cuts_test.jsonl.gz").read().splitlines()
    assert sorted(json.loads(cut)["supervisions"][0]["text"] for cut in cuts) == texts
    kaldi = (tmp_path / "kaldi/test/text").read_text().splitlines()
    assert sorted(line.partition(" ")[2] for line in kaldi) == texts
    assert sorted(pq.read_table(tmp_path / "hf/test/metadata.parquet")["text"].to_pylist()) == texts
    with tarfile.open(tmp_path / "webdataset/test/000000.tar") as tar:
        members = [tar.extractfile(m).read().decode() for m in tar if m.name.endswith(".txt")]
    assert sorted(members) == texts

    nemo = f"{stored.home}/out/exports/recited/nemo"
    assert bool(Store().stat(f"{nemo}/valid.json")) == bool(stored.rows("recited", "valid"))
    command("export", "nemo", "--to", nemo, "--split", "train", "-c", in_place)
    written = [json.loads(line) for line in Store().read(f"{nemo}/train.json").splitlines()]
    assert sorted(row["text"] for row in written) == sorted(
        row["text"] for row in stored.rows("recited", "train")
    )
    assert Store().stat(f"{nemo}/valid.json") is None


@only_with("53f6559")
def test_a_version_with_no_word_times_says_so(stored, in_place, tmp_path):
    with pytest.raises(ConfigError, match="has no word times"):
        export_dataset(open_dataset(f"{stored.home}/out", "recited"), "timings", tmp_path)


@only_with("e6a911d")
def test_every_version_opens_with_its_word_times_and_the_pin_holds(stored, in_place, tmp_path):
    folder = stored.folder / "out/manifests/recited"
    versions = sorted(path.name for path in folder.glob("versions/*"))
    assert len(versions) == 3
    (pinned,) = (path.name for path in folder.glob("pins/*"))
    command("gc", "--yes", "-c", in_place)
    data = open_dataset(f"{stored.home}/out", "recited", version=pinned)
    assert all(len(clip["audio"]) for clip in loaders.ClipDataset(data, "train"))

    for version in versions:
        data = open_dataset(folder / "versions" / version)
        words = pq.read_table(folder / "versions" / version / "words.parquet").to_pandas()
        assert len(words) > 50
        assert data.words[words.columns].to_json() == words.astype(data.words.dtypes).to_json()

    command("export", "timings", "--to", str(tmp_path), "-c", in_place)
    assert any("الوسواس" in path.read_text() for path in tmp_path.rglob("*.vtt"))
