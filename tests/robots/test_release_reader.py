import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from tahqiq.cli.demo import robots as demo
from tahqiq.core.errors import BadInputError
from tahqiq.loaders import Release
from tahqiq.robots.archives import Archive
from tahqiq.store import Store
from tests.robots.builders import STEPS, Corpus, core, flip_byte, lines, write_release
from tests.s3 import upload


@pytest.fixture
def folder(tmp_path):
    cores = {"stack-1": core(0), "stack-direct": core(1, "direct"), "fold-1": core(2)}
    return write_release(tmp_path / "corpus", cores, True, lambda e: e[0].update(score=0.5))


def test_selects_by_method_and_task_and_keeps_unknown_fields(folder):
    release = Release(folder)
    assert list(release) == ["stack-1", "stack-direct", "fold-1"]
    assert [entry["episode_id"] for entry in release.select("hybrid")] == ["stack-1", "fold-1"]
    (entry,) = release.select("hybrid", "stack")
    assert entry["score"] == 0.5
    entry["files"].clear()
    assert release.verify_files() == []


def test_steps_run_from_zero_to_t_inclusive(folder):
    with Release(folder).open("stack-1") as episode:
        assert episode.metadata == {"control_steps": STEPS, "control_hz": 25}
        last = episode.observation(STEPS)
        assert (last["remaining_steps"], last["instruction"]) == (0, "stack")
        assert "images" not in last
        np.testing.assert_array_equal(last["states"], episode.trajectory["states"][STEPS])
        for step in (-1, STEPS + 1):
            with pytest.raises(IndexError, match="from 0 to 20"):
                episode.observation(step)


def test_images(folder):
    with Release(folder).open("stack-1") as episode:
        preview = episode.observation(10, "preview")["images"]["cam_left_wrist"]
        assert preview.dtype == np.uint8
        np.testing.assert_array_equal(preview, demo.picture(10, 1))
        raw = episode.observation(7, "raw")["images"]["cam_right_wrist"]
        np.testing.assert_array_equal(raw, demo.picture(7, 2))
        with pytest.raises(BadInputError, match="only decision steps"):
            episode.observation(7, "preview")
        with pytest.raises(ValueError, match="'none', 'preview' or 'raw'"):
            episode.observation(7, "all")


@pytest.mark.parametrize("more", [{}, {"observations": None}])
def test_raw_images_need_the_second_zip(tmp_path, more):
    write_release(tmp_path, {"one": core()}, edit=lambda entries: entries[0]["files"].update(more))
    with Release(tmp_path).open("one") as episode:
        assert episode.observation(0)["step"] == 0
        with pytest.raises(BadInputError, match="lists no observations"):
            episode.observation(0, "raw")


def test_decisions(folder):
    release = Release(folder)
    with release.open("stack-1") as episode:
        decision = episode.decisions[1]
        assert (decision.index, decision.eef_targets) == (1, [])
        assert decision.requested_response == {"mode": "student"}
        np.testing.assert_array_equal(decision.executed_actions, episode.trajectory["actions"][10:])
        assert decision.pi05_proposal.keys() == {"raw_actions", "actions"}
        assert episode.unexecuted_decisions == ()
    with release.open("stack-direct") as episode:
        assert episode.decisions[0].pi05_proposal is None


def test_a_decision_sees_its_own_previews_where_a_step_was_observed_twice(tmp_path):
    index = json.loads(core()["observation_index.json"])
    index[1]["step_id"] = 0
    record = {"decision": 4, "start_tick": 0, "end_tick": 0, "observation_index": 1}
    record |= {"response": None, "correction_trace": [{"x": 1}]}
    members = core(
        observation_index_json=json.dumps(index).encode(),
        decisions_jsonl=b"\r\n" + lines(record) + b"  \n",
        unexecuted_decisions_jsonl=lines({"response": {"mode": "stop"}}),
    )
    with Release(write_release(tmp_path, {"one": members})).open("one") as episode:
        (decision,) = episode.decisions
        seen = decision.observation()
        np.testing.assert_array_equal(seen["images"]["cam_high"], demo.picture(10, 0))
        assert (seen["step"], decision.eef_targets) == (0, [{"x": 1}])
        assert episode.unexecuted_decisions == ({"response": {"mode": "stop"}},)


def test_a_bad_tick_range_is_not_cut_short(tmp_path):
    record = {"decision": 0, "start_tick": 15, "end_tick": 25, "observation_index": 0}
    members = core(decisions_jsonl=lines(record | {"response": {}}))
    episode = Release(write_release(tmp_path, {"one": members})).open("one")
    with episode, pytest.raises(BadInputError, match="from tick 15 to 25"):
        _ = episode.decisions


def test_nothing_handed_out_can_be_made_writable(folder):
    with Release(folder).open("stack-1") as episode:
        decision = episode.decisions[0]
        for array in (
            episode.trajectory["actions"],
            decision.executed_actions,
            decision.pi05_proposal["actions"],
            decision.observation()["states"],
            decision.observation()["images"]["cam_high"],
        ):
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.flags.writeable = True


