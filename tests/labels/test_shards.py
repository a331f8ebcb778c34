"""Crowd clips, sentences and sample tars."""

import numpy as np
import pytest

from tahqiq.core.items import Reason
from tahqiq.labels.compose import label_for
from tahqiq.labels.explain import explain
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import spoken, words_at
from tests.builders import make_config
from tests.labels.builders import (
    BASMALA,
    HAFS,
    WARSH,
    Deaf,
    ScriptedScorer,
    ScriptedTranscriber,
    label_shard,
    positions,
    recited,
    said,
    text,
)

both_kinds = pytest.mark.parametrize("listener", [ScriptedScorer(), ScriptedTranscriber()])
PART = spoken(words_at(positions(2, 255)[7:12], HAFS))


@both_kinds
def test_crowd_claims_in_every_form(tmp_path, listener):
    rows = [
        (np.r_[said(BASMALA), recited(93, 5)], {"sura": 93, "aya": 5}),
        (recited(93, 6, 8), {"sura": 93, "aya": 6, "aya_end": 8}),
        (recited(93, 6, 7), {"sura": 93, "aya": 6, "text": text(93, 6, 7)}),
        (recited(97, 3), {"text": text(97, 3)}),
        (said(PART), {"text": PART}),
        (recited(97, 4), {"text": text(97, 3)}),
        (recited(93, 6, 7), {"sura": 93, "aya": 6, "aya_end": 8}),
        (recited(97, 4), {"text": "ذهب الولد إلى المدرسة"}),
        (recited(97, 4), {"sura": 97, "aya": 10**15}),
        (recited(97, 4), {"sura": 97, "aya": 4, "aya_end": 1}),
        (recited(97, 4), {"sura": 2, "aya": 1, "aya_end": 286}),
        (recited(97, 4, seconds_per_beat=1), {"sura": 97, "aya": 4}),
    ]
    clips = label_shard(tmp_path, "crowd", rows, listener)
    assert [clips[index].label.text for index in range(5)] == [
        folded(f"{BASMALA} {text(93, 5)}"),
        text(93, 6, 8),
        text(93, 6, 7),
        text(97, 3),
        folded(PART),
    ]
    assert clips.changes == {
        5: (97, 4, 4),
        6: (93, 6, 7),
        7: Reason.NO_LABEL,
        8: Reason.NO_LABEL,
        9: Reason.NO_LABEL,
        10: Reason.TOO_FAST,
        11: Reason.DURATION,
    }
    assert clips[4].flags == ("part_of_ayah",)
    assert clips[5].label.repair.aya == 3
    assert "max_duration of the source 'src'" in clips[11].rejection.detail


def test_a_crowd_rows_text_narrows_its_numbers_but_never_overrules_them(tmp_path):
    rows = [
        (said(PART), {"sura": 2, "aya": 255, "text": PART}),
        (recited(97, 3), {"sura": 97, "aya": 3, "text": PART}),
        (recited(93, 6, 8), {"sura": 93, "aya": 6, "aya_end": 8, "text": text(93, 6)}),
    ]
    clips = label_shard(tmp_path, "crowd", rows, ScriptedScorer())
    assert not clips.changes
    assert [c.label.text for c in clips.values()] == [folded(PART), text(97, 3), text(93, 6, 8)]


def test_a_crowd_clip_with_too_little_or_too_much_is_not_kept(tmp_path):
    whole, claim = recited(97, 4), {"sura": 97, "aya": 4}
    waves = [*np.array_split(whole, 2), np.r_[whole, recited(104, 2, 3)], whole]
    clips = label_shard(tmp_path, "crowd", [(wave, claim) for wave in waves], ScriptedScorer())
    assert clips.changes == dict.fromkeys(range(3), Reason.WRONG_LABEL)
    assert "goes on" in clips[2].rejection.detail


