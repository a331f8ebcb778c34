"""A dataset is the same version wherever its corpus and output lie."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.config import load_config
from tahqiq.core.errors import BadInputError
from tahqiq.datasets.diff import diff
from tahqiq.datasets.published import Dataset
from tahqiq.loaders import ClipDataset
from tahqiq.pipeline.derived import tensor_plan
from tahqiq.sources.hashing import Hasher
from tahqiq.store import Store
from tahqiq.store.roots import Relocation, moved_along
from tests.end_to_end.harness import write_talks
from tests.pipeline.builders import publish, read_every_clip, scripted, write_recitals
from tests.s3 import upload


@pytest.fixture
def home(tmp_path):
    """Holds a project with two versions, both with cuts, and the second with a rejection."""
    home = tmp_path / "home"
    write_recitals(home / "audio/A")
    publish(scripted(home))
    write_recitals(home / "audio/B", slowness=4)
    (home / "audio/B/112004.wav").symlink_to("nothing")
    publish(scripted(home))
    return home


def versions_in(output):
    return Store().list(f"{output}/manifests/default/versions").folders


def contents(folders):
    return [Store().read(file.path) for folder in folders for file in Store().walk(folder)]


def stages_run_by(project):
    ran, stages = set(), project.stages

    def watched(stage):
        return replace(stage, run=lambda *given: ran.add(stage.name) or stage.run(*given))

    project.stages = lambda partition: [*map(watched, stages(partition))]
    return ran


@pytest.mark.parametrize("move", ["together", "corpus", "output", "bucket"])
def test_versions_open_and_a_run_redoes_no_work(home, tmp_path, move, request, monkeypatch):
    if move == "bucket":  # It holds no links.
        (home / "audio/B/112004.wav").unlink()
    last = publish(scripted(home))
    stored = contents(versions_in(home / "out"))
    new = request.getfixturevalue("s3") if move == "bucket" else tmp_path / 'a "new" بيت'
    if move == "bucket":
        upload(home, new)
        shutil.rmtree(home)
    else:
        new.mkdir()
        for name in {"corpus": ["audio"], "output": ["out"]}.get(move, ["audio", "out"]):
            (home / name).rename(new / name)
        monkeypatch.setattr(Hasher, "_digests", only_the_link)
    audio = f"{home if move == 'output' else new}/audio"
    output = f"{home if move == 'corpus' else new}/out"
    roots = {"studio": audio} if move == "corpus" else None
    for version in versions_in(output):
        assert read_every_clip(Dataset.open(version, roots=roots))

    project = scripted(tmp_path, audio, output=output)
    ran = stages_run_by(project)
    moved = publish(project)
    assert moved.card.version == last.card.version
    assert ran <= {"files", "verified", "cuts"}
    assert contents(versions_in(output)) == stored
    for version in versions_in(output):
        assert read_every_clip(Dataset.open(version))
    assert len(ClipDataset(moved.location("train.jsonl"))[0]["audio"])

    card = json.loads(Store().read(f"{moved.folder}/dataset.json"))
    for name in ("train", "rejected"):
        copy = Store().read(f"{moved.folder}/{name}.jsonl")
        assert hashlib.sha256(copy).hexdigest() == card["files"][f"{name}.jsonl"]
        rows = [json.loads(line) for line in copy.splitlines()]
        assert rows == list(moved.rows(name))
        assert all(Store().stat(row["path"]) for row in rows)
        assert all(Store().stat(row["origin"]["path"]) for row in rows if row["origin"])


def test_a_copy_that_is_run_afresh_gives_the_same_version(home, tmp_path):
    shutil.copytree(home / "audio", tmp_path / "copy", symlinks=True)
    first, afresh = (
        Dataset.open(home / "out/manifests/default"),
        publish(scripted(tmp_path, "copy")),
    )
    assert (afresh.card.version, diff(first, afresh).changes) == (first.card.version, [])


def only_the_link(hasher, entry, with_md5, digests=Hasher._digests):
    assert entry.name == "112004.wav", "A file that was only renamed was hashed again."
    return digests(hasher, entry, with_md5)


def test_an_old_version_stays_with_its_own_corpus(home):
    old = Dataset.open(home / "out/manifests/default")
    write_recitals(home / "other/A", slowness=5)
    publish(scripted(home, "other"))
    assert len(read_every_clip(Dataset.open(old.location("train.jsonl")))) == 10
    with pytest.raises(BadInputError, match=r"no source 'studoi'\. It has studio"):
        Dataset.open(old.folder, roots={"studoi": home})


def test_tensors_are_planned_from_where_the_corpus_is_now(home):
    tensor_plan(scripted(home, cspace={"max_gb": 1}))
    (home / "audio").rename(home / "sound")
    publish(project := scripted(home, "sound", cspace={"max_gb": 1}))
    recordings = tensor_plan(project).choice.recordings
    assert recordings
    assert all(Store().stat(recording.blob.path) for recording in recordings)


def test_the_members_of_tars_follow_their_source(tmp_path):
    def run(path):
        sources = [
            {"name": "talks", "kind": "sample_tars", "path": path, "check_transcripts": False}
        ]
        return publish(scripted(tmp_path, sources=sources))

    write_talks(tmp_path / "tars")
    before = run("tars")
    (tmp_path / "tars").rename(tmp_path / "shards")
    after = run("shards")
    assert after.card.version == before.card.version
    members = [member for row in read_every_clip(after) for member in row.members]
    assert {member.path.split("/")[-2] for member in members} == {"shards"}


def test_audio_beside_its_labels_follows_them(tmp_path):
    def run(name):
        sources = [{"name": "phones", "kind": "crowd", "path": f"{name}/labels/tlog.jsonl"}]
        return publish(scripted(tmp_path, sources=sources))

    write_recitals(tmp_path / "old/audio/tlog/00000")
    (labels := tmp_path / "old/labels/tlog.jsonl").parent.mkdir()
    labels.write_text('{"file": "112002.wav", "shard": 0, "sura": 112, "aya": 2}\n')
    before = run("old")
    (tmp_path / "old").rename(tmp_path / "new")
    roots = {"phones": tmp_path / "new/labels/tlog.jsonl"}
    assert read_every_clip(Dataset.open(before.folder, roots=roots))
    after = run("new")
    assert (after.card.version, len(read_every_clip(after))) == (before.card.version, 3)


def test_saved_settings_follow_their_output(tmp_path):
    write_recitals(tmp_path / "new/audio/A")
    (saved := tmp_path / "new/out/last-run.yaml").parent.mkdir()
    source = {"name": "studio", "kind": "reciters", "path": f"{tmp_path}/old/audio"}
    saved.write_text(json.dumps({"output": f"{tmp_path}/old/out", "sources": [source]}))
    config = load_config(saved)
    assert (config.output, config.sources[0].path) == (str(saved.parent), f"{tmp_path}/new/audio")


@pytest.mark.parametrize(
    ("root", "old", "new", "expected"),
    [
        ("/p/audio", "/p/out", "/q/r/out", "/q/r/audio"),
        ("/p", "/p/out", "s3://bucket/x/out", "s3://bucket/x"),
        ("/audio", "/p/out", "s3://bucket/out", None),
        ("s3://other/audio", "s3://bucket/out", "/p/q/r/out", None),
        ("/p/audio", "s3://bucket/out", "/p/q/r/out", None),
    ],
)
def test_a_root_moves_along_but_never_out_of_a_bucket(root, old, new, expected):
    assert moved_along(root, old, new) == expected


_NAMES = st.text('ab.é"\\ ', min_size=1, max_size=3).filter(lambda name: name[-1] != " ")
_FOLDERS = st.lists(_NAMES, min_size=1, max_size=3).map(lambda names: "/" + "/".join(names))


@given(_FOLDERS, _FOLDERS, _FOLDERS)
def test_relocating_changes_the_start_of_a_path_and_no_label(old, new, file):
    def line(path):
        row = {"path": path, "text": f'"path":"{old}/'}
        return json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode()

    moved = Relocation({"studio": old}, {"studio": new})
    assert moved.json(line(old + file)) == line(new + file)
    assert moved.json(line(f"{old}x{file}")) == line(f"{old}x{file}")


def test_roots_that_change_places_move_at_once_in_messages_and_settings():
    moved = Relocation({"a": "/a", "b": "/b", "c": "/a/c"}, {"a": "/b", "b": "/a"})
    assert (
        moved.message("/a/1 repeats /b/1 and /a/c/1 in x/a.")
        == "/b/1 repeats /a/1 and /a/c/1 in x/a."
    )
    assert moved.settings({"lists": ["/a", "/ab", 1]}) == {"lists": ["/b", "/ab", 1]}


@given(_FOLDERS, _FOLDERS)
def test_a_rejection_follows_its_root_wherever_the_message_names_it(old, new):
    def line(root):
        detail = f"{root}/a: ({root}/b), '{root}/c'\n{root}/d, and not {old}x/e in {root}."
        row = {"detail": detail, "text": f"a {old}/f"}
        return json.dumps(row, ensure_ascii=False, separators=(",", ":")).encode()

    assert Relocation({"studio": old}, {"studio": new}).json(line(old)) == line(new)
