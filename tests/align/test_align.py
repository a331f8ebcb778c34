"""The aligner's numerics, against plain and slow ways to the same result."""

import itertools
import re
from dataclasses import astuple
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.align import decode as decoding
from tahqiq.align import graph
from tahqiq.align.kernels import match_costs
from tahqiq.align.transcript import quran_transcript
from tahqiq.listen.acoustic.windows import frames_in_windows
from tahqiq.listen.frames import Frames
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
    found = graph.forced_path(frames, [(0, tuple(word))])
    assert (found and found.cost) == (pytest.approx(min(costs), abs=1e-5) if costs else None)


@given(
    st.lists(st.lists(tokens, min_size=1, max_size=2), min_size=1, max_size=3), st.integers(0, 999)
)
def test_the_best_path_costs_the_least_of_all_ways_through_the_graph(spellings, seed):
    random = np.random.default_rng(seed)
    frames = Frames.of(
        random.uniform(-9, 0, (5, 4)).astype(np.float32), np.ones(5), np.zeros(5), 25
    )
    nodes = [
        graph.Node(at, tuple(spelling), at > 0, *random.integers(0, 4, 4).tolist())
        for at, spelling in enumerate(spellings)
    ]
    arcs, emissions = graph.Arcs(*random.integers(0, 4, 4).tolist()), graph._emissions(frames)

    @cache
    def word_cost(at, start, stop):
        """The word's tokens take just these frames."""
        costs = [
            emissions[range(start, stop), labels].sum()
            for labels in itertools.product(range(4), repeat=stop - start)
            if labels[0] and labels[-1]
            if [token for token, _ in itertools.groupby(labels) if token] == spellings[at]
        ]
        return min(costs, default=np.inf) - graph.REWARD * len(spellings[at])

    def gap_cost(start, stop):
        def leaving_at(at):
            left = arcs.other_speech if at < stop else 0
            return emissions[start:at, -2].sum() + left + emissions[at:stop, -1].sum()

        return min(map(leaving_at, range(start, stop + 1)))

    def move_cost(a, b):
        jump = (
            arcs.repeat + graph.PER_WORD * (a - b)
            if b <= a
            else arcs.skip + graph.PER_WORD * (b - a - 2)
        )
        onward = 0 if b == a + 1 else nodes[a].exit + jump + nodes[b].entry
        return min(onward, nodes[a].end + arcs.leap + nodes[b].start)

    def ways_on(frame):
        spans = itertools.combinations(range(frame, 6), 2)
        return itertools.product(range(len(nodes)), spans)

    @cache
    def rest(at, frame):
        onward = (
            gap_cost(frame, start) + move_cost(at, b) + word_cost(b, start, stop) + rest(b, stop)
            for b, (start, stop) in ways_on(frame)
        )
        return min([gap_cost(frame, 5) + nodes[at].end, *onward])

    least = min(
        emissions[:start, -1].sum() + nodes[b].start + word_cost(b, start, stop) + rest(b, stop)
        for b, (start, stop) in ways_on(0)
    )
    found = graph.best_path(frames, nodes, arcs)
    earned = graph.REWARD * sum(word.tokens for word in found.words)
    assert found.cost - earned == pytest.approx(least, abs=1e-3)


@given(st.integers(1, 48), st.lists(tokens, min_size=1, max_size=60), st.integers(0, 99))
def test_the_search_gives_the_least_cost_of_ending_at_each_place(sounds, text, seed):
    heard_as, unheard, (stray, *_) = np.random.default_rng(seed).integers(0, 48, (3, 4, sounds))

    @cache
    def least(sounds, places, may_stray=True):
        if not sounds:
            return 0
        ways = [least(sounds - 1, places, False) + stray[sounds - 1]] if may_stray else []
        if places:
            token = text[places - 1]
            ways.append(least(sounds - 1, places - 1) + heard_as[token, sounds - 1])
            ways.append(least(sounds, places - 1, False) + unheard[token, sounds - 1])
        return min(ways, default=np.inf)

    found = match_costs(*map(np.int16, (heard_as, unheard, stray)), np.int32(text))
    assert [cost if cost < 10_000 else np.inf for cost in found] == [
        least(sounds, place + 1) for place in range(len(text))
    ]


