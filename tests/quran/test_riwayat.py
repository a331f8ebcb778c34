import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.forms import phonemes_in
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.riwaya_names import riwaya_called, riwaya_of_folder
from tahqiq.quran.spelling import LETTERS, folded
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.quran.text_file import read_edition
from tests.builders import make_config

FILES = {
    Riwaya.SHUBA: "ShoubaData08.json",
    Riwaya.QALUN: "QaloonData_v10.json",
    Riwaya.DURI: "DooriData_v09.json",
    Riwaya.BAZZI: "BazziData_v07.json",
}
plain = functools.cache(folded)


def edition(shared, riwaya):
    config = make_config(shared / "texts", text_files={riwaya: FILES[riwaya]})
    return reading_of(config, riwaya)


def ayat_of(shared, riwaya):
    return json.loads((shared / "texts" / FILES[riwaya]).read_bytes())


def at(reading, sura, aya, numbering=Numbering.HAFS):
    return words_at(Passage(numbering, sura, aya, aya).positions, reading)


@pytest.mark.parametrize("riwaya", FILES)
def test_every_ayah_of_a_file_is_the_same_ayah_of_its_numbering(shared, riwaya):
    rows, words = ayat_of(shared, riwaya), edition(shared, riwaya).words
    assert len(rows) == sum(ayah_count(sura, riwaya.numbering) for sura in range(1, 115))
    for row in rows:
        own = Passage(riwaya.numbering, row["sura_no"], row["aya_no"], row["aya_no"]).positions
        ours = " ".join(words[own.start : own.stop]).split()
        assert [*map(plain, ours)] == [*filter(None, map(plain, row["aya_text"].split()))], row
    assert {*" ".join(map(plain, {*words}))} == {*LETTERS, " "}
    assert all(word.count(" ") == plain(word).count(" ") for word in {*words})


@pytest.mark.parametrize("riwaya", FILES)
def test_the_basmala_and_disjoined_letters_sound_as_in_hafs(shared, riwaya):
    for place in (1, 1), (2, 1), (7, 1), (19, 1), (20, 1), (68, 1), (94, 2), (100, 1):
        own, hafs = at(edition(shared, riwaya), *place), at(Riwaya.HAFS, *place)
        assert [*map(phonemes_of, own)] == [*map(phonemes_of, hafs)]
        assert [phonemes_in(word.diacritized) for word in own] == [*map(phonemes_of, hafs)]


def test_a_word_that_hafs_lacks_or_adds_shifts_no_other(shared):
    bazzi, qalun = edition(shared, Riwaya.BAZZI), edition(shared, Riwaya.QALUN)
    assert "من تحتها" in [word.imlai for word in at(bazzi, 9, 100)]
    hafs = [word.imlai for word in at(Riwaya.HAFS, 57, 24)]
    assert [word.imlai for word in at(qalun, 57, 24)] == [word for word in hafs if word != "هو"]


def test_a_file_saved_on_windows_and_in_another_order_gives_the_same_text(shared):
    rows = [{key: str(value) for key, value in r.items()} for r in ayat_of(shared, Riwaya.QALUN)]
    data = json.dumps(rows[::-1], ensure_ascii=False).encode("utf-8-sig")
    assert read_edition(data, Riwaya.QALUN).words == edition(shared, Riwaya.QALUN).words


def test_each_riwaya_is_told_from_the_one_that_shares_its_numbering(shared):
    """Susi's and Qunbul's files are not at hand, so their neighbours' get the telling word."""
    for riwaya, index, word, other in (
        (Riwaya.DURI, 8, 1, Riwaya.SUSI),
        (Riwaya.BAZZI, 5, 1, Riwaya.QUNBUL),
    ):
        rows = ayat_of(shared, riwaya)
        words = rows[index]["aya_text"].split()
        words[word] = words[word].replace("ؤۡ", "و").replace("ص", "صۜ")
        rows[index]["aya_text"] = " ".join(words)
        with pytest.raises(ValueError, match=f"the text of {other.title()}"):
            read_edition(json.dumps(rows).encode(), riwaya)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda rows: rows[:20] + rows[21:], "2:15 in place of ayah 14"),
        (lambda rows: rows[:6] + rows[7:], "surah 1 lacks words"),
        (lambda rows: rows[:-6], "lacks surah 114"),
        (lambda rows: [rows[0] | {"aya_text": "Praise be"}, *rows[1:]], "surah 1 lacks words"),
        (lambda rows: [rows[0] | {"aya_text": rows[9]["aya_text"]}, *rows[1:]], "surah 1"),
        (lambda rows: {"verses": rows[:1]}, "no list of"),
    ],
)
def test_a_file_that_is_not_the_whole_text_is_refused_with_its_cause(shared, harm, cause):
    with pytest.raises(ValueError, match=cause):
        read_edition(json.dumps(harm(ayat_of(shared, Riwaya.QALUN))).encode(), Riwaya.QALUN)


@given(st.binary() | st.just(b"[" * 100_000))
def test_other_bytes_are_refused(data):
    with pytest.raises(ValueError, match=r"^it "):
        read_edition(data, Riwaya.QALUN)


def test_a_text_that_is_not_packaged_is_never_taken_for_another():
    with pytest.raises(ValueError, match="Qalun"):
        words_of(Riwaya.QALUN)


NAMES = {
    "hafs": "Husary_64kbps, Dosari, Al-Qari, Shuraim, Durrani, Hafs_and_Warsh, hafs/Al_Douri",
    "warsh": "warsh/X, warsh_yassin_64kbps, WARCH/X, warsh/Abu_Hafs, رواية ورش/X, Soussi_Warsh",
    "shuba": "Shu'bah/X, X_Shouba, Shuʿba, X (Sho'bah), شعبة عن عاصم",
    "qalun": "qalun/X, X_Qaloon_64kbps, HusaryQaloun, Qālūn/X, Kaloun2, الحصري - قَالُون/001",
    "duri": "X_Al-Douri, Aldoori/X, ad-duri/X, الدوري عن أبي عمرو/X",
    "susi": "X_Soosi, As-Sousi/X, السوسى",
    "bazzi": "AlBazzi/X, البزي",
    "qunbul": "X_Qumbul, qonbol/X, قنبل/X",
}


@pytest.mark.parametrize("riwaya", Riwaya)
def test_a_folders_name_suggests_its_riwaya(riwaya):
    assert not [name for name in NAMES[riwaya].split(", ") if riwaya_of_folder(name) != riwaya]
    assert (riwaya_called(riwaya.upper()), riwaya_called(f"X_{riwaya}")) == (riwaya, None)


def test_the_folder_above_counts_only_for_a_riwaya_that_listening_might_miss():
    assert riwaya_of_folder("X", above="Qaloon recitations") == Riwaya.QALUN
    assert riwaya_of_folder("X", above="warsh-experiments") == Riwaya.HAFS
