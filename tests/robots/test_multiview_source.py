import hashlib
import json
import os
import pickle

import numpy as np
import pytest

from tahqiq.cli.demo import robots as demo
from tahqiq.config import parse_config
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Split
from tahqiq.datasets.robots import MULTIVIEW
from tahqiq.loaders import MultiViewDataset
from tahqiq.robots import video as video_module
from tahqiq.sources.robots import multiview
from tahqiq.store import Store
from tests.builders import publish_items
from tests.containers.tars import write_tar
from tests.robots.builders import Corpus, annotation, remuxed, tars, video, write_shards
from tests.s3 import upload

STATES = demo.annotation(14, 0)["state"]


def corpus_of(folder, *shards, wdinfo=None, **settings):
    write_shards(folder / "corpus", *shards, **(wdinfo or {}))
    return Corpus(folder, "multiview", **settings)


def test_the_demo_set_loses_only_its_planted_sample(tmp_path):
    (planted,) = demo.write_multiview(tmp_path / "corpus")
    assert multiview.MultiViewSource.recognizes(Store(), str(tmp_path / "corpus"))
    assert not multiview.MultiViewSource.recognizes(Store(), str(tmp_path))
    dataset = Corpus(tmp_path, "multiview").publish()
    assert [row["id"] for row in dataset.rows("rejected")] == ["src/00000001/episode_008"]
    assert "episode_008" in planted
    row = next(dataset.rows("train"))
    assert (row["key"], row["frames"], row["windows"]) == ("episode_000", 28, 16)
    assert row["cameras"] == ["base_0", "base_1", "wrist"]


def test_one_missing_member_of_a_hundred_costs_one_sample(tmp_path):
    shard = tars([f"{number:03d}" for number in range(100)])
    del shard["videos/base_1"]["003.mp4"]
    dataset = corpus_of(tmp_path, shard, split={"valid_fraction": 0}).publish()
    rows = list(dataset.rows("train"))
    assert len(rows) == 99
    assert rows[0]["path"].endswith("videos/base_0/0.tar")
    assert rows[0]["sha256"] == hashlib.sha256(shard["videos/base_0"]["000.mp4"]).hexdigest()
    assert all(p["member"].startswith(row["key"]) for row in rows for p in row["parts"].values())
    (rejected,) = dataset.rows("rejected")
    assert (rejected["id"], rejected["reason"]) == ("src/0/003", "incomplete")
    assert "videos/base_1/0.tar" in rejected["detail"]


def test_members_are_joined_whatever_their_order_prefix_and_litter(tmp_path):
    shard = tars(["a.v1", "a.v2"])
    wrist = shard["videos/Wrist"]
    shard["videos/Wrist"] = {f"./{name[:-3]}MP4": wrist[name] for name in reversed(wrist)}
    shard["videos/Wrist"]["./._a.v1.MP4"] = b"junk"
    corpus = corpus_of(tmp_path, shard, wdinfo={"total_key_count": 2})
    assert [(item.key, item.rejection) for item in corpus.items()] == [
        ("a.v1", None),
        ("a.v2", None),
    ]
    assert [note.title for note in corpus.verified("0").notes] == ["Litter"]


def with_flipped_slice(data):
    start = data.index(b"moov") - 200
    return data[:start] + b"\xff" * 100 + data[start + 100 :]


TURNS = [[0, 0, 0, np.cos(t), np.sin(t), 0, 0] for t in np.linspace(0, 1, 14)]
BAD_NOTES = {
    "few states": (annotation(13), "damaged", "videos/Wrist has 14, 'state' has 13"),
    "few grips": (annotation(14, gripper_chunk=[0, 1]), "damaged", "there are 14 states"),
    "no gripper": (annotation(14, gripper_chunk=None), "incomplete", "Set gripper_key"),
    "quaternion": (annotation(14, state=TURNS), "damaged", "quaternion"),
    "named quaternion": (
        annotation(14, state=[{"pos": s[:3], "rot": s[3:]} for s in TURNS]),
        "damaged",
        "quaternion",
    ),
    "NaN": (annotation(14, state=[[np.nan] * 6] * 14), "damaged", "NaN"),
    "short state": (annotation(14, state=[[0] * 5] * 14), "damaged", "neither"),
    "late frame": (annotation(14, frame_ids=[0, 14]), "damaged", "from 0 to 13"),
    "skipped": (annotation(14, keys_to_skip=1), "excluded", "keys_to_skip"),
    "cut": (annotation(14)[:-5], "damaged", "is not JSON"),
    "pickle": (pickle.dumps({}), "damaged", "is not JSON"),
}
BAD_VIDEOS = {
    "few frames": (video(13), "damaged", "videos/Wrist has 13"),
    "cut video": (video(14)[:-400], "damaged", "bad.mp4 in videos/Wrist"),
    "torn frames": (with_flipped_slice(video(14)), "damaged", "bad.mp4 in videos/Wrist"),
    "empty": (b"", "damaged", "not a whole MP4"),
    "playlist": (b"ffconcat version 1.0\nfile other.mp4\n", "damaged", "not a whole MP4"),
}
FAULTS = {
    **{name: ("annotations", "bad.json", *fault) for name, fault in BAD_NOTES.items()},
    **{name: ("videos/Wrist", "bad.mp4", *fault) for name, fault in BAD_VIDEOS.items()},
    "twice": ("videos/Wrist", "bad.mkv", video(14), "duplicate", "'bad.mp4' and 'bad.mkv'"),
}