def test_an_unknown_id_is_a_key_error(folder):
    with pytest.raises(KeyError, match="no episode 'stack-9'"):
        Release(folder).open("stack-9")


def test_verify_files_lists_every_problem(folder):
    flip_byte(folder / "episodes/stack-1/core.zip")
    flip_byte(folder / "episodes/stack-1/observations.zip")
    (folder / "episodes/stack-direct/core.zip").write_bytes(b"short")
    (folder / "episodes/fold-1/core.zip").unlink()
    problems = Release(folder).verify_files()
    assert [(problem.episode_id, problem.reason) for problem in problems] == [
        ("stack-1", "checksum"),
        ("stack-direct", "checksum"),
        ("fold-1", "incomplete"),
    ]
    assert "has 5 bytes" in problems[1].detail
    assert len(Release(folder).verify_files(include_observations=True)) == 4


def test_the_observations_zip_is_verified(folder):
    release = Release(folder)
    release.open("stack-1", verify=True).close()
    flip_byte(folder / "episodes/stack-1/observations.zip")
    with pytest.raises(BadInputError, match=r"observations\.zip has the SHA-256"):
        release.open("stack-1", verify=True)
    with release.open("stack-1") as episode, pytest.raises(BadInputError, match="SHA-256"):
        episode.observation(0, "raw")
    with release.open("stack-1", verify=False) as episode:
        assert len(episode.observation(0, "raw")["images"]) == 3


@pytest.mark.parametrize("members", [b"not a zip", core(trajectory_npz=None)], ids=["zip", "npz"])
def test_a_failed_open_leaves_no_handle(tmp_path, members):
    streams = []

    class Watched(Store):
        def open(self, location):
            streams.append(Path(location).open("rb"))  # noqa: SIM115
            return streams[-1]

    release = Release(write_release(tmp_path, {"one": members}), store=Watched())
    with pytest.raises(BadInputError, match=r"core\.zip"):
        release.open("one", verify=False)
    assert streams
    assert all(stream.closed for stream in streams)


def test_each_member_is_read_once_however_many_decisions(folder, monkeypatch):
    read, members = Archive.read, []
    monkeypatch.setattr(Archive, "read", lambda *a: members.append(a[1]) or read(*a))
    with Release(folder).open("stack-1") as episode:
        assert [episode.decisions[i].observation()["step"] for i in range(2)] == [0, 10]
    assert len(members) == len(set(members))


def test_goes_to_loader_workers(folder):
    from torch.utils.data import DataLoader

    release = pickle.loads(pickle.dumps(Release(folder)))
    with release.open("stack-1") as episode:
        episode.observation(0, "raw")
        with pickle.loads(pickle.dumps(episode.decisions[1])).episode as copy:
            assert copy.metadata == episode.metadata
        np.testing.assert_equal(pickle.loads(pickle.dumps(episode.trajectory)), episode.trajectory)

        def collate(steps):
            return episode.observation(steps[0], "raw")["images"]["cam_high"].tobytes()

        seen = list(DataLoader(range(STEPS), num_workers=2, collate_fn=collate))
    assert seen == [demo.picture(step, 0).tobytes() for step in range(STEPS)]
    with pytest.raises(ValueError, match="closed"):
        episode.observation(0, "raw")


def test_opens_a_published_split(folder, tmp_path):
    flip_byte(folder / "episodes/fold-1/core.zip")
    dataset = Corpus(tmp_path, "release", split={"valid_fraction": 1}).publish()
    assert len(Release(dataset.folder)) == 0
    release = Release(f"{dataset.folder}/valid.jsonl")
    assert list(release) == list(Release(dataset.folder, "valid")) == ["stack-1", "stack-direct"]
    assert release.select()[0]["score"] == 0.5
    with release.open("stack-1") as episode:
        assert episode.steps == STEPS
    with pytest.raises(BadInputError, match="no splits"):
        Release(folder, "valid")
    write_release(folder, {"stack-1": core(9)})
    with pytest.raises(BadInputError, match="no longer lists stack-1"):
        Release(dataset.folder, "valid")


def test_a_dataset_of_two_releases_tells_their_episodes_apart(tmp_path):
    for seed, name in enumerate(("v1", "v2")):
        write_release(tmp_path / "corpus" / name, {"a": core(seed)})
    release = Release(Corpus(tmp_path, "release").publish().folder)
    assert [entry["episode_id"] for entry in release.select()] == ["v1/a", "v2/a"]
    with release.open("v1/a") as one, release.open("v2/a") as other:
        assert not np.array_equal(one.trajectory["actions"], other.trajectory["actions"])


def test_from_a_bucket_the_observations_are_fetched_only_when_used(folder, s3, s3_proxy):
    with Release(upload(folder, f"{s3}/corpus")).open("stack-1") as episode:
        assert episode.decisions[1].observation()["step"] == 10
        assert (len(s3_proxy.gets("core.zip")), s3_proxy.gets("observations.zip")) == (1, [])
        raw = episode.observation(3, "raw")["images"]["cam_high"]
    np.testing.assert_array_equal(raw, demo.picture(3, 0))
