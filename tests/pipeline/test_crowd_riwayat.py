"""A table's `riwaya` column gives each clip its text and its numbering."""

import pytest

from tahqiq.quran.text import words_at
from tests.builders import encoded
from tests.labels.builders import HAFS, WARSH, positions, recited, text
from tests.pipeline.test_stretches import published, rows_of
from tests.sources.builders import put

IN_WARSH = {"riwaya": WARSH, "numbering": WARSH.numbering}


def test_one_table_may_mix_riwayat_and_each_has_its_own_test_surahs(tmp_path):
    clips = {
        "a": ("1:3", "Warsh 'an Nafi'", recited(1, 3, **IN_WARSH)),
        "b": ("1:4", "", recited(1, 4)),
        "c": ("112:2", "ورش", recited(112, 2, **IN_WARSH)),
        "d": ("112:3", "hafs", recited(112, 3)),
        "e": ("113:1", "qalun", recited(113, 1)),
        "f": ("113:2", "unheard of", recited(113, 2)),
    }
    for name, (_, _, wave) in clips.items():
        put(tmp_path / "corpus", f"{name}.wav", data=encoded(wave))
    lines = "".join(f"{name}.wav,{aya},{riwaya}\n" for name, (aya, riwaya, _) in clips.items())
    put(tmp_path / "corpus", "labels.csv", data=f"file,aya,riwaya\n{lines}")
    split = {"valid_fraction": 0, "warsh_test_surahs": [112]}
    rows = rows_of(published(tmp_path, "crowd", split=split))
    fates = ["train", "train", "test", "train", "unrecognized", "no_label"]
    assert [row["fate"] for row in rows] == fates
    assert [(r["riwaya"], r["numbering"], r["aya"], r["repair"]) for r in rows[:2]] == [
        (WARSH, WARSH, 3, None),
        (HAFS, HAFS, 4, None),
    ]
    assert rows[0]["text_diacritized"] != rows[1]["text_diacritized"]
    assert rows[0]["text"] == text(1, 3, **IN_WARSH)
    assert "text_files" in rows[4]["detail"]


@pytest.mark.parametrize("kind", ["crowd", "sentences"])
def test_a_given_text_is_spelled_and_checked_in_its_riwaya(tmp_path, kind):
    put(tmp_path / "corpus", "a.wav", data=encoded(recited(112, 4, riwaya=WARSH)))
    put(tmp_path / "corpus", "labels.csv", data=f"file,text,riwaya\na.wav,{text(112, 4)},warsh\n")
    (row,) = rows_of(published(tmp_path, kind))
    assert (row["fate"], row["riwaya"]) == ("train", WARSH)
    words = words_at(positions(112, 4), WARSH)
    assert row["text_diacritized"] == " ".join(word.diacritized for word in words)
