"""What a release stored opens whole, and nothing that it heard or measured is done again."""

import json
import re
import shutil
import tarfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from tahqiq import loaders, open_dataset
from tahqiq.audio.decode import decode
from tahqiq.cli.app import app
from tahqiq.config import load_config
from tahqiq.core.errors import ConfigError
from tahqiq.cspace import CSpace
from tahqiq.datasets.published import Dataset
from tahqiq.export.formats import export_dataset
from tahqiq.listen.load import open_listener
from tahqiq.pipeline.garbage import collect, find_garbage
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tahqiq.store.tables import from_table, to_table
from tests.end_to_end.harness import tahqiq
from tests.pipeline.builders import read_every_clip
from tests.promises.surface import narrowed
from tests.s3 import client

BUCKET = "released-project"
HOME = f"s3://{BUCKET}"
SPLITS = ("train", "valid", "test")
RETIRED = ("opening", "opening_transcript", "readings")
"""No rule reads these scores now. Their stages are made again, from the aligner's frames."""
DATASETS = ("recited", "talks", "dojo", "arms")


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Unpacks the project that `make_project.py` made with the release. Tests only read it."""
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).parent / "53f6559/project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def _uploaded(stored, moto_port):
    server = client(moto_port)
    server.create_bucket(Bucket=BUCKET)
    for path in filter(Path.is_file, stored.rglob("*")):
        key = path.relative_to(stored).as_posix()
        server.put_object(Bucket=BUCKET, Key=key, Body=path.read_bytes())


@pytest.fixture
def in_place(stored, _uploaded, s3, tmp_path, monkeypatch):
    """Gives the config of the project, which is back in its bucket as the release left it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return str(stored / "tahqiq.yaml")


def rows_in(folder, dataset, *lists):
    files = (folder / f"out/manifests/{dataset}/{name}.jsonl" for name in lists)
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def bytes_of(stored, place):
    data = (stored / place["path"].removeprefix(f"{HOME}/")).read_bytes()
    return data[place["offset"] :][: place["size"]] if place["member"] else data


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_it_names_no_folder_of_any_machine(stored):
    for path in filter(Path.is_file, stored.rglob("*")):
        text = path.read_bytes().decode(errors="replace")
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            text = f"{table.schema.metadata} {table.to_pylist()}"
        assert not re.search(r"(?<![\w/])/(home|opt|root|tmp|Users|work)/", text), path


def test_the_speech_loaders_give_every_clip(stored, in_place):
    for name in ("recited", "talks"):
        card = json.loads((stored / f"out/manifests/{name}/dataset.json").read_bytes())
        for split in SPLITS:
            rows = rows_in(stored, name, split)
            clips = loaders.ClipDataset(
                f"{HOME}/out/manifests/{name}/versions/{card['version']}", split
            )
            assert (len(clips), clips.version) == (card["counts"][split], card["version"])
            for number, (row, clip) in enumerate(zip(rows, clips, strict=True)):
                assert json.dumps(clips.row(number)) == json.dumps(row)
                assert clips.tokens.decode(clip["tokens"].tolist()) == clip["text"] == row["text"]
                assert np.array_equal(clip["audio"], decode(bytes_of(stored, row), 16_000).wave)

    samples = [
        s for split in SPLITS for s in loaders.SampleTars(f"{HOME}/out/manifests/talks", split)
    ]
    assert {sample["id"]: sample["features"]["raw_audio"] for sample in samples} == {
        row["id"]: bytes_of(stored, row) for row in rows_in(stored, "talks", *SPLITS)
    }


