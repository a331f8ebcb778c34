"""The default model on real recitations."""

import numpy as np
import pytest

from tahqiq.audio.decode import decode
from tahqiq.core.items import Reason
from tahqiq.quran.spelling import folded
from tests.labels.builders import (
    BASMALA,
    HAFS,
    ISTIADHA,
    WARSH,
    label_reciter,
    label_shard,
    real,
    text,
)

SLOW, FAST = "Ibrahim_Akhdar_32kbps", "Yasser_Salama_Hadr_64kbps"
BARAKAT, BASIT = "warsh/Aboul_Barakat_64kbps", "warsh/Abdul_Basit_128kbps"


def files(shared, reciter, sura, ayat):
    return {(sura, aya): real(shared, reciter, f"{sura:03}{aya:03}") for aya in ayat}


@pytest.mark.parametrize("is_said", [False, True])
def test_the_text_holds_the_basmala_as_often_as_the_audio(tmp_path, shared, is_said):
    keys = (2, 1), (9, 1), (27, 30), (95, 1), (97, 1)
    waves = {(s, a): real(shared, FAST, *["001001"] * is_said, f"{s:03}{a:03}") for s, a in keys}
    clips = label_reciter(tmp_path, {(1, 1): real(shared, FAST, "001001"), **waves})
    assert {key: clip.label.text for key, clip in clips.items()} == {
        (1, 1): text(1, 1),
        **{key: folded(f"{BASMALA * is_said} {text(*key)}") for key in keys},
    }


@pytest.mark.parametrize("reciter", ["Ahmed_Al_Lahdan_32kbps", FAST])
def test_disjoined_letters_and_near_twins_keep_their_labels(tmp_path, shared, reciter):
    waves = {}
    for sura, ayat in (2, [1]), (36, [1]), (94, [4, 5, 6, 7]), (101, [1, 2, 3]):
        waves |= files(shared, reciter, sura, ayat)
    assert not label_reciter(tmp_path, waves, studio="all").changes


def test_telephone_quality_keeps_its_labels(tmp_path, shared):
    waves = files(shared, "Unknown_8kHz_8kbps", 1, range(1, 8))
    assert not label_reciter(tmp_path, waves, studio="all").changes


def test_from_one_file_on_each_holds_the_previous_ayah(tmp_path, shared):
    right = files(shared, FAST, 93, range(1, 12))
    clips = label_reciter(tmp_path, right | {(93, a): right[93, a - 1] for a in range(7, 12)})
    assert clips.changes == {(93, aya): (93, aya - 1, aya - 1) for aya in range(7, 12)}
    assert clips[93, 9].label.text == text(93, 8)
    assert clips[93, 9].label.repair.aya == 9
    assert "against the claimed 93:9" in clips[93, 9].label.repair.evidence


def test_warsh_numbers_and_an_ayah_spread_over_two_files(tmp_path, shared):
    waves = files(shared, BARAKAT, 101, range(3, 8)) | files(shared, BARAKAT, 110, range(1, 5))
    clips = label_reciter(tmp_path, waves, riwaya=WARSH)
    assert clips[101, 3].label.numbering == WARSH
    assert clips.changes == {(110, 3): Reason.WRONG_LABEL, (110, 4): Reason.WRONG_LABEL}


def test_warsh_in_hafs_numbers_with_both_formulas(tmp_path, shared):
    waves = files(shared, BASIT, 1, range(1, 6)) | files(shared, BASIT, 112, [1])
    clips = label_reciter(tmp_path, waves, riwaya=WARSH, studio="openings")
    assert {clip.label.numbering for clip in clips.values()} == {HAFS}
    assert clips[1, 1].label.text == folded(f"{ISTIADHA} {BASMALA}")
    assert clips[112, 1].label.text == folded(f"{BASMALA} {text(112, 1, riwaya=WARSH)}")


def test_a_clip_longer_than_the_window_is_judged_by_its_end_too(tmp_path, shared):
    whole = real(shared, SLOW, "002255")
    other_end = np.r_[whole[: 30 * 16_000], real(shared, SLOW, "002004", "002005")]
    rows = [(wave, {"sura": 2, "aya": 255}) for wave in (whole, other_end)]
    limit = {"max_duration": 100}
    clips = label_shard(tmp_path, "crowd", rows, source=limit, clips=limit)
    assert clips[0].seconds > 45
    assert clips.changes == {1: Reason.WRONG_LABEL}


def test_phone_recordings(tmp_path, shared):
    def phone(name):
        return decode((shared / "crowd" / name).read_bytes(), 16_000).wave

    rows = [
        (phone("tlog_000.wav"), {"sura": 100, "aya": 1}),
        (phone("phone_001.m4a"), {"sura": 112, "aya": 2}),
        (phone("tlog_048.wav"), {"sura": 10, "aya": 47}),
        (phone("tlog_002.wav"), {"sura": 88, "aya": 17}),
        (real(shared, "Hudhaify_64kbps", "001000"), {"sura": 2, "aya": 2}),
        (np.array_split(phone("retasy_034.wav"), 2)[0], {"sura": 114, "aya": 4}),
    ]
    clips = label_shard(tmp_path, "crowd", rows)
    assert clips[0].label.has_basmala
    assert clips.changes == {
        1: (112, 2, 3),
        2: (10, 46, 46),
        3: Reason.WRONG_LABEL,
        4: Reason.FORMULA_ONLY,
        5: Reason.WRONG_LABEL,
    }