@pytest.mark.parametrize(("key", "member", "data", "reason", "words"), FAULTS.values(), ids=FAULTS)
def test_a_bad_sample_is_rejected_alone(tmp_path, key, member, data, reason, words):
    shard = tars(["bad", "good"])
    shard[key][member] = data
    bad, good = corpus_of(tmp_path, shard).items()
    assert (good.rejection, good.windows) == (None, 2)
    assert bad.rejection.reason == reason
    assert words in bad.rejection.detail


def test_a_video_cut_inside_its_frames_is_rejected_with_no_states_to_compare(tmp_path):
    whole = remuxed(video(14), tmp_path / "index-first.mp4", movflags="faststart")
    shard = {"videos": {"cut.mp4": whole[:-3], "whole.mp4": whole}}
    cut, kept = corpus_of(tmp_path, shard, load_action=False).items()
    assert "cut short" in cut.rejection.detail
    assert kept.frames == 14


@pytest.mark.parametrize(("limit", "value"), [("MAX_FRAMES", 13), ("MAX_FRAME_PIXELS", 3000)])
def test_a_video_past_a_limit_is_refused_by_name(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(video_module, limit, value)
    (sample,) = corpus_of(tmp_path, tars(["a"])).items()
    assert sample.rejection.reason == "too_large"
    assert f"limit of {value:,}" in sample.rejection.detail


def test_a_misspelt_gripper_key_names_the_fields_there_are(tmp_path):
    (sample,) = corpus_of(tmp_path, tars(["a"]), gripper_key="griper").items()
    assert "no 'griper'" in sample.rejection.detail
    assert "state, gripper_chunk, caption" in sample.rejection.detail


def test_an_episode_too_short_for_a_window_is_rejected(tmp_path):
    (sample,) = corpus_of(tmp_path, tars(["a"]), fps_downsample_ratio=2).items()
    assert "14 frames, and a window spans 25" in sample.rejection.detail


@pytest.mark.parametrize(
    "changes",
    [
        {"state": [{"position": s[:3], "rotation": s[3:]} for s in STATES]},
        {"state": [{"xyz": s[:3], "euler": s[3:]} for s in STATES]},
        {"state": [[*s, 0.5, "extra"] for s in STATES]},
        {"gripper_chunk": [1]},
        {"gripper_chunk": [[1]] * 14},
        {"gripper_chunk": [True] * 14},
    ],
)
def test_every_form_of_state_and_gripper_gives_the_same_actions(tmp_path, changes):
    shard = tars(["a", "b"])
    shard["annotations"]["a.json"] = annotation(14, gripper_chunk=1)
    shard["annotations"]["b.json"] = annotation(14, **{"gripper_chunk": 1, **changes})
    plain, other = corpus_of(tmp_path, shard).items()
    assert other.actions == plain.actions
    assert plain.actions.count == 24


@pytest.mark.parametrize("fault", ["cut at a member", "absent"])
def test_a_bad_tar_fails_its_own_shard(tmp_path, fault):
    corpus = corpus_of(tmp_path, tars(["a", "b"]), tars(["c", "d"]))
    tar = tmp_path / "corpus/videos/base_1/0.tar"
    if fault == "absent":
        tar.unlink()
    else:
        os.truncate(tar, corpus.partition("0")[1].parts[1].blob.offset - 512)
    with pytest.raises(BadInputError, match=f"{tar} is (cut short|missing)"):
        corpus.partition("0")
    assert [item.windows for item in corpus.partition("1")] == [2, 2]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"data_list": ["../0.tar"]}, "not a path inside"),
        ({"camera_ids": ["/base_0"]}, "not a path inside"),
        ({"data_list": ["0.tar", "./0.tar"]}, "twice"),
        ({"camera_ids": []}, "no camera_ids"),
        ({"data_keys": ["annotations"]}, "no 'videos'"),
        ({"root": None}, "root"),
    ],
)
def test_a_bad_wdinfo_is_a_partition_that_fails(tmp_path, fields, words):
    write_shards(tmp_path / "other", tars(["b"]))
    corpus = corpus_of(tmp_path, tars(["a"]), wdinfo=fields, more_wdinfos={"lab": "other"})
    assert corpus.source().names() == ["lab/0", "wdinfo.json"]
    with pytest.raises(BadInputError, match=f"corpus/wdinfo.json.*{words}"):
        corpus.partition("wdinfo.json")
    assert [item.id for item in corpus.partition("lab/0")] == ["src/lab/0/b"]