@pytest.mark.parametrize("name", DATASETS)
def test_a_version_opens_with_a_new_root_or_moved_with_its_corpus(stored, in_place, tmp_path, name):
    """It is copied from a bucket to a folder, alone and then with all that lay beside it."""
    card = json.loads((stored / f"out/manifests/{name}/dataset.json").read_bytes())
    sources = card["settings"]["sources"]
    roots = {source["name"]: source["path"].replace(HOME, str(stored)) for source in sources}
    alone = shutil.copytree(stored / f"out/manifests/{name}", tmp_path / name)
    pinned = Dataset.open(alone / "versions" / card["version"], roots=roots)
    then = json.dumps(rows_in(stored, name, *SPLITS)).replace(HOME, str(stored))
    assert [row for split in SPLITS for row in pinned.rows(split)] == json.loads(then)
    assert read_every_clip(pinned)

    def nowhere(self, location, stat=Store.stat):
        return None if location.startswith(HOME) else stat(self, location)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "stat", nowhere)
        assert Dataset.open(stored / f"out/manifests/{name}").roots == pinned.roots


def test_the_robot_loaders_give_every_episode_and_window(stored, in_place):
    for split in SPLITS:
        release = loaders.Release(f"{HOME}/out/manifests/dojo", split)
        for id_, row in zip(release, rows_in(stored, "dojo", split), strict=True):
            with release.open(id_) as episode:
                assert (id_, episode.steps) == (row["episode_id"], row["steps"])
    windows = loaders.MultiViewDataset(f"{HOME}/out/manifests/arms/train.jsonl", shuffle=False)
    rows = rows_in(stored, "arms", "train")
    assert len(windows) == sum(row["windows"] for row in rows)
    for name, loader in (("dojo", loaders.Release), ("talks", loaders.SampleTars)):
        assert len(loader(open_dataset(f"{HOME}/out", name).rows.head(1))) == 1
    chosen = open_dataset(f"{HOME}/out", "arms").rows.head(1)
    assert len(loaders.MultiViewDataset(chosen)) == rows[0]["windows"]
    assert (windows[0]["__key__"], windows[0]["cameras"]) == (rows[0]["key"], rows[0]["cameras"])


def test_a_stored_tensor_is_served_without_its_audio(stored, in_place, monkeypatch):
    (index,) = stored.glob("out/cspace/**/index.json")
    (clip,) = json.loads(index.read_bytes())["clips"]
    name, row = next(
        (name, row)
        for name in ("recited", "talks")
        for row in rows_in(stored, name, clip["split"])
        if row["id"] == clip["id"]
    )

    def window(**options):
        windows = loaders.CSpaceDataset(
            f"{HOME}/out/manifests/{name}/{clip['split']}.jsonl",
            CSpace(nodes=4, sample_rate=1000),
            max_duration=1,
            augment=False,
            **options,
        )
        return windows[rows_in(stored, name, clip["split"]).index(row)]["values"]

    tensor = np.load(index.parent / clip["file"])[0]
    np.testing.assert_allclose(window(use_stored=False), tensor, atol=1e-4)
    monkeypatch.delattr("tahqiq.store.containers.blobs.BlobReader.read")
    assert np.array_equal(window(), tensor)


def test_every_stage_table_opens_with_all_its_values(stored, in_place):
    project, opened = Project(load_config(in_place)), set()
    for partition in project.partitions():
        for stage in project.stages(partition):
            if (path := stored / f"out/stages/{partition.key}/{stage.name}.parquet").exists():
                table = pq.read_table(path)
                read = to_table(stage.record, from_table(stage.record, table)).to_pylist()
                rows = table.to_pylist()
                for row, name in product(rows, RETIRED):
                    (row.get("evidence") or {}).pop(name, None)
                assert narrowed(read, rows) == rows, path
                opened.add(path)
    tables = set(stored.glob("out/stages/**/*.parquet"))
    assert {path.name for path in tables - opened} == {"hashes-v1.parquet"}


def test_status_and_why_tell_what_the_release_told(stored, in_place):
    printed = json.loads((stored / "printed.json").read_bytes())
    status = json.loads(command("status", "--json", "-c", f"{HOME}/out"))
    # A later stage may be due, as one was added or judges anew. What needs the files is not.
    for now, then in zip(status["partitions"], printed["status"]["partitions"], strict=True):
        assert now.keys() >= then.keys()
        assert (now["key"], now["found"], now["failure"]) == (then["key"], then["found"], None)
        assert now["stage"] not in ("files", "verified", "durations", "episodes", "windows")
    for now, then in zip(status["datasets"], printed["status"]["datasets"], strict=True):
        assert now.keys() >= then.keys()
        assert (now["name"], now["version"]) == (then["name"], then["version"])

    for id_, then in printed["why"].items():
        now = json.loads(command("why", id_, "--json", "-c", in_place))
        assert now.keys() >= then.keys()
        for key in ("id", "partition", "path", "sha256", "duration", "review", "list", "row"):
            assert narrowed(now[key], then[key]) == then[key], (id_, key)


