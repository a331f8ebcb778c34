"""The aligner's numerics, against plain and slow ways to the same result."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from tahqiq.align import follow as following
from tahqiq.align import route
from tahqiq.align.frames import Frames, PackedFrames
from tahqiq.align.kernels import edit_distances
from tahqiq.align.script import quran_script
from tahqiq.listen.acoustic.windows import frames_in_windows
from tahqiq.quran.formulas import FORMULAS, said_at
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.phonemes import phonemes_of
from tests.labels.builders import HAFS, WARSH, ScriptedModel, chatter, positions, said

tokens = st.integers(1, 3)


def random_frames(seed, length):
    random = np.random.default_rng(seed)
    scores = random.uniform(-2.9, 0, (length, 4)).astype(np.float32)
    return Frames.of(scores, np.ones(length), np.zeros(length), 25)


@given(st.lists(tokens, min_size=1, max_size=3), st.integers(1, 6), st.integers(0, 99))
def test_a_forced_word_costs_the_least_of_all_frame_labellings_that_spell_it(word, length, seed):
    frames = random_frames(seed, length)
    costs = [
        sum(int(frames.costs[at, token]) for at, token in enumerate(labels)) / 4
        for labels in itertools.product(range(4), repeat=length)
        if [token for token, _ in itertools.groupby(labels) if token] == word
    ]
    found = route.forced_route(frames, [(0, tuple(word))])
    assert (found and found.cost) == (pytest.approx(min(costs)) if costs else None)


@given(st.lists(tokens, min_size=1, max_size=64), st.lists(tokens, min_size=1, max_size=20))
def test_the_search_gives_the_least_edit_distance_ending_at_each_place(pattern, text):
    assert edit_distances(np.int32(pattern), np.int32(text), 4).tolist() == [
        min(Levenshtein.distance(pattern, text[start:stop]) for start in range(stop + 1))
        for stop in range(1, len(text) + 1)
    ]


def test_a_long_recording_is_followed_in_stretches_of_bounded_size(monkeypatch):
    sizes, plain = [], route.best_route

    def noted(frames, nodes):
        sizes.append(len(frames) * len(nodes))
        return plain(frames, nodes)

    monkeypatch.setattr(following, "best_route", noted)
    words = positions(18, 1, 110)
    (frames,) = ScriptedModel().frames([said(words)])
    found = following.follow(frames, quran_script(HAFS, ScriptedModel.spell), [words])
    assert [match.position for match in found.matches] == [*words]
    assert len(sizes) > 20
    assert max(sizes) < 2 * min(sizes[:-1])


@pytest.mark.parametrize("seconds", [0.04, 17.6, 19, 61])
def test_windows_give_each_frame_once(seconds):
    wave, model = chatter(seconds), ScriptedModel()
    (joined,) = frames_in_windows(model.frames, [wave], 25)
    assert PackedFrames.of(joined) == PackedFrames.of(model.frames([wave])[0])


@pytest.mark.parametrize(
    ("numbers", "riwaya", "sounds"),
    [
        ((1, 1), HAFS, "بiسم لAه رaحمAن رaحIم"),
        ((1, 4), HAFS, "مAلiك يaوم دIن"),
        ((1, 4), WARSH, "مaلiك يaوم دIن"),
        ((2, 1), WARSH, "ءaلiفلAممIم"),
        ((23, 1), HAFS, "قaد ءaفلaح لمuءمiنUن"),
        ((23, 1), WARSH, "قaد aفلaح لمUمiنUن"),
    ],
)
def test_phonemes(numbers, riwaya, sounds):
    assert " ".join(map(phonemes_of, said_at(positions(*numbers), riwaya))) == sounds


@pytest.mark.parametrize("riwaya", [HAFS, WARSH])
def test_every_word_has_phonemes(riwaya):
    every = [*range(len(words_of(riwaya))), *itertools.chain(*FORMULAS.values())]
    assert all(map(phonemes_of, said_at(every, riwaya)))
