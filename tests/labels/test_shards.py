"""Crowd clips and sentences, on scripted sound."""

import numpy as np
import pytest

from tahqiq.core.items import Reason
from tahqiq.labels.compose import label_for
from tahqiq.labels.explain import explain
from tahqiq.quran.formulas import said_at
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import spoken
from tests.builders import make_config
from tests.labels.builders import (
    BASMALA,
    HAFS,
    WARSH,
    chatter,
    formula,
    label_shard,
    pause,
    positions,
    recited,
    said,
    text,
)

PART_AT = positions(2, 255)[7:12]
PART = spoken(said_at(PART_AT, HAFS))
PROSE = "ذهب الولد إلى المدرسة"


def test_crowd_claims_in_every_form(tmp_path):
    rows = [
        (np.r_[formula("the basmala"), recited(93, 5)], {"sura": 93, "aya": 5}),
        (recited(93, 6, 8), {"sura": 93, "aya": 6, "aya_end": 8}),
        (recited(93, 6, 7), {"sura": 93, "aya": 6, "text": text(93, 6, 7)}),
        (recited(97, 3), {"text": text(97, 3)}),
        (said(PART_AT), {"text": PART}),
        (recited(97, 4), {"text": text(97, 3)}),
        (recited(93, 6, 7), {"sura": 93, "aya": 6, "aya_end": 8}),
        (recited(97, 4), {"text": PROSE}),
        (recited(97, 4), {"sura": 97, "aya": 10**15}),
        (recited(97, 4), {"sura": 97, "aya": 4, "aya_end": 1}),
        (recited(97, 4), {"sura": 2, "aya": 1, "aya_end": 286}),
        (recited(97, 4, frames_each=16), {"sura": 97, "aya": 4}),
        (chatter(4), {"text": PROSE}),
        (chatter(4), {"sura": 97, "aya": 4}),
    ]
    clips = label_shard(tmp_path, "crowd", rows)
    assert [clips[index].label.text for index in range(5)] == [
        folded(f"{BASMALA} {text(93, 5)}"),
        text(93, 6, 8),
        text(93, 6, 7),
        text(97, 3),
        folded(PART),
    ]
    assert clips.changes == {
        **dict.fromkeys([5, 7, 8, 9, 10], (97, 4, 4)),
        6: (93, 6, 7),
        11: Reason.DURATION,
        12: Reason.NO_LABEL,
        13: Reason.WRONG_LABEL,
    }
    assert (clips[4].flags, clips[4].label.word, clips[4].label.word_end) == (
        ("part_of_ayah",),
        8,
        12,
    )
    assert clips[5].label.repair.aya == 3
    assert "max_duration of the source 'src'" in clips[11].rejection.detail
    assert "could not make out 97:4 in its speech" in clips[13].rejection.detail


def test_a_crowd_rows_text_narrows_its_numbers_but_never_overrules_them(tmp_path):
    rows = [
        (said(PART_AT), {"sura": 2, "aya": 255, "text": PART}),
        (recited(97, 3), {"sura": 97, "aya": 3, "text": PART}),
        (recited(93, 6, 8), {"sura": 93, "aya": 6, "aya_end": 8, "text": text(93, 6)}),
    ]
    clips = label_shard(tmp_path, "crowd", rows)
    assert not clips.changes
    assert [c.label.text for c in clips.values()] == [folded(PART), text(97, 3), text(93, 6, 8)]


def test_a_clip_with_no_label_is_identified_and_flagged_if_its_words_recur(tmp_path):
    waves = recited(67, 3), recited(55, 13), chatter(4), pause(2)
    clips = label_shard(tmp_path, "crowd", [(wave, {}) for wave in waves])
    assert (clips[0].label.text, clips[0].flags) == (text(67, 3), ("identified",))
    assert (clips[1].label.sura, clips[1].flags) == (55, ("identified", "label_unsure"))
    assert clips.changes == {2: Reason.OTHER_SPEECH, 3: Reason.SILENT}


def test_a_word_of_the_next_ayah_that_a_recorder_broke_off_is_in_no_kept_row(tmp_path):
    words = positions(100, 1)
    wave = np.r_[recited(100, 1), said([words.stop])[:-12_000]]
    clips = label_shard(tmp_path, "crowd", [(wave, {"sura": 100, "aya": 1})])
    assert [piece.label.text for piece in clips.pieces[0] if not piece.rejection] == [text(100, 1)]
    assert (clips[0].id, clips.changes) == ("clip0", {})
    assert clips[0].origin.end < len(recited(100, 1)) / 16_000 + 0.2


