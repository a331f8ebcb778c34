"""What frames say of a word, a seam or a riwaya. The frames are made up, and exact."""

from dataclasses import replace

import numpy as np
import pytest

from tahqiq.align import decode as decoding
from tahqiq.align.features import Heard
from tahqiq.align.graph import AlignedWord, forced_path
from tahqiq.align.readings import telling_words
from tahqiq.align.seams import parting_for
from tahqiq.align.timing import timed
from tahqiq.align.transcript import Transcript
from tahqiq.core.clips import Riwaya
from tahqiq.core.evidence import Span
from tahqiq.listen.frames import Frames

VOWEL, NASAL = 7, 8


def frames_of(tokens, decibels=None):
    """Each token takes one frame of three."""
    best = np.array([[token, 0, 0] for token in tokens]).ravel()
    chances = np.where(np.eye(9)[best], 0, -20).astype("f")
    levels = np.full(len(best), -20.0) if decibels is None else decibels
    return Frames.of(chances, np.ones(len(best)), levels, 25)


@pytest.mark.parametrize(
    ("between", "is_stray"),
    [([VOWEL], False), ([VOWEL, NASAL], False), ([NASAL, VOWEL], True), ([5], True)],
)
def test_only_a_case_ending_after_a_word_is_no_stray_sound(between, is_stray):
    text = Transcript(
        [(1, 2), (3, 4)].__getitem__, 2, {0, 2}, endings=lambda at: [(VOWEL,), (NASAL,)]
    )
    frames = frames_of([1, 2, *between, 3, 4])
    words = decoding.decode(frames, text, [range(2)])
    spans = timed(frames, words, len(frames) / 25, text)
    strays = Heard(frames, words, spans, text).features([range(2)])["strays"]
    assert (strays > 0).tolist() == [is_stray, is_stray]


@pytest.mark.parametrize(("seam", "wanted"), [(1.7, 1.7), (1.0, 1.6), (2.3, 1.6)])
def test_a_seam_goes_by_the_quiet_and_not_by_word_times_that_an_echo_has_misled(seam, wanted):
    decibels = np.full(75, -20.0)
    decibels[38:46] = -32  # The pause lies from 1.52 s to 1.84 s.
    frames = frames_of([1, 0, 0, 0, 2, *[0] * 11, 3, 0, 4, *[0] * 6], decibels)
    spans = [
        Span(position=0, start=0, end=1.2, score=1),
        Span(position=1, start=1.3, end=3, score=1),
    ]
    text = Transcript(lambda at: (1,), 2, {0, 1, 2})
    assert parting_for(seam, spans, text, frames) == pytest.approx((wanted, 1.25), abs=0.03)


def test_a_word_amid_badly_heard_ones_tells_less_of_the_riwaya():
    spellings = {Riwaya.HAFS: [(1,), (2, 3), (4,)], Riwaya.WARSH: [(1,), (3,), (4,)]}
    texts = {riwaya: Transcript(own.__getitem__, 3) for riwaya, own in spellings.items()}

    def for_warsh(cost):
        words = [AlignedWord(at, 3 * at, 3 * at, cost, 1) for at in range(3)]
        ((_, told),) = telling_words(frames_of([1, 3, 4]), words, texts, hamza=(2,))
        return told[Riwaya.WARSH] - told[Riwaya.HAFS]

    assert for_warsh(0) > 2 > 1 > for_warsh(1) > for_warsh(2) == 0


def test_a_first_hamza_at_the_start_of_an_ayah_tells_nothing_of_the_riwaya():
    spellings = {Riwaya.HAFS: [(1,), (2, 3)], Riwaya.WARSH: [(1,), (3,)]}
    words = [AlignedWord(0, 0, 0, 0, 1), AlignedWord(1, 3, 6, 0, 2)]
    for breaks, count in ({0}, 1), ({0, 1}, 0):
        texts = {r: Transcript(own.__getitem__, 2, breaks) for r, own in spellings.items()}
        assert len([*telling_words(frames_of([1, 2, 3]), words, texts, hamza=(2,))]) == count


@pytest.mark.parametrize(
    ("said", "is_another"),
    [([3, 4, 5], False), ([3, 4, 5, VOWEL], False), ([3, 6, 5], True), ([3, 1, 5], False)],
)
def test_only_sounds_that_spell_another_word_look_like_a_slip(said, is_another):
    spellings = [(1, 2), (3, 4, 5), (2, 1), (3, 6, 5)]
    text = Transcript(spellings.__getitem__, 4, {0, 3}, endings=lambda at: [(VOWEL,)])
    frames = frames_of([1, 2, *said, 2, 1])
    words = forced_path(frames, text.words(range(3))).words
    found = Heard(frames, words, timed(frames, words, 9, text), text).features([range(3)])
    assert found["another_word"].tolist() == [0, is_another, 0]
    assert (found["worst_token"] > 0).tolist() == [False, 4 not in said, False]


def test_a_word_that_only_the_second_hearing_finds_has_all_the_first_ones_doubt():
    text = Transcript(
        [(1, 2), (3, 4), (5, 6), (1, 2)].__getitem__, 4, {0, 3}, endings=lambda at: [()]
    )
    frames = frames_of([1, 2, 3, 4, 5, 6])
    words = forced_path(frames, text.words(range(3))).words
    heard = Heard(frames, words, spans := timed(frames, words, len(frames) / 25, text), text)
    twin, unsure, another = (
        replace(span, position=at, confidence=confidence)
        for span, at, confidence in zip(spans, (3, 1, 0), (1, 0.25, 1), strict=True)
    )
    doubts = heard.features([range(3)], [twin, unsure, another])["earlier_doubt"]
    assert doubts.tolist() == [0, 0.75, 1]
    assert not heard.features([range(3)])["earlier_doubt"].any()


def test_a_sentence_from_far_away_is_found_whole_though_its_middle_is_like_a_formula():
    spellings = np.random.default_rng(2).integers(1, 9, (2000, 4))
    spellings[0] = spellings[1502]
    text = Transcript(
        lambda at: tuple(spellings[at].tolist()), 2000, range(0, 2001, 5), asides=[range(1)]
    )
    said = [*range(5, 15), *range(1500, 1505)]
    words = decoding.decode(frames_of(spellings[said].ravel()), text, [range(5, 20)])
    assert [word.position for word in words] == said


def test_decoding_again_aligns_only_the_stretch_that_has_changed(monkeypatch):
    spellings = np.random.default_rng(0).integers(1, 7, (500, 4))
    text = Transcript(lambda at: tuple(spellings[at].tolist()), 500, {0, 500})
    frames, aligned, align = frames_of(spellings.ravel()), [], decoding.best_path
    monkeypatch.setattr(decoding, "best_path", lambda *own: aligned.append(1) or align(*own))
    first = decoding.decode(frames, text, [range(500)])
    assert [word.position for word in first] == [*range(500)]
    stretches = len(aligned)
    frames.costs[-2, 0] = 1
    assert decoding.decode(frames, text, [range(500)])[:-1] == first[:-1]
    frames.voice[-2] -= 1
    decoding.decode(frames, text, [range(500), range(500)])
    assert len(aligned) == stretches + 2 > 5


def test_a_sentence_from_far_away_is_found_between_two_that_are_expected():
    spellings = np.random.default_rng(1).integers(1, 9, (2000, 4))
    text = Transcript(lambda at: tuple(spellings[at].tolist()), 2000, range(0, 2001, 5))
    said = [*range(10), *range(1500, 1505), *range(15, 25)]
    words = decoding.decode(frames_of(spellings[said].ravel()), text, [range(25)])
    assert [word.position for word in words] == said