def test_the_search_finds_an_ayah_of_which_each_sound_is_only_the_second_likeliest():
    script, words = quran_transcript(HAFS, ScriptedModel.spell), positions(93, 6)
    (frames,) = ScriptedModel().frames([said(words)])
    spikes, costs = frames.spikes(), frames.costs.copy()
    right = costs[spikes].argmin(1)
    costs[spikes, right], costs[spikes, right % (costs.shape[1] - 1) + 1] = 4, 0
    misheard = Frames(costs, frames.voice, frames.level, frames.rate)
    assert not (misheard.greedy() == right).any()
    assert {*words} <= {*script.search([misheard])[0]}


def test_a_long_recording_is_followed_in_stretches_of_bounded_size(monkeypatch):
    sizes, plain = [], graph.best_path

    def noted(frames, nodes):
        sizes.append(len(frames) * len(nodes))
        return plain(frames, nodes)

    monkeypatch.setattr(decoding, "best_path", noted)
    words = positions(18, 1, 110)
    (frames,) = ScriptedModel().frames([said(words)])
    found = decoding.decode(frames, quran_transcript(HAFS, ScriptedModel.spell), [words])
    assert [word.position for word in found] == [*words]
    assert len(sizes) > 20
    assert max(sizes) < 2 * min(sizes[:-1])


@pytest.mark.parametrize("seconds", [0.04, 17.6, 19, 61])
def test_windows_give_each_frame_once(seconds):
    wave, model = chatter(seconds), ScriptedModel()
    (joined,) = frames_in_windows(model.frames, [wave], 25)
    np.testing.assert_equal(astuple(joined), astuple(model.frames([wave])[0]))


@pytest.mark.parametrize(
    ("numbers", "riwaya", "sounds"),
    [
        ((1, 1), HAFS, "بiسم لAه رaحمAن رaحIم"),
        ((2, 39), HAFS, "وaلaذIن كaفaرU وaكaذaبU بiءAيAتiنA ءuلAءiك ءaصحAب نAر هuم فIهA خAلiدUن"),
        ((1, 4), HAFS, "مAلiك يaوم دIن"),
        ((1, 4), WARSH, "مaلiك يaوم دIن"),
        ((2, 1), WARSH, "ءaلiفلAممIم"),
        ((23, 1), HAFS, "قaد ءaفلaح لمuءمiنUن"),
        ((23, 1), WARSH, "قaد aفلaح لمUمiنUن"),
    ],
)
def test_phonemes(numbers, riwaya, sounds):
    assert " ".join(map(phonemes_of, said_at(positions(*numbers), riwaya))) == sounds


@pytest.mark.parametrize(("numbers", "word"), [((2, 15), 2), ((2, 48), 8), ((2, 213), 31)])
def test_warshs_own_ways_of_printing_a_hamza_or_tanwin_change_no_sound(numbers, word):
    at = [positions(*numbers)[word - 1]]
    (hafs,), (warsh,) = said_at(at, HAFS), said_at(at, WARSH)
    assert phonemes_of(warsh) == phonemes_of(hafs)
    assert phonemes_of(hafs).endswith(("ء", "ءA", "يA"))


def test_the_vowel_that_warsh_moves_to_the_article_is_as_long_as_in_hafs():
    pairs = (
        ["".join(map(phonemes_of, said_at((at,), own))) for own in (HAFS, WARSH)]
        for at in range(len(words_of(HAFS)))
    )
    after_the_lam = {
        (found[2], warsh[len(found[1]) :][:1], warsh)
        for hafs, warsh in pairs
        if (found := re.match("((?:[وفبكل][ai])*ل)ء(.)", hafs))
    }
    assert len(after_the_lam) > 200
    assert [each for each in after_the_lam if each[0] != each[1]] == []


@pytest.mark.parametrize("riwaya", [HAFS, WARSH])
def test_every_word_has_phonemes(riwaya):
    every = [*range(len(words_of(riwaya))), *itertools.chain(*FORMULAS.values())]
    assert all(map(phonemes_of, said_at(every, riwaya)))