def test_a_crowd_clip_that_is_far_too_long_for_its_ayah_is_flagged(tmp_path):
    wave = np.r_[recited(97, 3), np.zeros(16_000 * 15, np.float32)]
    clips = label_shard(tmp_path, "crowd", [(wave, {"sura": 97, "aya": 4})], ScriptedScorer())
    assert (clips.changes, clips[0].flags) == ({0: (97, 3, 3)}, ("label_unsure",))


def test_a_very_short_and_a_very_long_clip_leave_the_others_alone(tmp_path):
    claim = {"sura": 97, "aya": 3}
    rows = [(said("a", 0.02), claim), (recited(97, 3), claim), (said("a", 420), claim)]
    listener = ScriptedScorer()
    clips = label_shard(tmp_path, "crowd", rows, listener)
    assert clips.changes == {0: Reason.DURATION, 2: Reason.DURATION}
    assert listener.seconds_heard < 420 / 2  # it is given up once nothing more is heard


@both_kinds
def test_explain_shows_the_claim_the_choice_and_the_candidates(tmp_path, listener):
    clips = label_shard(tmp_path, "crowd", [(recited(93, 6), {"sura": 93, "aya": 5})], listener)
    told = explain(clips[0], clips.work.config)
    assert (told.claimed, told.chosen) == (text(93, 5), text(93, 6))
    assert [(each.name, each.is_chosen) for each in told.candidates if each.is_chosen] == [
        (told.candidates[0].name, True)
    ]
    assert {"93:4", "93:5", "93:6", "93:4-5", "93:5-6"} <= {each.name for each in told.candidates}


def test_sentences_are_found_and_never_listened_to(tmp_path):
    claims = [
        {"text": PART},
        {"text": text(55, 13), "sura": 55, "aya": 16},
        {"text": f"{BASMALA} {text(108, 1)}"},
        {"text": "ذهب الولد إلى المدرسة", "sura": 1, "aya": 2},
    ]
    clips = label_shard(tmp_path, "sentences", [(said(BASMALA), claim) for claim in claims], Deaf())
    assert [(c.label.sura, c.label.aya, c.label.text) for c in list(clips.values())[:3]] == [
        (2, 255, folded(PART)),
        (55, 16, text(55, 13)),
        (108, 1, folded(f"{BASMALA} {text(108, 1)}")),
    ]
    assert clips.changes == {3: Reason.NO_LABEL}
    assert explain(clips[0], clips.work.config).claimed == folded(PART)


def test_a_samples_text_is_kept_as_written_and_needs_no_model(tmp_path):
    quick = "Nineteen and a half signs a second."
    rows = [
        (said("a", 4), {"text": " Héllo,\n<b>مَدرسة</b> 42! "}),
        (said("a", len(quick) / 22), {"text": quick}),
        (said("a", len(quick) / 26), {"text": quick}),
    ]
    clips = label_shard(tmp_path, "sample_tars", rows, Deaf())
    assert clips[0].label.text == "Héllo, <b>مَدرسة</b> 42!"
    assert clips.changes == {2: Reason.TOO_FAST}


def test_a_sample_with_no_transcript_gets_a_flagged_one(tmp_path):
    rows = [(said("Good morning."), {}), (said("..."), {"text": " "}), (said("a"), {"text": "b"})]
    clips = label_shard(tmp_path, "sample_tars", rows, ScriptedTranscriber())
    assert (clips[0].label.text, clips[0].flags) == ("Good morning.", ("machine_transcript",))
    assert clips.changes == {1: Reason.NO_LABEL}
    assert (clips[2].label.text, clips[2].evidence) == ("b", None)


def test_check_transcripts_rejects_a_wrong_one(tmp_path):
    heard = said("the cafe opens at nine")
    rows = [(heard, {"text": "The café opens at 9!"}), (heard, {"text": "Rain is due tomorrow."})]
    source = {"check_transcripts": True}
    clips = label_shard(tmp_path, "sample_tars", rows, ScriptedScorer(), source=source)
    assert (clips[0].label.text, clips[0].label.is_listened) == ("The café opens at 9!", True)
    assert clips.changes == {1: Reason.WRONG_LABEL}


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
