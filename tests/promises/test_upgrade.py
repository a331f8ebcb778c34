"""The first run after an upgrade keeps people's decisions, and each recording's split and words."""

import json
import shutil

import pytest

from tahqiq.config import load_config
from tahqiq.listen.frame_cache import FrameCache
from tahqiq.listen.load import open_listener
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tests.audio.builders import ID3V1
from tests.end_to_end.harness import tahqiq
from tests.promises.stored import LISTS, only_with
from tests.promises.surface import narrowed

_PART = {"numbering": "hafs", "word": 1, "word_end": 3}
FIXED = {
    "studio/Low/112003": {"sura": 112, "aya": 3, "aya_end": 3, **_PART},
    "studio/Plain/114/114004": {"sura": 114, "aya": 4, "aya_end": 4, **_PART},
}
"""Gives, by id, the fields of stored rows that a fix in CHANGELOG.md changes."""

RECITED = "studio", "phones", "iqra"
REWORDED = ("detail",)
"""These fields hold sentences for people, which any release may put better."""


class Unasked:
    """Stands for the real listener, whose identity keys the cache, and fails at any question."""

    def __init__(self, listener):
        self.identity, self.window_seconds = listener.identity, listener.window_seconds

    def transcribe(self, *question):
        pytest.fail("The listener was asked what the release had already heard.")

    score = transcribe


def run_every_stage(config_file, last=None):
    config = load_config(config_file)
    project = Project(config, listener=lambda: Unasked(open_listener(config.listen)))
    for partition in project.partitions():
        for stage in project.stages(partition):
            project.run_stage(partition, stage.name)
            if stage.name == last:
                break


def publish(config_file):
    project = Project(load_config(config_file))
    for dataset in DatasetState.of(project, project.survey()):
        assert not any(outcome.problems for outcome in dataset.publish())


def rows_by_id(home, stored):
    """Returns the rows of every dataset, each with its list, as if they lay in the first home."""
    rows = {}
    for dataset in stored.datasets:
        for name in LISTS:
            lines = Store().read(f"{home}/out/manifests/{dataset}/{name}.jsonl").decode()
            for row in map(json.loads, lines.replace(str(home), stored.home).splitlines()):
                if repair := row.get("repair"):
                    del repair["evidence"]
                rows[row["id"]] = {key: row[key] for key in row if key not in REWORDED}
                rows[row["id"]]["list"] = name
    return rows


def assert_the_same_rows(now, then):
    """A new aligner may cut or doubt a recitation, but gives no other words and no other split."""
    expected = {id_: row | FIXED.get(id_, {}) for id_, row in then.items()}
    others = {id_: row for id_, row in expected.items() if row["source"] not in RECITED}
    assert {id_: narrowed(now[id_], row) for id_, row in others.items()} == others

    def recordings(rows):
        """Says of each recording whether its kept rows are in test."""
        kept = (row for row in rows.values() if row["list"] != "rejected")
        return {((row.get("origin") or row)["id"], row["list"] == "test") for row in kept}

    tested = dict(recordings(then))
    assert {
        id_: is_test for id_, is_test in recordings(now) if tested.get(id_, is_test) != is_test
    } == {}
    whole = {id_: row for id_, row in expected.items() if "text" in row and not row.get("word")}
    same = [id_ for id_ in whole if "text" in now.get(id_, {}) and not now[id_].get("word")]
    assert len(same) >= 0.9 * len(whole)
    for id_ in same:
        fields = [name for name in ("text", "sura", "aya", "list") if name in whole[id_]]
        assert [now[id_][name] for name in fields] == [whole[id_][name] for name in fields], id_


def assert_decisions_in_force(rows):
    """Spells out what the review files of e6a911d's project decide, on whole files and on cuts."""
    rows = {id_.partition("/")[2].partition("-")[0]: row for id_, row in rows.items()}
    assert {name for name, row in rows.items() if row.get("reason") == "review"} == {
        "Low/001002",
        "Plain/106",
        "Plain/113/113002",
        "Plain/114/114001",
        "phone_1",
        "Twin/108/108002",
    }
    for name in ("phone_2", "Low/001004", "Plain/113/113001"):  # spared by `only`, or cleared
        assert (rows[name]["list"], rows[name].get("flags")) == ("train", []), name
    labels = {
        "High/112001": "قل هو الله احد",
        "High/112002": "الله الصمد",
        "Low/001003": "الرحمن علم القرءان",
        "Low/112003": "لم يلد ولم",
        "Plain/112": "قل هو الله احد الله الصمد لم يلد ولم يولد ولم يكن له كفوا احد",
        "Plain/114/114002": "ملك الناس",
        "Plain/114/114003": "ملك يوم الدين",
        "Plain/114/114004": "من شر الوسواس",
    }
    for name, text in labels.items():
        assert (rows[name]["text"], "reviewed" in rows[name]["flags"]) == (text, True), name
    assert rows["Plain/114/114005"]["origin"]["end"] == 13.321
    assert rows["Plain/114/114006"]["origin"]["start"] == 13.321
    assert rows["Plain/113/113005"]["origin"]["end"] == 15.223