@pytest.mark.parametrize(("riwaya", "is_given"), [(WARSH, False), (HAFS, True)])
def test_a_speaker_who_reads_warsh_gets_its_text_unless_the_table_says_otherwise(
    tmp_path, riwaya, is_given
):
    places = (1, 4), (2, 9), (98, 6), (98, 7), (99, 2), (99, 6), (87, 16), (85, 8)
    rows = [
        (recited(s, a, riwaya=WARSH), {"sura": s, "aya": a, "is_riwaya_given": is_given})
        for s, a in places
    ]
    clips = label_shard(tmp_path, "crowd", rows, speaker="one")
    assert {clip.claim.riwaya for clip in clips.values()} == {riwaya}
    assert ("Riwaya" in clips.notes) != is_given


def test_a_very_short_and_a_very_long_clip_leave_the_others_alone(tmp_path):
    claim = {"sura": 97, "aya": 3}
    waves = pause(0.04)[:320], recited(97, 3), chatter(420)
    clips = label_shard(tmp_path, "crowd", [(wave, claim) for wave in waves])
    assert clips.changes == {0: Reason.SILENT, 2: Reason.WRONG_LABEL}


def test_explain_shows_the_claim_the_choice_and_how_each_fits(tmp_path):
    clips = label_shard(tmp_path, "crowd", [(recited(93, 6), {"sura": 93, "aya": 5})])
    told = explain(clips[0], clips.context.config)
    assert (told.claimed, told.chosen) == (text(93, 5), text(93, 6))
    best, claim, *_ = told.candidates
    assert (best.name, best.score, best.is_chosen) == ("93:6", 1, True)
    assert (claim.text, claim.is_chosen) == (text(93, 5), False)


def test_a_sentence_keeps_its_text_or_is_rejected_if_the_sound_belies_it(tmp_path):
    rows = [
        (said(PART_AT), {"text": PART}),
        (recited(55, 13), {"text": text(55, 13), "sura": 55, "aya": 16}),
        (np.r_[formula("the basmala"), recited(108, 1)], {"text": f"{BASMALA} {text(108, 1)}"}),
        (np.r_[recited(108, 1), chatter(20)], {"text": text(108, 1)}),
        (recited(97, 3), {"text": text(108, 1)}),
        (recited(1, 2), {"text": PROSE, "sura": 1, "aya": 2}),
        (pause(3), {"text": text(108, 1)}),
    ]
    clips = label_shard(tmp_path, "sentences", rows)
    assert [(c.label.sura, c.label.aya, c.label.text, c.flags) for c in [*clips.values()][:3]] == [
        (2, 255, folded(PART), ("part_of_ayah",)),
        (55, 16, text(55, 13), ()),
        (108, 1, folded(f"{BASMALA} {text(108, 1)}"), ()),
    ]
    assert [word.word for word in clips[0].label.words] == [8, 9, 10, 11, 12]
    assert clips.changes == {
        3: Reason.WRONG_LABEL,
        4: Reason.WRONG_LABEL,
        5: Reason.NO_LABEL,
        6: Reason.SILENT,
    }
    assert "Trusted text" in clips.notes


def test_label_for_in_each_script(tmp_path):
    uthmani, imlai = (make_config(tmp_path, text={"script": s}) for s in ("uthmani", "imlai"))
    numbers = 101, 3, 3, False, False
    assert label_for(uthmani, HAFS, HAFS, *numbers).text == "وما ادريك ما القارعه"
    assert label_for(imlai, HAFS, HAFS, *numbers).text == "وما أدراك ما القارعة"
    assert label_for(imlai, WARSH, WARSH, 101, 2, 2, False, False).text == "وما أدراك ما القارعة"
    opening = label_for(uthmani, HAFS, HAFS, 1, 1, 1, True, False)
    assert opening.text == folded(opening.text_diacritized) == folded(BASMALA)
    with pytest.raises(ValueError, match="no 101:11 in the Warsh"):
        label_for(uthmani, WARSH, WARSH, 101, 11, 11, False, False)
