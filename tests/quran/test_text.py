import json
import subprocess
import sys

import pytest
from rapidfuzz.distance import Levenshtein

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.labels.compose import label_for
from tahqiq.quran.mushaf import BASMALA, PACKAGED, starts_of, words_of
from tahqiq.quran.spelling import LETTERS, folded, skeleton
from tahqiq.quran.text import Passage, ayah_at, ayah_count, words_at
from tests.builders import make_config

HAFS, WARSH = Riwaya.HAFS, Riwaya.WARSH
SURAS = range(1, 115)


def ayat(sura, numbering):
    return [Passage(numbering, sura, aya, aya) for aya in range(1, ayah_count(sura, numbering) + 1)]


def words(sura, aya, riwaya=HAFS, numbering=HAFS):
    return words_at(Passage(numbering, sura, aya, aya).positions, riwaya)


def test_the_counts_and_boundaries_of_both_numberings():
    assert sum(ayah_count(sura, HAFS) for sura in SURAS) == 6236
    assert sum(ayah_count(sura, WARSH) for sura in SURAS) == 6214
    equal = [sura for sura in SURAS if ayah_count(sura, HAFS) == ayah_count(sura, WARSH)]
    assert len(equal) == 114 - 50
    shifted = [
        sura
        for sura in equal
        if [p.positions for p in ayat(sura, HAFS)] != [p.positions for p in ayat(sura, WARSH)]
    ]
    assert shifted == [1, 3, 7, 28, 29, 32, 43, 69, 103]
    assert ayah_count(0, HAFS) == ayah_count(115, HAFS) == ayah_count(-1, WARSH) == 0


@pytest.mark.parametrize(
    ("numberings", "system", "known"),
    [
        ("hafs shuba", "kufi", []),
        ("warsh qalun", "madani-last", []),
        ("duri susi", "madani-first", ["3:92", "3:97", "37:167", "80:24", "81:26"]),
        ("bazzi qunbul", "makki", ["78:40"]),
    ],
)
def test_boundaries_agree_with_an_independent_table_but_where_the_docs_say(
    shared, numberings, system, known
):
    table = json.loads((shared / "ayah-map/book-boundary-primitives.json").read_bytes())["surahs"]
    numbering, sister = map(Numbering, numberings.split())
    assert starts_of(numbering) == starts_of(sister)
    differing = []
    for sura in SURAS:
        ends = {passage.positions[-1] for passage in ayat(sura, numbering)}
        for passage in ayat(sura, HAFS):
            disputed = table.get(str(sura), {}).get(str(passage.aya), {})
            *inner, last = passage.positions
            is_end = "end" not in disputed or system in disputed["end"]["counted_by"]
            points = [p["word"] for p in disputed.get("internal", []) if system in p["counted_by"]]
            ours = [skeleton(word.imlai) for word in words_at(sorted(ends & {*inner}), HAFS)]
            if (last in ends, ours) != (is_end, [*map(skeleton, points)]):
                differing.append(str(passage))
    assert differing == known


@pytest.mark.parametrize("riwaya", PACKAGED)
def test_the_whole_text_folds_to_29_letters(riwaya):
    assert {*folded(" ".join({*words_of(riwaya)}))} == {*LETTERS, " "}
    assert len(LETTERS) == 29


def test_warsh_stays_aligned_with_hafs_to_the_last_word():
    pairs = {*zip(words_of(HAFS), words_of(WARSH), strict=True)}
    far = [pair for pair in pairs if Levenshtein.distance(*map(skeleton, pair)) > 2]
    assert not far


def test_the_skeleton_is_the_same_in_both_spellings():
    every = {*words_at(range(len(words_of(HAFS))), HAFS)}
    differing = [word for word in every if skeleton(word.diacritized) != skeleton(word.imlai)]
    assert len(differing) == 2  # written with sad and read with sin, in 2:245 and 7:69


def test_warsh_keeps_its_own_words_in_either_numbering():
    by_hafs, by_warsh = words(1, 4, WARSH, HAFS), words(1, 3, WARSH, WARSH)
    assert by_hafs == by_warsh
    assert (words(1, 4)[0].imlai, by_warsh[0].imlai) == ("مالك", "ملك")
    assert len(words(57, 24, WARSH)) == len(words(57, 24)) - 1


def test_warsh_takes_the_modern_spelling_of_a_word_that_is_only_printed_otherwise():
    for sura, aya in (101, 3), (2, 3), (2, 84), (91, 1):
        assert [w.imlai for w in words(sura, aya, WARSH)] == [w.imlai for w in words(sura, aya)]


def test_only_hafs_numbers_the_opening_basmala():
    assert ayah_at(0, WARSH) is None
    assert ayah_at(len(BASMALA), WARSH) == Passage(WARSH, 1, 1, 1)
    assert [w.imlai for w in words(1, 1, WARSH, HAFS)] == [w.imlai for w in words(1, 1)]


@pytest.mark.parametrize("riwaya", PACKAGED)
def test_disjoined_letters_are_spoken_by_name(riwaya):
    assert [(w.imlai, w.spoken) for w in words(2, 1, riwaya)] == [("الم", "ألف لام ميم")]
    assert words(42, 2, riwaya)[0].spoken == "عين سين قاف"
    assert words(94, 1, riwaya)[0].spoken == "ألم"


@pytest.mark.parametrize("riwaya", PACKAGED)
def test_the_vocative_is_spoken_as_a_word_of_its_own(riwaya):
    called = words(109, 1, riwaya)[1]
    assert called.spoken == called.imlai
    assert called.imlai.split()[:-1] == ["يا"]


def test_reading_warsh_does_not_import_its_package():
    code = (
        "import sys; from tahqiq.quran.text import ayah_count;"
        "print(ayah_count(2, 'warsh'), 'quranic_phonemizer' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "285 False\n"


def test_a_riwaya_in_place_of_a_numbering_stands_for_its_own():
    config = make_config("/corpus")
    label = label_for(config, Riwaya.HAFS, Riwaya.WARSH, sura=1, aya=1)
    assert label == label_for(config, Riwaya.HAFS, Numbering.WARSH, sura=1, aya=1)
    assert label.numbering is Numbering.WARSH
    assert label.text == label_for(config, Riwaya.HAFS, Numbering.HAFS, sura=1, aya=2).text
