"""The model that ships, on real recitations."""

import json
from itertools import groupby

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


def heard(folder, waves, **options):
    return label_reciter(folder, waves, aligner=None, **options)


def files(shared, reciter, sura, ayat):
    return {(sura, aya): real(shared, reciter, f"{sura:03}{aya:03}") for aya in ayat}


@pytest.mark.parametrize("is_said", [False, True])
def test_the_text_holds_the_basmala_as_often_as_the_audio(tmp_path, shared, is_said):
    keys = (2, 1), (9, 1), (27, 30), (95, 1), (97, 1)
    waves = {(s, a): real(shared, FAST, *["001001"] * is_said, f"{s:03}{a:03}") for s, a in keys}
    clips = heard(tmp_path, {(1, 1): real(shared, FAST, "001001"), **waves})
    assert {key: clip.label.text for key, clip in clips.items()} == {
        (1, 1): text(1, 1),
        **{key: folded(f"{BASMALA * is_said} {text(*key)}") for key in keys},
    }


@pytest.mark.parametrize("reciter", ["Ahmed_Al_Lahdan_32kbps", FAST])
def test_disjoined_letters_and_near_twins_keep_their_labels(tmp_path, shared, reciter):
    waves = {}
    for sura, ayat in (2, [1]), (36, [1]), (94, [4, 5, 6, 7]), (101, [1, 2, 3]):
        waves |= files(shared, reciter, sura, ayat)
    # Al Lahdan's 101:2 was cut after its first word, so it says 101:1, as whisper-small hears too.
    cut_late = {} if reciter == FAST else {(101, 2): (101, 1, 1)}
    assert heard(tmp_path, waves).changes == cut_late


def test_telephone_quality_keeps_its_labels(tmp_path, shared):
    waves = files(shared, "Unknown_8kHz_8kbps", 1, range(1, 7))
    assert not heard(tmp_path, waves).changes


def test_from_one_file_on_each_holds_the_previous_ayah(tmp_path, shared):
    right = files(shared, FAST, 93, range(1, 12))
    clips = heard(tmp_path, right | {(93, a): right[93, a - 1] for a in range(7, 12)})
    assert clips.changes == {(93, aya): (93, aya - 1, aya - 1) for aya in range(7, 12)}
    assert clips[93, 9].label.text == text(93, 8)
    assert clips[93, 9].label.repair.aya == 9
    assert "for 93:9" in clips[93, 9].label.repair.evidence


def test_warsh_numbers_and_an_ayah_spread_over_two_files(tmp_path, shared):
    waves = files(shared, BARAKAT, 101, range(3, 8)) | files(shared, BARAKAT, 110, range(1, 5))
    clips = heard(tmp_path, waves, riwaya=WARSH)
    assert clips[101, 3].label.numbering == WARSH
    assert clips.changes == {(110, 4): (110, 3, 3)}
    assert f"{clips[110, 3].label.text} {clips[110, 4].label.text}" == text(110, 3, riwaya=WARSH)
    assert "part_of_ayah" in {*clips[110, 3].flags} & {*clips[110, 4].flags}


def test_warsh_in_hafs_numbers_with_both_formulas(tmp_path, shared):
    waves = files(shared, BASIT, 1, range(1, 6)) | files(shared, BASIT, 112, [1])
    clips = heard(tmp_path, waves, riwaya=WARSH, studio="openings")
    assert {clip.label.numbering for clip in clips.values()} == {HAFS}
    assert clips[1, 1].label.text == folded(f"{ISTIADHA} {BASMALA}")
    assert clips[112, 1].label.text == folded(f"{BASMALA} {text(112, 1, riwaya=WARSH)}")


def test_warsh_in_a_folder_that_does_not_say_so_gets_its_own_text(tmp_path, shared):
    clips = heard(
        tmp_path, files(shared, BARAKAT, 99, range(1, 10)) | files(shared, BARAKAT, 96, range(1, 9))
    )
    assert clips.notes["Riwaya"].is_warning
    assert {(clip.claim.riwaya, clip.label.numbering) for clip in clips.values()} == {
        (WARSH, WARSH)
    }
    assert clips.changes.keys() <= {(96, 7)}  # There the models are unsure of a word.


def test_a_long_ayah_is_cut_at_pauses_into_just_its_words(tmp_path, shared):
    clips = heard(tmp_path, files(shared, FAST, 2, [282]), clips={"max_duration": 25})
    pieces = clips.pieces[2, 282]
    assert len(pieces) > 2
    assert all(piece.seconds <= 25 and not piece.rejection for piece in pieces)
    assert {word.word for piece in pieces for word in piece.label.words} == {*range(1, 129)}


