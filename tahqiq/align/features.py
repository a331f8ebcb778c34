"""Measures all that speaks for or against each word of an alignment."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz.distance import LCSseq

from tahqiq.align.graph import REWARD, AlignedWord, other_speech
from tahqiq.align.seams import is_cut_off
from tahqiq.align.transcript import Transcript
from tahqiq.core.evidence import Span
from tahqiq.listen.frames import BLANK, SHORTEST_PAUSE, Frames, Tokens

Values = NDArray[np.float64]
Features = dict[str, Values]

_NEIGHBOURS = 8
"""So many words on either side show how well the recording usually fits, and how fast it goes."""
_BESIDE_SECONDS = 1.0
"""A stray sound counts against the words that are this near to it."""
_SECONDS_OF_A_SYLLABLE = 0.32
"""A sound this near to a word may be a part of what was said in its place."""
_BEATS_OF_A_HELD_VOWEL = 8
"""A vowel with a madda lasts as long as so many phonemes, and one before a pause half as long."""
_SURE_GAIN = 40.0
"""A passage that beats other speech by so many nats is surely there."""


class Heard:
    """Holds at least one word. `spans` are the same words in seconds, amid any other speech."""

    def __init__(
        self, frames: Frames, words: Sequence[AlignedWord], spans: Sequence[Span], text: Transcript
    ) -> None:
        self._frames, self._words, self._spans, self._text = frames, words, spans, text
        self._nats, self._spikes = frames.nats(), frames.spikes()
        self._sounds: list[int] = frames.greedy().tolist()
        _, firsts, lasts, self._costs, self._tokens = np.array(words).T
        self._firsts, self._stops = firsts.astype(int), lasts.astype(int) + 1
        self._is_word = np.array([span.position is not None for span in spans])
        self._times = np.array([(span.start, span.end) for span in spans])[self._is_word]

    def features(self, expected: Sequence[range], earlier: Sequence[Span] = ()) -> Features:
        """`earlier` is what another model found in the same sound, if one has heard it."""
        measured = self._fit() | self._slips() | self._strays()
        measured |= self._timing() | self._passage(expected) | self._first_hearing(earlier)
        return {"bias": np.ones(len(self._words)), **measured}

    def _first_hearing(self, earlier: Sequence[Span]) -> Features:
        """Says how far the other model doubted the word, which is wholly if it found another."""
        spell, ends = self._text.spell, self._times[:-1, 1]
        doubts = np.full(len(self._words), float(bool(earlier)))
        for span in earlier:
            if span.position is not None:
                at = ends.searchsorted((span.start + span.end) / 2)
                if spell(span.position) == spell(self._words[at].position):
                    doubts[at] = 1 - (span.confidence or 0)
        return {"earlier_doubt": doubts}

    def _fit(self) -> Features:
        """Says how well the word's own phonemes are heard, and how well those around it are."""
        costs, tokens, nats = self._costs, self._tokens, self._nats
        chances = np.exp(-nats)
        entropy = _sums((chances * nats).sum(1) / chances.sum(1), self._firsts, self._stops)
        sounds = self._sounds
        own = self._spikes.searchsorted([self._firsts - 1, self._stops + 1]).T.tolist()
        spelt = (self._text.spell(word.position) for word in self._words)
        found = [LCSseq.similarity(sounds[a:b], w) for w, (a, b) in zip(spelt, own, strict=True)]
        extra = np.diff(own)[:, 0] - found
        return {
            "tokens": np.log(tokens),
            "cost": np.sqrt(costs),
            "cost_for_a_token": costs / tokens,
            "extra_sounds": extra.clip(max=6),
            "doubt": np.sqrt(entropy),
            "usual_cost": np.log((around(costs) + 2) / (around(tokens) + 4)),
            "usual_doubt": np.log((around(entropy) + 1) / (around(tokens) + 4)),
            "usual_edits": np.log((around(tokens - found + extra) + 1) / (around(tokens) + 8)),
        }

    def _slips(self) -> Features:
        """Looks for a like word in the word's place, which costs little more than the right one.

        A model's own mistakes are seldom sure of themselves, and seldom make another word.
        """
        text, nats, sounds = self._text, self._nats, self._sounds
        edges = self._spikes.searchsorted(self._widened(_SECONDS_OF_A_SYLLABLE)).T
        worst, is_another = [], []
        for word, (first, stop) in zip(self._words, edges.tolist(), strict=True):
            spelt = text.spell(word.position)
            worst.append(nats[word.first : word.last + 1].min(0).take(spelt).max())
            heard = _stems((*sounds[first:stop],), text.endings(word.position)[0])
            is_another.append(spelt not in heard and bool(heard & text.vocabulary))
        return {"worst_token": np.array(worst, float), "another_word": np.array(is_another, float)}

    def _strays(self) -> Features:
        """Weighs the sounds beside the word that no word explains, nor any word's ending."""
        frames, firsts, stops, times = self._frames, self._firsts, self._stops, self._times
        costs, (lows, highs) = self._nats[:, BLANK].copy(), self._widened(_BESIDE_SECONDS)
        for other in (span for span in self._spans if span.position is None):
            costs[round(other.start * frames.rate) : round(other.end * frames.rate) + 1] = 0
        for at in np.flatnonzero(times[:, 0] > [-1, *times[:-1, 1]]).tolist():
            if self._text.starts_doubled(self._words[at].position):  # Its joining hamza is said.
                costs[round(times[at, 0] * frames.rate) : firsts[at]] = 0
        spikes, sounds = [*self._spikes.tolist(), len(frames)], [*self._sounds, BLANK]
        for word, high in zip(self._words, highs.tolist(), strict=True):
            at = bisect_right(spikes, word.last)
            for ending in self._text.endings(word.position):
                at += spikes[at] < high and sounds[at] in ending
            if spikes[at] >= high:
                costs[word.last : high] = 0
        touches = np.zeros(len(self._spans))
        for at, (a, b) in enumerate(pairwise(self._spans)):
            if b.start - a.end < SHORTEST_PAUSE and None in (a.position, b.position):
                touches[at : at + 2] = 1
        return {
            "strays": np.sqrt(_sums(costs, lows, firsts) + _sums(costs, stops, highs)),
            "touches_other_speech": touches[self._is_word],
        }

    def _widened(self, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Gives each word's frames with so much on either side, but none of its neighbours'."""
        reach = round(seconds * self._frames.rate)
        lows = np.maximum([0, *self._stops[:-1]], self._firsts - reach)
        return lows, np.minimum([*self._firsts[1:], len(self._frames)], self._stops + reach)

    def _timing(self) -> Features:
        """Says whether the word takes too little time or too much, or the file's edge cuts it."""
        starts, ends = self._times.T
        seconds = ends - starts + 1 / self._frames.rate
        held = np.array([self._text.held_vowels(word.position) for word in self._words])
        beats = self._tokens + _BEATS_OF_A_HELD_VOWEL * (held + (ends < [*starts[1:], np.inf]) / 2)
        taken = seconds * (around(beats) + 6) / (around(seconds) + 1)
        # A model may mark a held vowel only at its end, which gives its time to the word before.
        most = beats + _BEATS_OF_A_HELD_VOWEL * np.r_[held[1:], 0]
        is_at_a_cut = np.zeros(len(seconds), np.bool_)
        for at, at_the_end in (0, False), (-1, True):
            is_at_a_cut[at] |= self._is_word[at] and is_cut_off(self._frames, at_the_end=at_the_end)
        return {
            "haste": np.log(beats / taken).clip(0, 1.5),
            "slowness": np.log(taken / most).clip(0, 1.5),
            "at_a_cut": is_at_a_cut.astype(np.float64),
        }

    def _passage(self, expected: Sequence[range]) -> Features:
        """Says whether the run of words that it lies in may fit its sound by chance."""
        text, words = self._text, self._words
        after_others = np.cumsum(self._is_word)[~self._is_word].tolist()
        parts = (words[a:b] for a, b in pairwise([0, *after_others, len(words)]))
        runs = [run for part in parts for run in text.runs(part)]
        gains = _sums(other_speech(self._frames), self._firsts, self._stops)
        gains += REWARD * self._tokens - self._costs
        bounds = {edge for own in expected for edge in (own.start, own.stop)}
        weakness, is_unexpected, loose_ends = np.zeros((3, len(words)))
        edges = [*pairwise(np.cumsum([0, *map(len, runs)]).tolist())]
        for run, (first, stop) in zip(runs, edges, strict=True):
            weakness[first:stop] = np.clip(1 - gains[first:stop].sum() / _SURE_GAIN, 0, 2)
            for at, edge in (first, run[0].position), (stop - 1, run[-1].position + 1):
                loose_ends[at] += not (
                    edge in bounds or text.is_break(edge) or text.is_aside(edge - 1)
                )
        for run, (first, stop) in zip(runs, edges, strict=True):
            # Whole sentences amid nothing but whole sentences are no chance, wherever they lie.
            if loose_ends[max(first - 1, 0) : stop + 1].any() or {first, stop} & {*after_others}:
                positions = (word.position for word in run)
                is_unexpected[first:stop] = [
                    not (text.is_aside(at) or any(at in own for own in expected))
                    for at in positions
                ]
        return {
            "weakness": weakness,
            "weakness_if_unexpected": weakness * is_unexpected,
            "loose_ends": loose_ends,
        }


def _stems(sounds: Tokens, vowels: Tokens) -> set[Tokens]:
    """Gives the spellings that some sounds may have, as a spelling has no outer short vowels."""
    starts = {sounds, sounds[1:]} if sounds and sounds[0] in vowels else {sounds}
    return starts | {own[:-1] for own in starts if own and own[-1] in vowels}


def _sums(values: NDArray[np.floating], starts: ArrayLike, stops: ArrayLike) -> Values:
    totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    found: Values = totals[np.asarray(stops)] - totals[np.asarray(starts)]
    return found


def around(values: Values) -> Values:
    """Adds up each word's neighbours, without the word itself."""
    totals = np.convolve(values, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS]
    return (totals - values).clip(min=0)