def test_a_list_of_wdinfos_is_told_where_it_belongs(tmp_path):
    source = {"name": "arms", "kind": "multiview", "path": ["a.json", "b.json"]}
    with pytest.raises(ConfigError, match="more_wdinfos"):
        parse_config({"sources": [source]}, str(tmp_path))


def test_a_missing_wdinfo_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match=r"wdinfo\.json does not exist"):
        Corpus(tmp_path, "multiview").source().names()


def test_a_relative_root_starts_at_the_wdinfo(tmp_path):
    (tmp_path / "index").mkdir()
    write_shards(tmp_path / "data", tars(["a"]), root="../data").rename(tmp_path / "index/v1.json")
    (sample,) = Corpus(tmp_path, "multiview", "index/v1.json").items()
    assert sample.blob.path == str(tmp_path / "data/videos/base_0/0.tar")


@pytest.mark.parametrize("tars_at", ["data/arms", "index/data/arms"])
def test_a_relative_root_in_a_bucket_may_be_a_key(tmp_path, s3, tars_at):
    wdinfo = write_shards(tmp_path / "data", tars(["a"]), root="data/arms")
    upload(tmp_path / "data", f"{s3}/{tars_at}")
    Store().write(f"{s3}/index/wdinfo.json", wdinfo.read_bytes())
    (sample,) = Corpus(tmp_path, "multiview", f"{s3}/index").items()
    assert (sample.blob.path, sample.rejection) == (f"{s3}/{tars_at}/videos/base_0/0.tar", None)


def test_the_root_key_overrides_the_wdinfo(tmp_path):
    wdinfo = write_shards(tmp_path / "data", tars(["a"]), root="gs://far/away")
    wdinfo = wdinfo.rename(tmp_path / "wdinfo.json")
    (sample,) = Corpus(tmp_path, "multiview", wdinfo, root="data").items()
    assert sample.blob.path == str(tmp_path / "data/videos/base_0/0.tar")
    assert len(MultiViewDataset(wdinfo, root=str(tmp_path / "data"))) == sample.windows


def test_a_single_view_set(tmp_path):
    shard = {"videos": {"a.mp4": video(14)}, "annotations": {"a.json": annotation(14)}}
    dataset = corpus_of(tmp_path, shard).publish()
    assert [row["cameras"] for row in dataset.rows("train")] == [["videos"]]
    assert MultiViewDataset(dataset.folder)[0]["video"].shape == (3, 13, 48, 64)


def test_the_source_may_override_the_keys(tmp_path):
    keys = {"data_keys": ["videos"], "camera_ids": ["Wrist"]}
    corpus = corpus_of(tmp_path, tars(["a"]), load_action=False, **keys)
    assert [part.data_key for part in corpus.items()[0].parts] == ["videos/Wrist"]
    assert "action_stats.json" not in corpus.publish().card.files
    with pytest.raises(BadInputError, match="turn load_action off"):
        Corpus(tmp_path, "multiview", **keys).items()


@pytest.mark.parametrize("claimed", [3, 4])
def test_total_key_count_is_compared_with_what_is_there(tmp_path, claimed):
    corpus = corpus_of(tmp_path, tars(["a", "b"]), tars(["c"]), wdinfo={"total_key_count": claimed})
    notes = [note for name in "01" for note in corpus.verified(name).notes if note.is_warning]
    warnings = corpus.publish().card.warnings
    assert len(notes) == len(warnings) == claimed - 3
    assert all("as 4, but 3 keys" in warning for warning in warnings)