@only_with("e6a911d")
@pytest.mark.parametrize("keeps_tables", [True, False])
def test_an_upgrade_measures_nothing_again_and_keeps_the_decisions_and_the_rows(
    stored, in_place, s3_proxy, moto_port, tmp_path, keeps_tables
):
    """What is not fetched cannot be decoded. With the tables gone, the caches serve."""
    if not keeps_tables:
        stored.put_back(moto_port, without=["stages/*/*/[!h]*", "stages/*/*/*/[!h]*"])

    run_every_stage(in_place, last="durations")
    read = [get.path for get in s3_proxy.gets() if get.path.endswith((".mp3", ".flac"))]
    # This one was rejected as cut short, and only its header shows that it is no paused recording.
    assert [path for path in read if not path.endswith("/Low/112004.mp3")] == []

    run_every_stage(in_place)
    if keeps_tables:
        tahqiq("run", in_place, cwd=tmp_path)
    else:
        publish(in_place)
    now = rows_by_id(stored.home, stored)
    assert_decisions_in_force(now)
    assert_the_same_rows(now, rows_by_id(stored.folder, stored))


@only_with("e6a911d")
def test_decisions_hold_though_every_tag_was_edited_before_the_upgrade(stored, tmp_path):
    """The tables are gone, as after a run on the new tags. The manifests and the cache serve."""
    moved = shutil.copytree(stored.folder, tmp_path / "moved")
    shutil.rmtree(moved / "out/stages")
    config = moved / "tahqiq.yaml"
    config.write_text(config.read_text().replace(stored.home, "."))
    for file in moved.glob("corpus/**/*.mp3"):
        if file.parent.name in ("Low", "High", "Plain", "Twin"):
            file.write_bytes(file.read_bytes() + ID3V1)
    for listing in moved.glob("corpus/**/*.md5"):
        listing.unlink()

    run_every_stage(config)
    publish(config)
    now, then = rows_by_id(moved, stored), rows_by_id(stored.folder, stored)
    assert now["studio/Low/001002"]["sha256"] != then["studio/Low/001002"]["sha256"]
    assert_decisions_in_force(now)


@only_with("53f6559")
def test_a_project_from_before_the_aligner_is_not_transcribed_or_measured_again(
    stored, in_place, tmp_path
):
    """The project is copied to a folder, so that every stage is due and only the caches serve."""
    moved = shutil.copytree(stored.folder, tmp_path / "moved")
    config = moved / "tahqiq.yaml"
    config.write_text(config.read_text().replace(stored.home, "."))

    run_every_stage(config)
    tahqiq("run", cwd=moved)
    tahqiq("gc", "--yes", cwd=moved)
    for name in stored.datasets:
        assert len([*moved.glob(f"out/manifests/{name}/versions/*")]) == 1

    now, then = rows_by_id(moved, stored), rows_by_id(stored.folder, stored)
    assert_the_same_rows(now, then)
    # That release measured no noise, so a figure for it would come from measuring again.
    assert [row["snr_db"] for row in now.values() if "channel" in row] == [None, None]


@only_with("e6a911d")
def test_every_cached_frame_of_the_release_opens(stored, tmp_path):
    """No run asks for them, as they are of other weights."""
    cache = shutil.copytree(stored.folder / "out/cache", tmp_path / "cache")
    entries = (path for path in cache.glob("v1/frames/*/*") if '"data"' in path.read_text())
    keys = [path.parent.name + path.stem for path in entries]  # The others only count parts.
    frames = FrameCache(Store(), str(tmp_path)).get_many(keys)
    assert len(keys) > 10
    assert all(len(each.greedy()) for each in frames)
