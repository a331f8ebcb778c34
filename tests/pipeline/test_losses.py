"""Data that is out of reach holds back the next version. Data that was deleted does not."""

import shutil
from pathlib import Path

import pytest

from tahqiq.cli import summary
from tahqiq.cli.status import status
from tahqiq.core.errors import BadInputError
from tahqiq.datasets.diff import diff
from tahqiq.pipeline.planner import Planner, RunHistory
from tahqiq.store import Store
from tests.end_to_end.harness import manifest_bytes, write_reciter, write_talks
from tests.pipeline.builders import only_dataset, prepare, publish, scripted, write_recitals
from tests.robots.builders import core, write_release
from tests.s3 import upload


def project(folder, **settings):
    return scripted(folder, listen={"studio": "none"}, **settings)


@pytest.fixture
def folder(tmp_path):
    for name in "AB":
        write_reciter(tmp_path / "audio" / name)
    publish(project(tmp_path))
    return tmp_path


def files_of(folder):
    return sorted((folder / "audio/B").iterdir())


def link_to_nothing(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    path.symlink_to(path.with_name("unmounted"))


def emptied(folder):
    for file in files_of(folder):
        file.unlink()
    (folder / "audio/B/.DS_Store").touch()


LOSSES = {
    "emptied": (4, emptied),
    "a link to nothing": (4, lambda folder: link_to_nothing(folder / "audio/B")),
    "links to nothing": (4, lambda folder: [*map(link_to_nothing, files_of(folder))]),
    "unreadable": (3, lambda folder: [file.write_bytes(b"") for file in files_of(folder)[1:]]),
}


@pytest.mark.parametrize("how", LOSSES)
def test_the_last_dataset_stays_until_it_is_told_to_go_on(folder, how, capsys):
    before = manifest_bytes(folder / "out")
    count, lose = LOSSES[how]
    lose(folder)
    said = f"{count} of its 4 published files are gone or unreadable, such as {folder}/audio/B/"
    for settings in ({}, {"allow_incomplete": True}):
        with pytest.raises(BadInputError, match=f"(?s)studio/B: .*{said}.*--allow-missing"):
            publish(project(folder, **settings))
    assert manifest_bytes(folder / "out") == before
    status(project(folder), as_json=False)
    assert said in capsys.readouterr().out

    assert publish(project(folder, allow_missing=True)).card.counts["train"] < 6
    assert only_dataset(project(folder)).artifact.is_current()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda folder: shutil.rmtree(folder / "audio/B"), "4 removed (4 of studio/B)"),
        (lambda folder: [f.unlink() for f in files_of(folder)[1:]], "3 removed (studio/B/112002, "),
        (lambda folder: (folder / "audio/B").rename(folder / "audio/C"), "4 removed (4 of studio"),
        (lambda folder: link_to_nothing(files_of(folder)[0]), "1 rejected (studio/B/112001)"),
        (lambda folder: [(folder / f"audio/B/11300{n}.wav").touch() for n in range(6)], "6 added"),
    ],
)
def test_a_deletion_a_new_name_or_a_few_bad_files_are_published_and_named(folder, change, said):
    before = only_dataset(project(folder)).published()
    change(folder)
    assert said in str(diff(before, publish(project(folder))))


def test_a_reciter_that_the_config_leaves_out_is_no_loss(folder):
    only_a = {"name": "studio", "kind": "reciters", "path": "audio", "reciters": ["A"]}
    assert publish(project(folder, sources=[only_a])).card.counts["found"] == 4


def test_a_link_above_the_reciters_and_an_empty_source_are_losses(tmp_path):
    write_reciter(tmp_path / "audio/A")
    write_reciter(tmp_path / "audio/hafs/B")
    publish(project(tmp_path))
    link_to_nothing(tmp_path / "audio/hafs")
    (tmp_path / "out/manifests/default/dataset.json").write_bytes(bytes(9))
    with pytest.raises(BadInputError, match=r"4 of its 4 published .*audio/hafs/B/"):
        publish(project(tmp_path))
    shutil.rmtree(tmp_path / "audio")
    (tmp_path / "audio").mkdir()
    with pytest.raises(BadInputError, match="take 'studio' out of `sources`"):
        publish(project(tmp_path))


