import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.clips import Riwaya
from tahqiq.quran.search import MAX_SENTENCE_CHARACTERS, find
from tahqiq.quran.spelling import folded, skeleton
from tahqiq.quran.text import Passage, ayah_at, words_at

HAFS = Riwaya.HAFS


def spelled(positions, script="imlai"):
    return " ".join(getattr(word, script) for word in words_at(positions, HAFS))


@given(st.integers(0, 77_431), st.sampled_from(["imlai", "diacritized"]), st.booleans())
def test_any_ayah_is_found_in_any_spelling(position, script, is_folded):
    ayah = ayah_at(position, HAFS)
    text = spelled(ayah.positions, script)
    found = find(folded(text) if is_folded else text, near=(ayah.sura, ayah.aya))
    assert found.passage == ayah
    assert found.is_whole


def test_part_of_an_ayah_and_a_run_of_ayat():
    part = Passage(HAFS, 2, 255, 255).positions[7:19]
    found = find(spelled(part))
    assert (found.positions, str(found.passage), found.is_whole) == (part, "2:255", False)
    run = Passage(HAFS, 112, 1, 3)
    assert find(spelled(run.positions)).passage == run


def test_a_refrain_goes_to_the_given_ayah_or_else_to_the_first():
    refrain = spelled(Passage(HAFS, 55, 13, 13).positions)
    assert str(find(refrain).passage) == "55:13"
    assert str(find(refrain, near=(55, 77)).passage) == "55:77"


def test_punctuation_ayah_numbers_and_a_persian_keyboard_change_nothing():
    ayah = Passage(HAFS, 108, 1, 1)
    typed = spelled(ayah.positions).replace("ي", "ی").replace("ك", "ک").replace(" ", "،  ")
    assert find(f"\ufeff«{typed}» (١).").passage == ayah


def test_a_sentence_may_mix_the_two_spellings():
    ayah = Passage(HAFS, 3, 27, 27)  # "the night" comes twice, and has one lam in the Uthmani
    start, rest = ayah.positions[:4], ayah.positions[4:]
    assert find(f"{spelled(start)} {spelled(rest, 'diacritized')}").passage == ayah


@pytest.mark.parametrize("text", ["", "hello", "ذهب الولد إلى المدرسة", "حاسوب", "و"])
def test_other_text_is_not_found(text):
    assert find(text) is None


def test_text_across_two_surahs_or_past_the_limit_is_not_found():
    end = Passage(HAFS, 113, 5, 5).positions
    assert find(spelled(range(end.start, end.stop + 4))) is None
    assert find(spelled(end) + " " * MAX_SENTENCE_CHARACTERS) is None


@given(st.text("الم نربكهوي", max_size=12))
def test_whatever_is_found_has_the_sentences_skeleton(text):
    if found := find(text):
        assert skeleton(spelled(found.positions)) == skeleton(text)
