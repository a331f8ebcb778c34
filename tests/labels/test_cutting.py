"""Where recordings are cut, on scripted sound."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.evidence import Span
from tahqiq.core.items import Reason
from tahqiq.labels.pieces import cut_up, within
from tests.labels.builders import (
    WARSH,
    chatter,
    clip_of,
    formula,
    label_reciter,
    pause,
    positions,
    recited,
    said,
    text,
    text_at,
    whole_sura,
)

basmala = formula("the basmala")


def surah(number, **options):
    return np.concatenate([*whole_sura(number, **options).values()])


def held(pieces):
    return [(p.label.sura, p.label.aya, p.label.aya_end) for p in pieces if not p.rejection]


def ayat(sura, last):
    return [(sura, aya, aya) for aya in range(1, last + 1)]


@pytest.mark.parametrize("claimed", [55, None, 57])
def test_a_surah_with_a_refrain_gives_each_ayah_whatever_its_name(tmp_path, claimed):
    wave = np.r_[formula("the isti'adha"), basmala, surah(55), formula("the closing formula")]
    pieces = label_reciter(tmp_path, {(claimed, None): wave}).pieces[claimed, None]
    assert held(pieces) == ayat(55, 78)
    assert {p.rejection.reason for p in pieces if p.rejection} == {Reason.FORMULA_ONLY}
    kept = [piece for piece in pieces if not piece.rejection]
    assert {piece.flags for piece in kept} == {("identified",) * (claimed != 55)}
    assert {bool(piece.label.repair) for piece in kept} == {claimed == 57}
    assert kept[12].id == f"{claimed or 0:03}000/055013"


def test_a_prayer_is_located_surah_by_surah(tmp_path):
    takbir, ameen = formula("the takbir"), formula("ameen")
    wave = np.r_[takbir, surah(1), ameen, basmala, surah(93), takbir, pause(30), surah(1), ameen]
    wave = np.r_[wave, recited(2, 285), chatter(80), basmala, surah(113), basmala, surah(114)]
    pieces = label_reciter(tmp_path, {(None, None): wave}).pieces[None, None]
    wanted = [*ayat(1, 7), *ayat(93, 11), *ayat(1, 7), (2, 285, 285), *ayat(113, 5), *ayat(114, 6)]
    assert held(pieces) == wanted
    assert len({piece.id for piece in pieces}) == len(pieces)
    (advert,) = (p for p in pieces if p.rejection and p.rejection.reason == Reason.OTHER_SPEECH)
    assert advert.seconds == pytest.approx(80, abs=1)


def test_ayat_joined_in_one_breath_stay_together(tmp_path):
    joined = said([*range(4), *positions(112, 1)])
    clips = label_reciter(
        tmp_path, {(112, None): np.r_[joined, recited(112, 2, 3), recited(112, 4)]}
    )
    assert held(clips.pieces[112, None]) == [(112, 1, 1), (112, 2, 3), (112, 4, 4)]
    assert clips[112, None].label.has_basmala


def test_a_whole_surah_in_warsh_has_its_own_numbering(tmp_path):
    waves = {(101, None): surah(101, numbering=WARSH, riwaya=WARSH)}
    pieces = label_reciter(tmp_path, waves, riwaya=WARSH).pieces[101, None]
    assert held(pieces) == ayat(101, 10)
    assert {(piece.label.numbering, piece.flags) for piece in pieces} == {(WARSH, ())}


def test_a_long_ayah_is_cut_only_at_pauses_and_a_repeat_stays_in_the_text(tmp_path):
    words = positions(2, 282)
    breaths = [words[start - 2 * (start == 45) : start + 15] for start in range(0, 128, 15)]
    clips = label_reciter(tmp_path, {(2, 282): np.concatenate([*map(said, breaths)])})
    pieces = clips.pieces[2, 282]
    assert " ".join(clips.texts((2, 282))) == " ".join(map(text_at, breaths))
    assert len(pieces) == 3
    assert all(piece.seconds <= 40 and not piece.label.repair for piece in pieces)
    assert {piece.label.word_end for piece in pieces} <= {b.stop - words.start for b in breaths}


def test_a_breath_that_is_too_long_is_rejected_alone(tmp_path):
    words = positions(2, 255)
    waves = {(2, 255): np.r_[said(words[:7]), said(words[7:])]}
    clips = label_reciter(tmp_path, waves, clips={"max_duration": 10})
    assert clips.texts((2, 255)) == [text_at(words[:7]), Reason.DURATION]


def test_a_long_silence_is_cut_out(tmp_path):
    clips = label_reciter(tmp_path, {(108, 1): np.r_[recited(108, 1), pause(25)]})
    assert clips.texts((108, 1)) == [text(108, 1)]
    assert clips[108, 1].origin.pause_after > 24


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_second_voice_that_repeats_each_ayah_is_cut_out_with_one_warning(tmp_path, is_whole):
    echoed = {key: np.r_[wave, -wave] for key, wave in whole_sura(97).items()}
    waves = {(97, None): np.concatenate([*echoed.values()])} if is_whole else echoed
    clips = label_reciter(tmp_path, waves)
    texts = [each for key in waves for each in clips.texts(key)]
    assert texts == [each for aya in range(1, 6) for each in (text(97, aya), Reason.OTHER_SPEECH)]
    assert clips.notes["Two voices"].is_warning


def test_a_surah_that_one_voice_says_three_times_is_kept_three_times(tmp_path):
    clips = label_reciter(tmp_path, {(97, None): np.tile(surah(97), 3)})
    assert held(clips.pieces[97, None]) == 3 * ayat(97, 5)
    assert "Two voices" not in clips.notes


def test_a_juz_keeps_the_first_ayat_that_a_basmala_runs_into(tmp_path):
    parts = []
    for sura in range(93, 115):
        first, *rest = whole_sura(sura).values()
        parts += [
            said([*range(4), *positions(sura, 1)]) if sura > 108 else np.r_[basmala, first],
            *rest,
        ]
    pieces = label_reciter(tmp_path, {(None, None): np.concatenate(parts)}).pieces[None, None]
    assert held(pieces) == [(s, a, a) for sura in range(93, 115) for s, a in whole_sura(sura)]
    assert not any("part_of_ayah" in piece.flags for piece in pieces)


def test_a_prayer_that_borrows_words_of_an_ayah_is_other_speech(tmp_path):
    wave = np.r_[surah(114), chatter(6), said(positions(2, 127)[-7:]), chatter(9, seed=1)]
    clips = label_reciter(tmp_path, {(114, None): wave})
    assert clips.texts((114, None)) == [*(text(114, a) for a in range(1, 7)), Reason.OTHER_SPEECH]


def test_a_few_words_from_far_away_are_other_speech_beside_more_of_an_unfinished_ayah(tmp_path):
    wave = np.r_[said(positions(2, 255)[2:18]), pause(1), said(positions(2, 127)[-7:])]
    clips = label_reciter(tmp_path, {(2, 255): wave})
    begun, rest = clips.texts((2, 255))
    assert (begun.split(), rest) == (text(2, 255).split()[2:18], Reason.OTHER_SPEECH)


def test_a_translation_after_each_ayah_is_cut_out_with_one_warning(tmp_path):
    waves = {key: np.r_[wave, chatter(4, key[1])] for key, wave in whole_sura(97).items()}
    clips = label_reciter(tmp_path, waves)
    assert [clips.texts(key) for key in waves] == [
        [text(*key), Reason.OTHER_SPEECH] for key in waves
    ]
    assert clips.notes["Two voices"].is_warning


@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0.05, 0.3, 2]), st.floats(0.2, 3)), min_size=1),
    st.floats(4, 40),
)
def test_pieces_hold_every_word_and_add_up_to_the_whole(tmp_path_factory, words, limit):
    spans, now = [], 0
    for gap, length in words:
        start, now = round(now + gap, 3), round(now + gap + length, 3)
        spans.append(Span(position=len(spans), start=start, end=now, score=1))
    pieces = within(spans, limit)
    assert [span for piece in pieces for span in piece] == spans
    clip = clip_of(tmp_path_factory.getbasetemp(), "whole", pause(now + 1))
    origins = [part.origin for part in cut_up(clip, pieces)]
    total = sum(o.pause_before + o.end - o.start + o.pause_after for o in origins)
    assert total == pytest.approx(clip.seconds, abs=1e-6)
    for origin, piece in zip(origins, pieces, strict=True):
        assert origin.start <= piece[0].start
        assert origin.end >= piece[-1].end
        assert origin.end - origin.start <= limit + 0.002 or all(
            a.end == b.start for a, b in pairwise(piece)
        )


def test_the_selection_of_surahs_holds_for_a_recording_with_no_name(tmp_path):
    waves = {(None, None): np.r_[surah(103), surah(108)]}
    clips = label_reciter(tmp_path, waves, source={"surahs": [108]})
    assert clips.texts((None, None)) == [Reason.EXCLUDED] * 3 + [text(108, a) for a in (1, 2, 3)]


def test_a_refrain_keeps_its_number_amid_a_translation(tmp_path):
    parts = [np.r_[recited(55, aya), chatter(3, aya)] for aya in range(1, 41)]
    pieces = label_reciter(tmp_path, {(55, None): np.concatenate(parts)}).pieces[55, None]
    assert held(pieces) == ayat(55, 40)
