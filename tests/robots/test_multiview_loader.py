import io
import json
import pickle
from collections import Counter

import av
import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader

from tahqiq.cli.demo import robots as demo
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.loaders import MultiViewDataset
from tahqiq.robots.actions import relative_actions
from tahqiq.robots.video import Video
from tests.robots.builders import Corpus, annotation, droid_tars, remuxed, tars, video, write_shards
from tests.s3 import upload

SLOTS = [["base_0", "base_1"], "Wrist"]


@pytest.fixture(scope="module")
def wdinfo(tmp_path_factory):
    """Five episodes of 4 or 7 windows."""
    folder = tmp_path_factory.mktemp("set") / "corpus"
    return write_shards(folder, tars(["a", "b"], 16), tars(["c", "d", "e"], 19))


def all_frames(data):
    with av.open(io.BytesIO(data)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def expected_video(videos, window, size):
    views = [torch.from_numpy(all_frames(data))[window["frame_ids"]] for data in videos]
    resized = [
        interpolate(view.permute(0, 3, 1, 2).float(), size, mode="bilinear", antialias=True)
        for view in views
    ]
    return torch.cat(resized, dim=3).transpose(0, 1)


def trail(windows):
    return [(w["__key__"], int(w["frame_ids"][0]), *w["cameras"]) for w in windows]


def test_droid_windows_have_the_right_shapes_frames_and_actions(tmp_path, shared):
    shard = droid_tars(shared)
    dataset = MultiViewDataset(
        write_shards(tmp_path, shard),
        fps_downsample_ratio=2,
        num_action_per_chunk=12,
        cam_ids=[["base_0", "base_1"], "wrist"],
        video_size=[480, 640],
    )
    assert len(dataset) == sum(frames - 24 for frames in (56, 80, 39, 41, 33))
    for window in map(dataset.__getitem__, range(3)):
        assert (window["video"].shape, window["video"].dtype) == ((3, 13, 480, 1280), torch.uint8)
        assert (window["action"].shape, window["action"].dtype) == ((12, 7), torch.float32)
        key, frames = window["__key__"], window["frame_ids"]
        assert frames.diff().tolist() == [2] * 12
        videos = [shard[f"videos/{camera}"][f"{key}.mp4"] for camera in window["cameras"]]
        assert (expected_video(videos, window, (480, 640)) - window["video"]).abs().max() <= 1.01
        states = np.array(json.loads(shard["annotations"][f"{key}.json"])["state"])[frames]
        np.testing.assert_array_equal(window["action"], relative_actions(states, states[:, 6]))


def test_every_frame_of_a_real_video_is_found_by_index(shared):
    data = (shared / "droid/videos/val/199/2.mp4").read_bytes()
    whole = all_frames(data)
    with Video(data, "wrist") as real:
        assert len(real) == len(whole)
        for index in range(len(whole)):
            ((_, frame),) = real.frames([index])
            np.testing.assert_array_equal(frame.to_ndarray(format="rgb24"), whole[index])


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"x264-params": "keyint=8:bframes=3:b-adapt=0:scenecut=0"}),
        ("libx264", {"x264-params": "keyint=8:bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
        ("libx265", {"x265-params": "keyint=8:log-level=none:pools=none"}),
        ("libvpx-vp9", {"g": "8"}),
        ("mpeg4", {"g": "8", "bf": "2"}),
    ],
)
def test_frames_are_right_across_key_frames(codec, options):
    data = demo.encode_video((demo.picture(frame, 1) for frame in range(40)), codec, **options)
    whole = all_frames(data)
    with Video(data, codec) as made:
        assert len(made) == 40
        for indices in [[i] for i in range(40)] + [range(0, 40, 3), [39, 2, 21, 2], range(40)]:
            found = {i: frame.to_ndarray(format="rgb24") for i, frame in made.frames(indices)}
            assert list(found) == sorted(set(indices))
            np.testing.assert_array_equal(list(found.values()), whole[list(found)])


@pytest.mark.parametrize(("name", "hidden"), [("a.mkv", 0), ("a.mov", 0), ("trimmed.mp4", 3)])
def test_frames_are_counted_as_they_are_shown(tmp_path, name, hidden):
    with Video(remuxed(video(14), tmp_path / name, hidden), name) as made:
        assert len(made) == 14 - hidden
        ((_, frame),) = made.frames([2])
        expected = all_frames(video(14))[2 + hidden]
        np.testing.assert_array_equal(frame.to_ndarray(format="rgb24"), expected)


@pytest.mark.parametrize("cache_mb", [0, 100])
@pytest.mark.parametrize("size", [(20, 30), (48, 64), (60, 70)])
def test_any_number_of_views_lie_side_by_side(wdinfo, size, cache_mb):
    slots = ["Wrist", "base_0", "base_1"]
    dataset = MultiViewDataset(wdinfo, cam_ids=slots, video_size=size, cache_mb=cache_mb)
    for window in map(dataset.__getitem__, range(8)):
        frames = 16 if window["__key__"] in "ab" else 19
        expected = expected_video([video(frames, view) for view in (2, 0, 1)], window, size)
        assert (expected - window["video"]).abs().max() <= 1.01


