"""One recording stays once."""

import json
from dataclasses import replace

import pytest

from tahqiq.audio.decode import decode
from tahqiq.core.clips import Label, Repair
from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Reason, Split
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.speech import SAMPLE_TARS
from tests.builders import encoded
from tests.splits.builders import (
    fates,
    heard_clip,
    link_fingerprints,
    make_clip,
    publish_clips,
    speech_config,
)


@pytest.fixture
def config(tmp_path):
    return speech_config(
        tmp_path, valid_fraction=0, test_reciters=["T"], different_speakers={"T": ["studio"]}
    )


def test_the_copy_in_test_stays_and_the_others_name_it(config):
    clips = [make_clip(id_, content="one") for id_ in ("studio/A/1", "studio/T/1", "phones/z-0")]
    dataset = publish_clips(config, clips).dataset
    assert [row.id for _, row in dataset.kept(SpeechRow)] == ["studio/T/1"]
    for row in dataset.rows("rejected"):
        assert (row["reason"], "studio/T/1" in row["detail"]) == ("duplicate", True)


REPAIRED = Label(text="x", repair=Repair(sura=1, aya=1, aya_end=1, evidence="Heard."))


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"id": "iqra/a-0", "split": Split.TRAIN}, {"id": "iqra/b-0", "split": Split.VALID}),
        ({"id": "studio/A/1", "label": REPAIRED}, {"id": "studio/A/2"}),
        ({"id": "studio/A_32kbps/1"}, {"id": "studio/A_64kbps/1"}),
        ({"id": "studio/B/1"}, {"id": "studio/A/1"}),
    ],
)
def test_which_copy_stays(tmp_path, worse, better):
    clips = [make_clip(content="one", **fields) for fields in (worse, better)]
    found = fates(speech_config(tmp_path), clips)
    assert [id_ for id_, fate in found.items() if fate == "duplicate"] == [worse["id"]]


def test_a_rejected_copy_displaces_no_good_one(config):
    bad = make_clip("studio/T/1", content="one").rejected(Reason.WRONG_LABEL, "No ayah fits.")
    found = fates(config, [bad, make_clip("studio/A/1", content="one")])
    assert found == {"studio/T/1": "wrong_label", "studio/A/1": "train"}


def test_a_review_comes_before_the_choice_of_a_copy(tmp_path):
    doubted = make_clip("studio/T/1", content="one").rejected(Reason.WRONG_LABEL, "No ayah fits.")
    clips = [doubted, make_clip("studio/A/1", content="one"), make_clip("studio/A/2")]
    config = speech_config(tmp_path, review="review.json", test_reciters=["T"])
    decisions = [
        {"sha256": doubted.sha256, "action": "accept"},
        {"sha256": clips[2].sha256, "action": "reject"},
    ]
    (tmp_path / "review.json").write_text(json.dumps({"format_version": 1, "decisions": decisions}))
    found = fates(config, clips)
    assert [found[clip.id] for clip in clips] == ["test", "duplicate", "review"]


def test_a_re_encoded_copy_is_found_and_another_reciter_of_the_ayah_is_not(config, shared):
    original, other = (
        (shared / "reciters" / name / "002005.mp3").read_bytes()
        for name in ("Ibrahim_Akhdar_32kbps", "Yasser_Salama_Hadr_64kbps")
    )
    copy = encoded(decode(original, 16_000).wave[1600:] / 2, format="MP3")
    files = {"studio/A/1": original, "studio/B/1": other, "studio/T/1": copy}
    found = fates(config, [heard_clip(id_, data) for id_, data in files.items()])
    assert found == {"studio/A/1": "duplicate", "studio/B/1": "train", "studio/T/1": "test"}


def test_a_chain_of_copies_is_one_recording(config, monkeypatch):
    link_fingerprints(monkeypatch, (b"a", b"b"), (b"b", b"c"))
    marks = {"studio/A/1": b"a", "studio/B/1": b"b", "studio/T/1": b"c", "studio/T/2": b"d"}
    found = fates(config, [make_clip(id_, fingerprint=mark) for id_, mark in marks.items()])
    assert [found[id_] for id_ in marks] == ["duplicate", "duplicate", "test", "test"]


def test_an_id_in_several_shards_is_kept_once_and_listed_each_time(tmp_path):
    clip = make_clip("phones/1_1_7-abc")
    bad = clip.rejected(Reason.NO_LABEL, "It has no numbers.")
    shards = {
        "phones/0": [bad, replace(bad, id=f"{clip.id}~2")],
        "phones/1": [clip],
        "phones/2": [clip],
    }
    assert fates(speech_config(tmp_path, valid_fraction=0), shards) == {
        clip.id: "train",
        f"{clip.id}~2": "no_label",
        f"{clip.id}~3": "duplicate",
        f"{clip.id}~4": "no_label",
    }


def test_an_id_with_other_audio_in_another_tar_says_so(tmp_path):
    tars = {f"talks/{n}": [make_clip("talks/c-1", content=n, speaker="c")] for n in "ab"}
    (row,) = publish_clips(speech_config(tmp_path), tars, SAMPLE_TARS).dataset.rows("rejected")
    assert (row["id"], row["partition"]) == ("talks/c-1~2", "talks/b")
    assert "also in talks/a, with other audio" in row["detail"]


def test_a_clip_that_keeps_a_repeated_id_keeps_its_own_transcript(tmp_path):
    shards = {
        f"talks/{word}": [
            make_clip("talks/A/1", content=word, evidence=Evidence(model="m", transcript=word))
        ]
        for word in ("first", "second")
    }
    dataset = publish_clips(speech_config(tmp_path), shards, SAMPLE_TARS).dataset
    assert [(r.partition, r.heard) for _, r in dataset.kept(SpeechRow)] == [
        ("talks/first", "first")
    ]
