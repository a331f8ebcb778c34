"""The rules, on scripted recitations: long surahs, refrains and every fault are at hand here."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tahqiq.core.clips import Clip
from tahqiq.core.items import Reason
from tahqiq.quran.formulas import said_at
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import spoken
from tahqiq.stages.recitations import FOR_RECITERS
from tahqiq.store.tables import from_table, to_table
from tests.builders import make_config, make_context
from tests.labels.builders import (
    BASMALA,
    HAFS,
    ISTIADHA,
    SCRIPTED,
    WARSH,
    ScriptedModel,
    chatter,
    formula,
    label_reciter,
    pause,
    positions,
    recited,
    said,
    sounded,
    text,
    text_at,
    whole_sura,
)

basmala, istiadha = formula("the basmala"), formula("the isti'adha")
LABELS = FOR_RECITERS[-1]


@pytest.mark.parametrize("studio", ["openings", "all"])
def test_formulas_are_added_as_heard_and_in_order(tmp_path, studio):
    waves = {
        (1, 1): np.r_[istiadha, recited(1, 1)],
        (112, 1): np.r_[istiadha, pause(4), basmala, recited(112, 1)],
        (113, 1): np.r_[basmala, recited(113, 1)],
        (114, 1): recited(114, 1),
        (9, 1): np.r_[istiadha, recited(9, 1)],
    }
    clips = label_reciter(tmp_path, waves, studio=studio)
    assert [clip.label.text for clip in clips.values()] == [
        folded(f"{ISTIADHA} {BASMALA}"),
        folded(f"{ISTIADHA} {BASMALA} {text(112, 1)}"),
        folded(f"{BASMALA} {text(113, 1)}"),
        text(114, 1),
        folded(f"{ISTIADHA} {text(9, 1)}"),
    ]
    assert [clip.label.has_basmala for clip in clips.values()] == [1, 1, 1, 0, 0]
    assert [clip.label.has_istiadha for clip in clips.values()] == [1, 1, 0, 0, 1]
    assert {clip.label.is_listened for clip in clips.values()} == {studio != "openings"}
    assert not clips.changes


def test_words_are_numbered_and_timed(tmp_path):
    first, *rest = positions(108, 1)
    wave = np.r_[basmala, said([first]), pause(1), said(rest)]
    label = label_reciter(tmp_path, {(108, 1): wave})[108, 1].label
    assert [word.text for word in label.words] == label.text.split()
    assert [(w.aya, w.word) for w in label.words] == [(None, None)] * 4 + [(1, 1), (1, 2), (1, 3)]
    start, length = len(basmala) / 16_000, len(said([first])) / 16_000
    word = label.words[4]
    assert (word.start, word.end) == pytest.approx((start + 0.2, start + length - 0.2), abs=0.09)
    assert label.words[5].end == label.words[6].start
    assert (label.fit, label.word, label.word_end) == (1, None, None)


@pytest.mark.parametrize("step", [-2, -1, 1, 2, 7])
def test_a_refrain_gets_its_number_from_the_files_beside_it(tmp_path, step):
    waves = {(55, aya): recited(55, aya + step * (aya >= 46)) for aya in range(40, 57)}
    clips = label_reciter(tmp_path, waves)
    assert clips.changes == {(55, aya): (55, aya + step, aya + step) for aya in range(46, 57)}
    assert not any("label_unsure" in clip.flags for clip in clips.values())


def test_a_run_is_followed_into_the_next_surah_with_its_basmala(tmp_path):
    right = whole_sura(112) | whole_sura(113) | whole_sura(114)
    right[113, 1] = np.r_[basmala, right[113, 1]]
    holds = dict(pairwise(list(right)[2:8]))
    clips = label_reciter(tmp_path, right | {key: right[holds[key]] for key in holds})
    assert clips.changes == {key: (sura, aya, aya) for key, (sura, aya) in holds.items()}
    assert [key for key, clip in clips.items() if clip.label.has_basmala] == [(112, 4)]


def test_the_closing_formula_alone_and_then_a_shifted_run(tmp_path):
    right = whole_sura(91)
    waves = right | {(91, aya): right[91, aya - 1] for aya in range(6, 16)}
    clips = label_reciter(tmp_path, waves | {(91, 5): formula("the closing formula")})
    shifted = {(91, aya): (91, aya - 1, aya - 1) for aya in range(6, 16)}
    assert clips.changes == {(91, 5): Reason.FORMULA_ONLY} | shifted


def test_each_kind_of_wrong_file_gets_its_true_cause(tmp_path):
    waves = whole_sura(91) | {
        (91, 1): basmala,
        (91, 4): recited(91, 4, 5),
        (91, 6): chatter(3),
        (91, 8): recited(105, 3),
        (91, 11): recited(91, 12),
        (91, 14): pause(3),
        (91, 17): chatter(3, seed=1),
    }
    clips = label_reciter(tmp_path, waves)
    assert clips.changes == {
        (91, 1): Reason.FORMULA_ONLY,
        (91, 4): (91, 4, 5),
        (91, 6): Reason.WRONG_LABEL,
        (91, 8): (105, 3, 3),
        (91, 11): (91, 12, 12),
        (91, 14): Reason.SILENT,
        (91, 17): Reason.NO_LABEL,
    }
    assert {key: clip.flags for key, clip in clips.items() if clip.flags} == {
        (91, 8): ("identified",)
    }
    repair = clips[91, 11].label.repair
    assert (repair.sura, repair.aya, repair.aya_end) == (91, 11, None)
    assert "91:12" in repair.evidence
    assert "15 ayat" in clips[91, 17].rejection.detail
    assert "91:1, 91:6, 91:8, 91:11, 91:14" in clips.notes["Missing ayat"].text


WORDS = [*positions(98, 7)]
NEXT = [*positions(98, 8)[:5]]


@pytest.mark.parametrize(
    ("words", "flag", "numbers"),
    [
        (WORDS[:5] + WORDS[2:], "repeats", (7, 7, None, None)),
        (WORDS + WORDS, "repeats", (7, 7, None, None)),
        (WORDS[3:], "part_of_ayah", (7, 7, 4, 9)),
        (WORDS[:3] + WORDS[5:], "part_of_ayah", (7, 7, 1, 9)),
        (WORDS[:-1], "part_of_ayah", (7, 7, 1, 8)),
        (WORDS + NEXT, "part_of_ayah", (7, 8, 1, 5)),
    ],
)
def test_the_text_is_what_is_said(tmp_path, words, flag, numbers):
    clips = label_reciter(tmp_path, {(98, 7): said(words)})
    label = clips[98, 7].label
    assert (clips.texts((98, 7)), clips[98, 7].flags) == ([text_at(words)], (flag,))
    assert (label.aya, label.aya_end, label.word, label.word_end) == numbers


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        (formula("ameen"), Reason.FORMULA_ONLY),
        (formula("the takbir"), Reason.FORMULA_ONLY),
        (formula("the closing formula"), Reason.FORMULA_ONLY),
        (chatter(5), Reason.OTHER_SPEECH),
    ],
    ids=["ameen", "takbir", "closing", "advert"],
)
def test_what_follows_an_ayah_is_cut_off_and_the_ayah_keeps_its_id(tmp_path, more, reason):
    ayah = recited(109, 6)
    clips = label_reciter(tmp_path, {(109, 6): np.r_[ayah, more]})
    assert clips.texts((109, 6)) == [text(109, 6), reason]
    assert (clips[109, 6].id, clips[109, 6].flags, clips.changes) == ("109006", (), {})
    assert clips[109, 6].origin.end == pytest.approx(len(ayah) / 16_000, abs=0.1)


def test_an_ayah_over_two_files_is_kept_as_its_parts(tmp_path):
    words = positions(110, 3)
    clips = label_reciter(tmp_path, {(110, 3): said(words[:4]), (110, 4): said(words[4:])})
    assert clips.changes == {(110, 4): (110, 3, 3)}
    assert [(c.label.word, c.label.word_end) for c in clips.values()] == [(1, 4), (5, 7)]


def test_a_sound_that_is_misheard_lowers_the_confidence_and_keeps_the_label(tmp_path):
    first, second, *rest = (ScriptedModel.spell(w) for w in said_at(positions(97, 3), HAFS))
    garbled = [*first, *second[:-1], 2, *(token for word in rest for token in word)]
    clips = label_reciter(tmp_path, {(97, 3): sounded(garbled)})
    assert clips.texts((97, 3)) == [text(97, 3)]
    assert 0.7 < clips[97, 3].label.fit < 1
    assert clips[97, 3].label.confidence < 0.999


class Hearsay:
    identity = "hearsay"

    def __init__(self, transcript):
        self.transcribe = lambda waves, language: [transcript] * len(waves)


@pytest.mark.parametrize("is_borne_out", [True, False])
def test_a_second_opinion_clears_an_unsure_label_that_it_bears_out(tmp_path, is_borne_out):
    listener = Hearsay(spoken(said_at(positions(55, 13 if is_borne_out else 14), HAFS)))
    waves = {(97, 3): recited(55, 13), (108, 1): recited(108, 1)}
    clips = label_reciter(tmp_path, waves, listener=listener, labels={"second_opinion": True})
    assert [bool(clip.evidence.transcript) for clip in clips.values()] == [True, False]
    assert ("label_unsure" in clips[97, 3].flags) != is_borne_out


def test_transcribe_all_stores_transcripts_and_judges_nothing_by_them(tmp_path):
    options = {"listener": Hearsay("صدق الله"), "listen": {"transcribe_all": True}}
    clips = label_reciter(tmp_path, {(112, 2): recited(112, 2)}, **options)
    assert (clips[112, 2].evidence.transcript, clips.changes) == ("صدق الله", {})


@pytest.mark.parametrize("studio", ["openings", "all"])
@pytest.mark.parametrize("numbering", [HAFS, WARSH])
def test_the_vote_finds_the_numbering_and_the_words_stay_warsh(tmp_path, numbering, studio):
    waves = whole_sura(1, numbering, riwaya=WARSH) | whole_sura(101, numbering, riwaya=WARSH)
    clips = label_reciter(tmp_path, waves, riwaya=WARSH, studio=studio)
    assert {key: clip.label.text for key, clip in clips.items()} == {
        key: text(*key, riwaya=WARSH, numbering=numbering) for key in waves
    }
    assert {clip.label.numbering for clip in clips.values()} == {numbering}
    assert clips.notes["Numbering"].text.startswith(numbering.title())


@pytest.mark.parametrize(("said_in", "filed_as"), [(WARSH, HAFS), (HAFS, WARSH)])
def test_a_folder_gets_the_riwaya_that_is_heard_unless_the_config_insists(
    tmp_path, said_in, filed_as
):
    waves = whole_sura(99, said_in, riwaya=said_in) | whole_sura(98, said_in, riwaya=said_in)
    clips = label_reciter(tmp_path, waves, riwaya=filed_as)
    assert ({c.claim.riwaya for c in clips.values()}, clips.changes) == ({said_in}, {})
    assert f"riwaya: {{'part': {filed_as}}}" in clips.notes["Riwaya"].text
    told = label_reciter(tmp_path, waves, riwaya=filed_as, source={"riwaya": {"part": filed_as}})
    assert {clip.claim.riwaya for clip in told.values()} == {filed_as}
    assert told.notes["Riwaya"].is_warning


def test_too_few_votes_reject_only_the_disputed_clips_until_the_config_settles_it(tmp_path):
    waves = whole_sura(112, riwaya=WARSH) | {(101, 4): recited(101, 4, numbering=WARSH)}
    clips = label_reciter(tmp_path, waves, riwaya=WARSH)
    assert clips.changes == {(101, 4): Reason.NO_LABEL}
    assert "numbering: {'part': warsh}" in clips[101, 4].rejection.detail
    assert clips.notes["Numbering"].is_warning
    assert clips[112, 1].flags == ("numbering_unsure",)
    settled = label_reciter(tmp_path, waves, riwaya=WARSH, source={"numbering": {"part": "warsh"}})
    assert not settled.changes
    assert settled[101, 4].label.numbering == WARSH


def test_a_tied_vote_settles_nothing(tmp_path):
    numberings = {4: HAFS, 5: WARSH, 7: HAFS, 8: WARSH}
    waves = {(101, aya): recited(101, aya, numbering=each) for aya, each in numberings.items()}
    clips = label_reciter(tmp_path, waves, riwaya=WARSH)
    assert clips.changes == dict.fromkeys(waves, Reason.NO_LABEL)


def test_studio_none_needs_no_model_and_still_applies_the_limits(tmp_path):
    seconds = {(101, 2): 3, (101, 3): 0.4, (101, 4): 41, (2, 255): 5, (101, 12): 3, (115, 1): 3}
    waves = {key: pause(length) for key, length in seconds.items()} | {(93, None): pause(3)}
    clips = label_reciter(tmp_path, waves, "no.such:model", riwaya=WARSH, studio="none")
    assert clips.changes == {
        (101, 3): Reason.DURATION,
        (101, 4): Reason.DURATION,
        (2, 255): Reason.TOO_FAST,
        **dict.fromkeys([(101, 12), (115, 1), (93, None)], Reason.NO_LABEL),
    }
    label = clips[101, 2].label
    assert (label.numbering, label.is_listened, label.fit) == (HAFS, False, None)


@pytest.mark.parametrize(("frames", "is_kept"), [(1.25, False), (1.35, True)])
def test_too_fast_counts_the_formulas(tmp_path, frames, is_kept):
    hasty = said(range(4), frames_each=1)
    spare = len(f"{BASMALA} {text(108, 1)}") * frames / 25 - len(hasty) / 16_000
    clips = label_reciter(tmp_path, {(108, 1): np.r_[hasty, pause(spare)]}, studio="openings")
    assert clips.changes == ({} if is_kept else {(108, 1): Reason.TOO_FAST})


def test_rejected_clips_pass_through_unheard(tmp_path):
    (clip,) = label_reciter(tmp_path, {(1, 1): basmala}, studio="none").heard
    rows = [clip.rejected(Reason.CHECKSUM, "Download it again.")]
    context = make_context(
        make_config(tmp_path, listen={"transcribe_all": True, "aligner": "no:model"})
    )
    for stage in FOR_RECITERS:
        assert list(stage.run(replace(context, listener=None), rows).rows) == rows
        assert list(stage.run(replace(context, listener=None), []).rows) == []


def test_a_changed_threshold_judges_stored_evidence_again_without_a_model(tmp_path):
    clips = label_reciter(tmp_path, whole_sura(94) | {(94, 6): recited(94, 5)})
    changed = {"labels": {"min_confidence": 1}, "clips": {"max_duration": 99}}
    context = make_context(make_config(tmp_path, listen={"aligner": SCRIPTED}, **changed))
    same = [stage.settings(context) == stage.settings(clips.context) for stage in FOR_RECITERS]
    assert same == [True, True, True, False]
    stored = from_table(Clip, to_table(Clip, clips.heard))
    assert list(LABELS.run(clips.context, stored).rows) == list(clips.values())
    assert clips.changes == {(94, 6): (94, 5, 5)}
    assert LABELS.run(context, stored).rows[5].rejection.reason == Reason.UNSURE


def test_thresholds_on_the_first_releases_scale_still_keep_right_labels(tmp_path):
    rules = {"min_fit": 4, "min_studio_fit": -0.7, "min_formula_score": -2.4, "claim_margin": 5}
    clips = label_reciter(tmp_path, whole_sura(112), labels=rules)
    assert not any(clip.flags or clip.rejection for clip in clips.values())


def test_the_order_of_the_files_changes_nothing(tmp_path):
    waves = whole_sura(93) | {(93, aya): recited(93, aya - 1) for aya in (5, 6, 7, 8)}
    assert label_reciter(tmp_path, waves) == label_reciter(tmp_path, dict(reversed(waves.items())))