def test_every_full_window_is_offered_with_a_stride(wdinfo):
    options = {"num_action_per_chunk": 4, "fps_downsample_ratio": 3, "stride": 3}
    windows = list(MultiViewDataset(wdinfo, shuffle=False, **options))
    starts = [step[:2] for step in trail(windows)]
    assert starts[:7] == [("a", 0), ("a", 3), ("b", 0), ("b", 3), ("c", 0), ("c", 3), ("c", 6)]
    assert windows[-1]["frame_ids"].tolist() == [6, 9, 12, 15, 18]


def test_over_two_ranks_with_two_workers_each_window_comes_once(wdinfo):
    seen = []
    for rank in range(2):
        dataset = MultiViewDataset(wdinfo, cam_ids=SLOTS, rank=rank, world_size=2)
        batches = list(DataLoader(dataset, batch_size=4, num_workers=2))
        assert batches[0]["video"].shape == (4, 3, 13, 48, 128)
        own = [
            (key, int(frames[0]))
            for batch in batches
            for key, frames in zip(batch["__key__"], batch["frame_ids"], strict=True)
        ]
        assert own == [step[:2] for step in trail(dataset)]
        seen += own
    counts = {"a": 4, "b": 4, "c": 7, "d": 7, "e": 7}
    assert Counter(seen) == {(key, n): 1 for key, count in counts.items() for n in range(count)}


def test_a_process_group_gives_the_rank(wdinfo):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    expected = trail(MultiViewDataset(wdinfo, cam_ids=["Wrist"], rank=1, world_size=3))
    torch.distributed.init_process_group("fake", rank=1, world_size=3, store=FakeStore())
    try:
        assert trail(MultiViewDataset(wdinfo, cam_ids=["Wrist"])) == expected
    finally:
        torch.distributed.destroy_process_group()


def test_ranks_can_be_given_equal_shares(wdinfo):
    def shares(**options):
        return [len(MultiViewDataset(wdinfo, rank=r, world_size=3, **options)) for r in range(3)]

    assert (shares(), shares(drop_last=True)) == ([9, 10, 10], [9, 9, 9])


def test_order_and_draws_follow_the_seed_and_epoch_and_can_be_resumed(wdinfo):
    dataset = MultiViewDataset(wdinfo, cam_ids=SLOTS, seed=1)
    first = trail(dataset)
    assert {step[2] for step in first} == {"base_0", "base_1"}
    assert trail(pickle.loads(pickle.dumps(dataset))) == first
    assert trail(MultiViewDataset(wdinfo, cam_ids=SLOTS, seed=2)) != first
    dataset.set_epoch(1)
    second = trail(dataset)
    assert [step[:2] for step in second] != [step[:2] for step in first]
    assert sorted(second) != sorted(first)
    resumed = MultiViewDataset(wdinfo, cam_ids=SLOTS, seed=1)
    resumed.set_epoch(1, start=11)
    assert trail(resumed) == second[11:]


def test_persistent_workers_follow_the_epoch(wdinfo):
    dataset = MultiViewDataset(wdinfo, cam_ids=["Wrist"])
    loader = DataLoader(dataset, batch_size=None, num_workers=1, persistent_workers=True)
    for epoch, start in ((0, 20), (1, 15)):
        dataset.set_epoch(epoch, start)
        assert trail(loader) == trail(dataset)


def test_a_manifest_gives_the_windows_of_its_wdinfo_with_the_sources_options(wdinfo):
    options = {"stride": 2, "num_action_per_chunk": 8, "gripper_rescale_factor": 3}
    folder = Corpus(wdinfo.parents[1], "multiview", **options).publish().folder
    published = MultiViewDataset(f"{folder}/train.jsonl", shuffle=False)
    raw = MultiViewDataset(wdinfo, shuffle=False, **options)
    for one, other in zip(published, raw, strict=True):
        assert one["video"].equal(other["video"])
        assert one["action"].equal(other["action"])
    assert len(MultiViewDataset(folder, "test")) == 0
    with pytest.warns(UserWarning, match="2 samples are left out"):
        longer = MultiViewDataset(folder, num_action_per_chunk=17)
    assert (len(longer), list(longer.rejected)) == (3, ["src/0/a", "src/0/b"])