def test_a_whole_surah_is_cut_where_its_publisher_cuts_it(tmp_path, shared):
    name = "surahs/Alafasy/093.opus"
    clips = heard(tmp_path, {(93, None): decode((shared / name).read_bytes(), 16_000).wave})
    kept = [piece for piece in clips.pieces[93, None] if not piece.rejection]
    assert [piece.label.aya for piece in kept] == [*range(1, 12)]
    rows = map(json.loads, (shared / "timings/ayat.jsonl").read_text().splitlines())
    starts = [row["start"] for row in rows if (row["file"], row["source"]) == (name, "qdc:7")]
    np.testing.assert_allclose([piece.origin.start for piece in kept[1:]], starts[1:], atol=0.6)


def test_a_short_translation_does_not_pass_for_a_repeat(tmp_path, shared):
    path = shared / "surahs/Alafasy_With_English/032.m4a"
    waves = {(32, None): decode(path.read_bytes(), 16_000).wave}
    clips = heard(tmp_path, waves, listen={"large_aligner": "none"})  # It would hear the English.
    kept = [piece.label.aya for piece in clips.pieces[32, None] if not piece.rejection]
    assert [aya for aya, _ in groupby(kept)] == [*range(1, 31)]
    assert sum(piece.seconds for piece in clips.pieces[32, None] if not piece.rejection) < 560


def test_sound_that_differs_from_its_label(tmp_path, shared):
    right = files(shared, "Hudhaify_64kbps", 1, range(1, 8))
    english = decode((shared / "surahs/Alafasy_With_English/001.m4a").read_bytes(), 16_000, 16.6)
    noise = np.random.default_rng(0).normal(0, 0.1, 64_000).astype(np.float32)
    waves = right | {
        (1, 2): np.r_[right[1, 2], english.wave[round(12.8 * 16_000) :]],
        (1, 4): noise,
        (1, 5): np.r_[right[1, 5], right[1, 5]],
        (1, 7): right[1, 7][: len(right[1, 7]) // 2],
        (107, 3): real(shared, FAST, "105003"),
    }
    clips = heard(tmp_path, waves)
    assert clips.texts((1, 2)) == [text(1, 2), Reason.OTHER_SPEECH]
    assert clips.changes == {(1, 4): Reason.SILENT, (107, 3): (105, 3, 3)}
    assert clips.texts((1, 7))[1:] == [Reason.UNSURE]  # The file ends inside a word.
    assert (clips[1, 5].label.text, clips[1, 5].flags) == (
        f"{text(1, 5)} {text(1, 5)}",
        ("repeats",),
    )
    assert text(1, 7).startswith(clips[1, 7].label.text)
    assert "part_of_ayah" in clips[1, 7].flags


def test_phone_recordings(tmp_path, shared):
    def phone(name):
        return decode((shared / "crowd" / name).read_bytes(), 16_000).wave

    rows = [
        (phone("tlog_000.wav"), {"sura": 100, "aya": 1}),
        (phone("phone_001.m4a"), {"sura": 112, "aya": 2}),
        (phone("tlog_048.wav"), {"sura": 10, "aya": 47}),
        (phone("tlog_062.wav"), {"sura": 88, "aya": 17}),
        (real(shared, "Hudhaify_64kbps", "001000"), {"sura": 2, "aya": 2}),
    ]
    clips = label_shard(tmp_path, "crowd", rows, aligner=None)
    assert clips[0].label.has_basmala
    assert clips[0].origin.end < 4.35  # The file breaks off in the next word, which starts there.
    assert clips.changes == {
        1: (112, 2, 3),
        2: (10, 46, 46),
        3: (10, 106, 106),
        4: Reason.FORMULA_ONLY,
    }


@pytest.mark.parametrize(
    ("name", "sura", "aya"),
    [("016", 95, 6), ("016", 50, 21), ("020", 98, 6), ("020", 1, 6), ("024", 108, 3)],
)
def test_unclear_speech_keeps_no_scrap_of_an_ayah(tmp_path, shared, name, sura, aya):
    """A few words of each clip fit its wrong claim, or some ayah that a search finds."""
    wave = decode((shared / f"crowd/retasy_{name}.wav").read_bytes(), 16_000).wave
    clips = label_shard(tmp_path, "crowd", [(wave, {"sura": sura, "aya": aya})], aligner=None)
    assert [piece.rejection.reason for piece in clips.pieces[0]] == [Reason.WRONG_LABEL]
