"""The rules, on scripted recitations: long surahs, refrains and slow voices are at hand here."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tahqiq.core.clips import Clip
from tahqiq.core.items import Reason
from tahqiq.labels.stages import FOR_RECITERS
from tahqiq.quran.spelling import folded
from tahqiq.store.tables import from_table, to_table
from tests.builders import make_config, make_work
from tests.labels.builders import (
    BASMALA,
    CLOSING,
    HAFS,
    ISTIADHA,
    WARSH,
    Deaf,
    ScriptedScorer,
    ScriptedTranscriber,
    label_reciter,
    never_listens,
    recited,
    said,
    text,
    whole_sura,
)

both_kinds = pytest.mark.parametrize("listener", [ScriptedScorer(), ScriptedTranscriber()])
LONG = {"max_duration": 600}


@both_kinds
def test_formulas_are_added_as_heard_and_in_order(tmp_path, listener):
    waves = {
        (1, 1): np.r_[said(ISTIADHA), recited(1, 1)],
        (112, 1): np.r_[said(ISTIADHA), said(BASMALA), recited(112, 1)],
        (113, 1): np.r_[said(BASMALA), recited(113, 1)],
        (114, 1): recited(114, 1),
        (9, 1): np.r_[said(ISTIADHA), recited(9, 1)],
    }
    for studio in "openings", "all":
        clips = label_reciter(tmp_path, waves, listener, studio=studio)
        assert [clip.label.text for clip in clips.values()] == [
            folded(f"{ISTIADHA} {BASMALA}"),
            folded(f"{ISTIADHA} {BASMALA} {text(112, 1)}"),
            folded(f"{BASMALA} {text(113, 1)}"),
            text(114, 1),
            folded(f"{ISTIADHA} {text(9, 1)}"),
        ]
        assert [clip.label.has_basmala for clip in clips.values()] == [1, 1, 1, 0, 0]
        assert [clip.label.has_istiadha for clip in clips.values()] == [1, 1, 0, 0, 1]
        assert {clip.label.is_listened for clip in clips.values()} == {studio == "all"}


@both_kinds
def test_a_basmala_is_found_after_a_slow_istiadha(tmp_path, listener):
    pause = np.zeros(64_000, np.float32)
    waves = {(112, 1): np.r_[said(ISTIADHA, 10), pause, said(BASMALA, 8), recited(112, 1)]}
    label = label_reciter(tmp_path, waves, listener, studio="openings")[112, 1].label
    assert label.text == folded(f"{ISTIADHA} {BASMALA} {text(112, 1)}")


@both_kinds
@pytest.mark.parametrize("step", [-1, 1])
def test_suspects_finds_a_shifted_run_among_refrains(tmp_path, listener, step):
    waves = whole_sura(55)
    waves |= {(55, aya): recited(55, aya + step) for aya in range(46, 52)}
    clips = label_reciter(tmp_path, waves, listener)
    assert {key: clip.label.text for key, clip in clips.items()} == {
        (55, aya): text(55, aya + step * (46 <= aya < 52)) for _, aya in waves
    }
    assert sum(clip.label.is_listened for clip in clips.values()) < len(clips) / 2


@both_kinds
def test_a_refrain_gets_its_number_from_the_files_beside_it(tmp_path, listener):
    waves = {(55, aya): recited(55, aya + (aya >= 46)) for aya in range(40, 56)}
    clips = label_reciter(tmp_path, waves, listener, studio="all")
    assert clips.changes == {(55, aya): (55, aya + 1, aya + 1) for aya in range(46, 56)}


def test_a_run_is_followed_into_the_next_surah(tmp_path):
    right = whole_sura(112) | whole_sura(113) | whole_sura(114)
    keys = list(right)
    waves = right | {key: right[before] for before, key in pairwise(keys[1:])}
    clips = label_reciter(tmp_path, waves, ScriptedScorer())
    assert clips.changes == {key: (sura, aya, aya) for (sura, aya), key in pairwise(keys[1:])}


@both_kinds
def test_a_run_that_is_ahead_takes_the_next_surahs_basmala_with_it(tmp_path, listener):
    right = whole_sura(112) | whole_sura(113) | whole_sura(114)
    right[113, 1] = np.r_[said(BASMALA), right[113, 1]]
    holds = dict(pairwise(list(right)[2:8]))
    clips = label_reciter(tmp_path, right | {key: right[holds[key]] for key in holds}, listener)
    assert clips.changes == {key: (sura, aya, aya) for key, (sura, aya) in holds.items()}
    assert [key for key, clip in clips.items() if clip.label.has_basmala] == [(112, 4)]


def test_a_clean_reciter_is_mostly_left_unheard(tmp_path):
    clips = label_reciter(tmp_path, whole_sura(78) | whole_sura(80), ScriptedScorer())
    later = [clip for clip in clips.values() if clip.claim.aya > 1]
    heard = [clip for clip in later if clip.label.is_listened]
    assert not clips.changes
    assert {clip.claim.sura for clip in heard} == {78, 80}
    assert sum(clip.seconds for clip in heard) <= 0.2 * sum(clip.seconds for clip in later)


def test_a_set_of_short_surahs_keeps_to_the_budget_too(tmp_path):
    waves = {key: wave for sura in (103, 108, 110, 112) for key, wave in whole_sura(sura).items()}
    clips = label_reciter(tmp_path, waves, ScriptedScorer()).values()
    later = [clip for clip in clips if clip.claim.aya > 1]
    heard = [clip for clip in later if clip.label.is_listened]
    assert 0 < sum(clip.seconds for clip in heard) <= 0.2 * sum(clip.seconds for clip in later)


class HardOfHearing(ScriptedScorer):
    """Finds a word that was said no likelier than it does in silence."""

    def _score(self, heard, words):
        score = super()._score(heard, words)
        return replace(score, words=tuple(word - 12 * bool(heard) for word in score.words))


def test_a_reciter_whom_the_model_hardly_understands_keeps_flagged_labels(tmp_path):
    waves = whole_sura(93) | whole_sura(94) | {(93, 5): recited(97, 3)}
    clips = label_reciter(tmp_path, waves, HardOfHearing(), studio="all")
    assert clips.changes == {(93, 5): Reason.WRONG_LABEL}
    assert sum("label_unsure" in clip.flags for clip in clips.values()) > len(clips) / 2


def test_a_folder_of_wrong_labels_earns_no_such_lenience(tmp_path):
    waves = {(89, aya): recited(74, aya) for aya in range(2, 14)}
    clips = label_reciter(tmp_path, waves, ScriptedScorer())
    assert all(clip.rejection for clip in clips.values())


@both_kinds
def test_each_kind_of_fault_in_a_studio_folder(tmp_path, listener):
    waves = whole_sura(91) | {
        (91, 1): said(BASMALA),
        (91, 4): recited(91, 4, 5),
        (91, 8): recited(93, 5),
        (91, 11): recited(91, 12),
        (91, 15): said(CLOSING),
        (91, 17): recited(91, 15),
    }
    clips = label_reciter(tmp_path, waves, listener, studio="all")
    assert clips.changes == {
        (91, 1): Reason.FORMULA_ONLY,
        (91, 4): (91, 4, 5),
        (91, 8): Reason.WRONG_LABEL,
        (91, 11): (91, 12, 12),
        (91, 15): Reason.FORMULA_ONLY,
        (91, 17): Reason.NO_LABEL,
    }
    repair = clips[91, 11].label.repair
    assert (repair.sura, repair.aya, repair.aya_end) == (91, 11, None)
    assert "91:12" in repair.evidence
    assert "15 ayat" in clips[91, 17].rejection.detail
    assert (
        "91:1, 91:8, 91:11, 91:15; all of surahs 1-90, 92-114" in clips.notes["Missing ayat"].text
    )


def test_an_ayah_over_two_files_shifts_the_rest(tmp_path):
    waves = whole_sura(98)
    first, second = np.array_split(waves[98, 5], 2)
    waves |= {(98, aya + 1): waves[98, aya] for aya in (6, 7, 8)} | {
        (98, 5): first,
        (98, 6): second,
    }
    assert label_reciter(tmp_path, waves, ScriptedScorer(), clips=LONG).changes == {
        (98, 5): Reason.WRONG_LABEL,
        (98, 6): Reason.WRONG_LABEL,
        **{(98, aya + 1): (98, aya, aya) for aya in (6, 7, 8)},
    }


@pytest.mark.parametrize("studio", ["none", "openings"])
def test_a_last_ayah_over_two_files_is_known_by_its_length_alone(tmp_path, studio):
    waves = whole_sura(100) | whole_sura(104) | {(104, 10): said(CLOSING)}
    waves[100, 11], waves[100, 12] = np.array_split(waves[100, 11], 2)
    assert label_reciter(tmp_path, waves, ScriptedScorer(), studio=studio).changes == {
        (100, 11): Reason.WRONG_LABEL,
        (100, 12): Reason.NO_LABEL,
        (104, 10): Reason.NO_LABEL,
    }


def test_an_ayah_with_more_after_it_is_not_kept(tmp_path):
    waves = whole_sura(109) | {(109, 6): np.r_[recited(109, 6), said(CLOSING)]}
    clips = label_reciter(tmp_path, waves, ScriptedScorer())
    assert clips.changes == {(109, 6): Reason.WRONG_LABEL}
    assert "goes on" in clips[109, 6].rejection.detail


def test_slow_long_ayat_with_pauses_and_a_repeat_are_heard_to_their_end(tmp_path):
    waves = {(2, aya): recited(2, aya, seconds_per_beat=0.5) for aya in range(253, 260)}
    start, rest = np.array_split(waves[2, 255], 2)
    waves[2, 255] = np.r_[start, np.zeros(160_000, np.float32), start[-64_000:], rest]
    waves[2, 257] = np.r_[waves[2, 257], waves[2, 258]]
    waves[2, 253] = waves[2, 253][: len(waves[2, 253]) // 2]
    listener = ScriptedScorer()
    clips = label_reciter(tmp_path, waves, listener, studio="all", clips=LONG)
    assert clips.changes == {(2, 253): Reason.WRONG_LABEL, (2, 257): (2, 257, 258)}
    assert min(clip.seconds for clip in clips.values()) > 30 >= listener.longest_heard


def test_a_pause_that_fills_the_last_window_is_not_taken_for_speech(tmp_path):
    waves = whole_sura(99, seconds_per_beat=0.5)
    waves[99, 4] = np.r_[waves[99, 4], np.zeros(24 * 16_000, np.float32)]
    clips = label_reciter(tmp_path, waves, ScriptedScorer(), clips=LONG)
    assert clips[99, 4].seconds > 30
    assert not clips.changes


@pytest.mark.parametrize("seconds_per_beat", [0.12, 0.8])
def test_a_few_files_at_an_unusual_pace_raise_no_doubt(tmp_path, seconds_per_beat):
    waves = whole_sura(108, seconds_per_beat=seconds_per_beat)
    clips = label_reciter(tmp_path, waves, ScriptedScorer())
    assert not clips.changes
    assert not any(clip.flags for clip in clips.values())


@both_kinds
@pytest.mark.parametrize("numbering", [HAFS, WARSH])
def test_the_vote_finds_the_numbering_and_the_words_stay_warsh(tmp_path, listener, numbering):
    waves = whole_sura(1, numbering, riwaya=WARSH) | whole_sura(101, numbering, riwaya=WARSH)
    clips = label_reciter(tmp_path, waves, listener, riwaya=WARSH, studio="openings")
    assert {key: clip.label.text for key, clip in clips.items()} == {
        key: text(*key, riwaya=WARSH, numbering=numbering) for key in waves
    }
    assert {clip.label.numbering for clip in clips.values()} == {numbering}
    assert clips.notes["Numbering"].text.startswith(numbering.title())


def test_too_few_votes_reject_only_the_disputed_clips_until_the_config_settles_it(tmp_path):
    waves = whole_sura(112, riwaya=WARSH) | {(101, 4): recited(101, 4, numbering=WARSH)}
    clips = label_reciter(tmp_path, waves, ScriptedScorer(), riwaya=WARSH)
    assert clips.changes == {(101, 4): Reason.NO_LABEL}
    assert "numbering: {'part': warsh}" in clips[101, 4].rejection.detail
    assert clips.notes["Numbering"].is_warning
    assert clips[112, 1].flags == ("numbering_unsure",)
    source = {"numbering": {"part": "warsh"}}
    settled = label_reciter(tmp_path, waves, ScriptedScorer(), riwaya=WARSH, source=source)
    assert not settled.changes
    assert settled[101, 4].label.numbering == WARSH


def test_a_warsh_reciter_with_nothing_to_vote_on_is_kept_and_flagged(tmp_path):
    clips = label_reciter(tmp_path, whole_sura(112, riwaya=WARSH), ScriptedScorer(), riwaya=WARSH)
    assert not clips.changes
    assert {clip.flags for clip in clips.values()} == {("numbering_unsure",)}


def test_a_tied_vote_settles_nothing(tmp_path):
    numberings = {4: HAFS, 5: WARSH, 7: HAFS, 8: WARSH}
    waves = {(101, aya): recited(101, aya, numbering=each) for aya, each in numberings.items()}
    clips = label_reciter(tmp_path, waves, ScriptedScorer(), riwaya=WARSH)
    assert clips.changes == dict.fromkeys(waves, Reason.NO_LABEL)


def test_studio_none_needs_no_model_and_still_applies_the_limits(tmp_path):
    waves = {
        (101, 2): recited(101, 2),
        (101, 3): said(BASMALA, 0.4),
        (101, 4): said(BASMALA, 41),
        (2, 255): said(BASMALA, 5),
        (101, 12): said(BASMALA),
        (115, 1): said(BASMALA),
    }
    clips = label_reciter(tmp_path, waves, Deaf(), riwaya=WARSH, studio="none")
    assert clips.changes == {
        (101, 3): Reason.DURATION,
        (101, 4): Reason.DURATION,
        (2, 255): Reason.TOO_FAST,
        (101, 12): Reason.NO_LABEL,
        (115, 1): Reason.NO_LABEL,
    }
    label = clips[101, 2].label
    assert (label.numbering, label.is_listened) == (HAFS, False)


@pytest.mark.parametrize(("frames", "is_kept"), [(1.29, False), (1.31, True)])
def test_too_fast_counts_the_formulas(tmp_path, frames, is_kept):
    words = f"{BASMALA} {text(108, 1)}"
    wave = said(f"{BASMALA} إنا", len(words) * frames / 25)
    (clip,) = label_reciter(
        tmp_path, {(108, 1): wave}, ScriptedScorer(), studio="openings"
    ).values()
    assert (clip.rejection and clip.rejection.reason) == (None if is_kept else Reason.TOO_FAST)


def test_rejected_clips_pass_through_unheard(tmp_path):
    (clip,) = label_reciter(tmp_path, {(1, 1): said(BASMALA)}, studio="none").heard
    rows = [clip.rejected(Reason.CHECKSUM, "Download it again.")]
    config = make_config(tmp_path, listen={"transcribe_all": True})
    work = replace(make_work(config), listener=never_listens)
    for stage in FOR_RECITERS:
        assert list(stage.run(work, rows).rows) == rows
        assert list(stage.run(work, []).rows) == []


def test_a_changed_threshold_judges_stored_evidence_again_without_a_model(tmp_path):
    waves = whole_sura(112) | {(112, 3): recited(112, 4)}
    clips = label_reciter(tmp_path, waves, ScriptedScorer(), studio="all")
    changed = {"labels": {"claim_margin": 500}, "clips": {"max_duration": 99}}
    config = make_config(tmp_path, listen={"studio": "all"}, **changed)
    work = replace(make_work(config), listener=never_listens)
    same = [stage.settings(work) == stage.settings(clips.work) for stage in FOR_RECITERS]
    assert same == [True, True, False]
    stored = from_table(Clip, to_table(Clip, clips.heard))
    assert list(FOR_RECITERS[-1].run(clips.work, stored).rows) == list(clips.values())
    assert clips[112, 3].label.aya == 4
    assert FOR_RECITERS[-1].run(work, stored).rows[2].rejection.reason == Reason.WRONG_LABEL


def test_the_order_of_the_files_changes_nothing(tmp_path):
    waves = whole_sura(93) | {(93, aya): recited(93, aya - 1) for aya in (5, 6, 7, 8)}
    backwards = dict(reversed(waves.items()))
    assert label_reciter(tmp_path, waves, ScriptedScorer()) == label_reciter(
        tmp_path, backwards, ScriptedScorer()
    )


def test_transcribe_all_stores_transcripts_and_judges_nothing_by_them(tmp_path):
    waves = {(112, 2): said(CLOSING)}
    listen = {"transcribe_all": True}
    clips = label_reciter(tmp_path, waves, ScriptedScorer(), studio="openings", listen=listen)
    assert clips[112, 2].evidence.transcript == CLOSING
    assert not clips.changes