def test_a_new_shard_reads_no_old_tar_again(tmp_path, monkeypatch):
    corpus_of(tmp_path, tars(["a"])).items()
    for key, members in tars(["b"]).items():
        write_tar(tmp_path / "corpus" / key / "1.tar", members)
    wdinfo = tmp_path / "corpus/wdinfo.json"
    wdinfo.write_text(wdinfo.read_text().replace('"0.tar"', '"0.tar", "1.tar"'))
    index_tar, read = multiview.index_tar, []
    monkeypatch.setattr(
        multiview, "index_tar", lambda *a, **k: read.append(a[1]) or index_tar(*a, **k)
    )
    corpus = Corpus(tmp_path, "multiview")
    assert [item.windows for item in corpus.items()] == [2, 2]
    assert {path[-5:] for path in read} == {"1.tar"}
    corpus.verified("0", rehash=True)
    assert len(read) == 8


def test_a_tar_that_rehashing_finds_damaged_stays_failed(tmp_path):
    corpus = corpus_of(tmp_path, tars(["a"]))
    corpus.items()
    # The corpus keeps its listing, and so the old stamp, as it would after bit rot.
    tar = tmp_path / "corpus/annotations/0.tar"
    tar.write_bytes(b"?" + tar.read_bytes()[1:])
    for rehash in (True, False):
        with pytest.raises(BadInputError, match=r"annotations/0\.tar"):
            corpus.verified("0", rehash=rehash)


def sharing(camera_videos, count):
    shard = tars([f"{number:02d}" for number in range(count)])
    for key, data in camera_videos.items():
        shard[key] = dict.fromkeys(shard[key], data)
    return shard


def test_a_copy_of_a_held_out_sample_is_not_trained_on(tmp_path):
    still = demo.encode_video([demo.picture(0, 1)] * 14)
    shard = sharing({key: still for key in tars([]) if key.startswith("videos")}, 12)
    shard["annotations"] = {name: annotation(14, 0) for name in shard["annotations"]}
    dataset = corpus_of(tmp_path, shard, split={"test_fraction": 0.5}).publish()
    assert dataset.card.counts["train"] == 0 < dataset.card.counts["test"]
    assert dataset.card.rejections.keys() == {"duplicate"}


@pytest.mark.parametrize("count", [3, 24])
def test_a_video_of_a_held_out_sample_is_not_trained_on_with_other_actions(tmp_path, count):
    shard = sharing({"videos/base_1": video(14, 1)}, count)
    split = {"test_fraction": 0.5, "valid_fraction": 0}
    card = corpus_of(tmp_path, shard, split=split).publish().card
    assert card.counts["train"] == 0 < card.counts["test"]
    assert card.rejections.keys() == {"duplicate"}


@pytest.mark.parametrize("picture", [np.zeros((48, 64, 3), np.uint8), demo.picture(3, 1)])
def test_samples_may_share_the_stand_in_for_a_missing_camera(tmp_path, picture):
    shard = sharing({"videos/base_1": demo.encode_video([picture] * 14)}, 3)
    split = {"test_fraction": 0.5, "valid_fraction": 0}
    card = corpus_of(tmp_path, shard, split=split).publish().card
    assert card.counts["train"] > 0 < card.counts["test"]
    assert not card.rejections


def test_an_episode_stays_in_one_split_and_only_training_makes_the_statistics(tmp_path):
    shard = tars([f"{number:02d}" for number in range(24)])
    shard["annotations"] = {
        f"{number:02d}.json": annotation(14, number, episode_id=number % 8) for number in range(24)
    }
    split = {"valid_fraction": 0.3, "test_fraction": 0.3}
    corpus = corpus_of(tmp_path, shard, split=split, accumulate_action=True)
    dataset = corpus.publish()
    episodes = [{row["episode"] for row in dataset.rows(name)} for name in Split]
    assert all(episodes)
    assert sum(map(len, episodes)) == 8

    stats = json.loads(dataset.store.read(dataset.location("action_stats.json")))
    actions = np.concatenate([w["action"].double() for w in MultiViewDataset(dataset.folder)])
    assert stats["count"] == len(actions)
    for name in ("mean", "std", "min", "max"):
        np.testing.assert_allclose(stats[name], getattr(actions, name)(axis=0), atol=1e-9)

    backwards = publish_items(corpus.config, MULTIVIEW, corpus.items()[::-1])
    assert backwards.dataset.card == dataset.card


def test_a_root_keeps_its_own_bucket_and_each_tar_crosses_once(tmp_path, s3, s3_proxy):
    here = list(corpus_of(tmp_path, tars(["a", "b"])).publish().rows("train"))
    upload(tmp_path / "corpus", f"{s3}/corpus")
    far = corpus_of(tmp_path / "far", tars(["unused", "too"]), wdinfo={"root": f"{s3}/corpus/"})
    there = list(far.publish().rows("train"))
    assert there == [row | {"path": row["path"].replace(str(tmp_path), s3)} for row in here]
    assert len(s3_proxy.gets("0.tar")) == 4