def test_an_empty_mount_point_is_a_loss_whether_a_folder_of_reciters_or_a_source(tmp_path):
    for name in ("audio/A", "audio/disk/B", "audio/disk/C", "more/D"):
        write_reciter(tmp_path / name, ayat=[2])
    sources = [{"name": name, "kind": "reciters", "path": name} for name in ("audio", "more")]
    publish(project(tmp_path, sources=sources))
    for name in ("audio/disk/B", "audio/disk/C", "more/D"):
        shutil.rmtree(tmp_path / name)
    with pytest.raises(BadInputError, match=r"(?s)audio/disk/B: 1 of.*more/D: 1 of"):
        publish(project(tmp_path, sources=sources[:1]))
    for name in ("audio/disk", "more"):
        (tmp_path / name).rmdir()
    assert publish(project(tmp_path, sources=sources[:1])).card.counts["found"] == 1


def write_reciters(folder):
    for name in "AB":
        write_reciter(folder / name)


def write_releases(folder):
    for seed, name in enumerate("AB"):
        write_release(folder / name, {"stack-1": core(seed)})


@pytest.mark.parametrize("place", ["folder", "bucket"])
@pytest.mark.parametrize(
    ("kind", "write", "lost"),
    [
        ("reciters", write_reciters, "B"),
        ("release", write_releases, "A"),
    ],
)
def test_every_kind_of_source_is_protected_alike_in_a_folder_and_a_bucket(
    tmp_path, request, place, kind, write, lost
):
    write(tmp_path / "corpus")
    path = str(tmp_path / "corpus")
    if place == "bucket":
        path = upload(tmp_path / "corpus", f"{request.getfixturevalue('s3')}/corpus")
    sources = [{"name": "own", "kind": kind, "path": path}]
    before = publish(project(tmp_path, sources=sources)).card
    for file in Store().walk(path):
        if file.path.startswith(f"{path}/{lost}"):
            Store().delete(file.path)
    with pytest.raises(BadInputError, match=f"own/{lost}: .* gone or unreadable"):
        publish(project(tmp_path, sources=sources))
    after = publish(project(tmp_path, sources=sources, allow_missing=True)).card
    assert 0 < after.counts["found"] < before.counts["found"]


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_one_tar_that_is_deleted_is_a_plain_removal(tmp_path, request, place):
    write_talks(tmp_path / "corpus")
    path = str(tmp_path / "corpus")
    if place == "bucket":
        path = upload(tmp_path / "corpus", f"{request.getfixturevalue('s3')}/corpus")
    sources = [{"name": "own", "kind": "sample_tars", "path": path, "check_transcripts": False}]
    before = publish(project(tmp_path, sources=sources)).card.counts["found"]
    Store().delete(f"{path}/batch_1.tar")
    assert 0 < publish(project(tmp_path, sources=sources)).card.counts["found"] < before


def test_files_that_a_cap_left_out_do_not_hide_a_loss(folder):
    capped = {"split": {"max_hours_per_reciter": 4 / 3600}}
    for row in publish(project(folder, **capped)).rows("train"):
        Path(row["path"]).write_bytes(b"")
    with pytest.raises(BadInputError, match="1 of its 1 published"):
        publish(project(folder, **capped))


def test_labelled_clips_that_are_all_gone_are_a_loss(tmp_path):
    write_recitals(tmp_path / "crowd/clips")
    labels = "file,sura,aya\nclips/112002.wav,112,2\nclips/112003.wav,112,3\n"
    (tmp_path / "crowd/labels.csv").write_text(labels)
    sources = [{"name": "phones", "kind": "crowd", "path": "crowd"}]
    publish(scripted(tmp_path, sources=sources))
    shutil.rmtree(tmp_path / "crowd/clips")
    with pytest.raises(BadInputError, match="3 of its 3 published files"):
        publish(scripted(tmp_path, sources=sources))


def test_the_sensor_tries_again_once_the_empty_folder_is_deleted(folder):
    def task():
        (due,) = Planner(project(folder), is_unattended=True).due(RunHistory())
        return due

    emptied(folder)
    refused = task()
    shutil.rmtree(folder / "audio/B")
    assert (task().job, task().signature != refused.signature) == (refused.job, True)


def test_keeping_nothing_and_an_empty_valid_split_are_warned_of(folder, capsys):
    assert only_dataset(project(folder)).published().card.shortfalls == [
        "Valid is empty. Raise `split.valid_fraction`, or add data."
    ]
    assert publish(project(folder, split={"valid_fraction": 0})).card.shortfalls == []
    strict = project(folder, clips={"min_duration": 10})
    prepare(strict)
    summary.show_partition(strict.survey()[0], None)
    assert capsys.readouterr().err.startswith("! studio/A: 0 of 4 kept, 4 duration")
    assert publish(strict).card.shortfalls[0].startswith("Nothing was kept.")