def test_the_report_shows_every_rejection_and_the_review(stored, in_place):
    page = f"{HOME}/out/report/index.html"
    Store().delete(page)
    command("report", "-c", in_place)
    html = Store().read(page).decode()
    text = re.sub(r"<[^>]*>", "", html)
    for name in DATASETS:
        for row in rows_in(stored, name, "rejected"):
            assert row["id"] in text
    for decision in json.loads((stored / "review.json").read_bytes())["decisions"]:
        assert decision["sha256"] in html


def test_every_export_is_written_and_the_stored_one_is_replaced(stored, in_place, tmp_path):
    texts = sorted(row["text"] for row in rows_in(stored, "recited", "test"))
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

    with pytest.raises(ConfigError, match="has no word times"):
        export_dataset(Dataset.open(f"{HOME}/out/manifests/recited"), "timings", tmp_path / "times")

    nemo = f"{HOME}/out/exports/talks/nemo"
    assert Store().stat(f"{nemo}/valid.json")
    command(
        "export", "nemo", "--to", nemo, "--dataset", "talks", "--split", "train", "-c", in_place
    )
    (row,) = rows_in(stored, "talks", "train")
    assert json.loads(Store().read(f"{nemo}/train.json"))["text"] == row["text"]
    assert Store().stat(f"{nemo}/valid.json") is None


class Unasked:
    """Stands for the real listener, whose identity keys the cache, and fails at any question."""

    def __init__(self, listener):
        self.identity, self.window_seconds = listener.identity, listener.window_seconds

    def transcribe(self, *question):
        pytest.fail("The listener was asked what the release had already heard.")

    score = transcribe


def test_a_run_hears_and_measures_nothing_again_and_gives_the_same_rows(stored, in_place, tmp_path):
    """The project is copied to a folder, so that every stage is due and only the caches serve."""
    moved = Path(shutil.copytree(stored, tmp_path / "moved"))
    (moved / "tahqiq.yaml").write_text((stored / "tahqiq.yaml").read_text().replace(HOME, "."))
    config = load_config(moved / "tahqiq.yaml")

    def results():
        files = (moved / "out/cache").glob("*/*/*/*")
        kinds = ("sounds", "scores", "transcripts")
        return {file: file.stat().st_mtime_ns for file in files if file.parts[-3] in kinds}

    def refuse(*files, **options):
        pytest.fail("A clip was measured again.")

    before = results()
    project = Project(config, listener=lambda: Unasked(open_listener(config.listen)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tahqiq.audio.workers.DecoderPool.measure_each", refuse)
        for partition in project.partitions():
            for stage in project.stages(partition):
                project.run_stage(partition, stage.name)
    tahqiq("run", cwd=moved)
    assert results() == before != {}
    garbage = find_garbage(Project(config))
    assert {old.dataset for old in garbage.versions} == set(DATASETS)
    collect(Project(config), garbage)
    assert {file for file in before if file.parts[-3] == "sounds"} <= results().keys()

    for name in DATASETS:
        for listed in (*SPLITS, "rejected"):
            then = json.loads(json.dumps(rows_in(stored, name, listed)).replace(HOME, str(moved)))
            now = rows_in(moved, name, listed)
            if name == "recited":
                # The aligner gives its own flags and grounds, and cuts off other speech.
                now = [row for row in now if row.get("reason") != "other_speech"]
                judged = ("flags", "repair", "detail", "path", "sha256", "duration", "samples")
                then = [{key: row[key] for key in row if key not in judged} for row in then]
            assert narrowed(now, then) == then