def test_fields_transforms_and_normalizing(wdinfo):
    plain = MultiViewDataset(wdinfo, shuffle=False)[0]
    assert (plain["num_frames"], plain["ai_caption"]) == (13, "Slide the block across the table.")
    assert plain["__url__"] == str(wdinfo.parent / "videos/base_0/0.tar")
    options = {"normalize": True, "load_action": False, "cosmos_fields": True}
    transforms = [lambda window: window | {"rate": window["fps"]}]
    window = MultiViewDataset(wdinfo, shuffle=False, transforms=transforms, **options)[0]
    torch.testing.assert_close(window["video"], plain["video"] / 255 * 2 - 1)
    assert "action" not in window
    assert (window["rate"], window["annotation_file"]) == (4, "tar:a")
    for name, expected in {
        "t5_text_embeddings": torch.zeros(512, 1024, dtype=torch.bfloat16),
        "t5_text_mask": torch.ones(512, dtype=torch.int64),
        "image_size": torch.tensor([256.0] * 4),
        "padding_mask": torch.zeros(1, 256, 256),
    }.items():
        torch.testing.assert_close(window[name], expected)


@pytest.mark.parametrize(
    ("data_key", "option"), [("t5_xxl", "load_t5_embeddings"), ("embeddings", "cosmos_fields")]
)
def test_frame_ids_skips_and_embeddings(tmp_path, data_key, option):
    def npy(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    shard = tars(["a", "b", "c"])
    shard["annotations"]["a.json"] = annotation(14, frame_ids=[9, 2, 2, 13])
    shard["keys_to_skip"] = {"a.txt": b"0", "b.txt": b"1\n", "c.txt": b"0"}
    stored = np.arange(6, dtype=np.float16).reshape(2, 3)
    shard[data_key] = {"a.npy": npy(stored), "b.npy": npy(stored), "c.npy": npy([{}])}
    with pytest.warns(UserWarning, match="1 samples are left out.*pickle"):
        (window,) = MultiViewDataset(write_shards(tmp_path, shard), **{option: True})
    np.testing.assert_array_equal(window["t5_text_embeddings"], stored)
    assert (window["frame_ids"].tolist(), window["action"].shape) == ([9, 2, 2, 13], (3, 7))
    expected = expected_video([video(14, view) for view in range(3)], window, (48, 64))
    assert window["video"].equal(expected.byte())


def test_bad_samples_and_a_wrong_count_are_told(tmp_path):
    shard = tars(["a", "b", "c"])
    del shard["videos/Wrist"]["a.mp4"]
    shard["videos/base_0"]["b.mp4"] = video(15)
    with pytest.warns(UserWarning, match="total_key_count|left out") as told:
        dataset = MultiViewDataset(write_shards(tmp_path, shard, total_key_count=9))
    assert len(told) == 2
    reasons = {id_: why.reason for id_, why in dataset.rejected.items()}
    assert reasons == {"0/a": "incomplete", "0/b": "damaged"}
    assert {window["__key__"] for window in dataset} == {"c"}


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"cam_ids": ["wrist"]}, ConfigError, "no camera 'wrist'.*base_0, base_1, Wrist"),
        ({"gripper_key": "griper"}, BadInputError, "None of the 5 samples.*gripper_chunk"),
        ({"video_sise": (4, 4)}, ConfigError, "did you mean 'video_size'"),
        ({"rank": 1}, ConfigError, "world_size"),
        ({"load_t5_embeddings": True}, ConfigError, "no embeddings"),
        ({"split": "valid"}, ConfigError, "no split"),
    ],
)
def test_a_mistake_is_an_error_and_not_an_empty_epoch(wdinfo, options, error, words):
    with pytest.raises(error, match=words):
        MultiViewDataset(wdinfo, **options)


def test_several_wdinfos(wdinfo, tmp_path):
    dataset = MultiViewDataset([wdinfo, write_shards(tmp_path, tars(["a"]))], cam_ids=["Wrist"])
    assert Counter(window["__key__"] for window in dataset)["a"] == 4 + 2


def test_a_tar_replaced_under_a_manifest_is_an_error(tmp_path):
    write_shards(tmp_path / "corpus", tars(["a"]))
    dataset = MultiViewDataset(Corpus(tmp_path, "multiview").publish().folder)
    write_shards(tmp_path / "corpus", tars(["a"], 20))
    with pytest.raises(BadInputError, match="has changed since it was indexed"):
        dataset[0]


def test_a_camera_that_is_not_used_is_never_fetched(wdinfo, tmp_path, s3, s3_proxy):
    url = upload(wdinfo.parent, f"{s3}/corpus")
    folder = Corpus(tmp_path, "multiview", url).publish().folder
    for path in (f"{url}/wdinfo.json", folder):
        s3_proxy.reset()
        assert len(list(MultiViewDataset(path, cam_ids=["base_0", "Wrist"]))) == 29
        assert not [request for request in s3_proxy.requests if "base_1" in request.path]
    # One ranged request for each video, and one more for the first window, which keeps nothing.
    assert [bool(request.range) for request in s3_proxy.gets("Wrist")] == [True] * 6
