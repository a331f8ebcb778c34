"""Gives each word the chance that its sound is just that word, by a logistic regression.

`recipes.confidence` fits the weights, such that the product over a row's words is the chance that
the row is exact. A new acoustic model needs a new fit, and nothing here.
"""

import json
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein

from tahqiq.align.graph import REWARD, AlignedWord, other_speech
from tahqiq.align.seams import is_cut_off
from tahqiq.align.transcript import Transcript
from tahqiq.core.digests import digest_of
from tahqiq.core.evidence import Span
from tahqiq.listen.frames import BLANK, SHORTEST_PAUSE, Frames

WEIGHTS = Path(__file__).with_name("confidence.json")

Values = NDArray[np.float64]

_NEIGHBOURS = 8
"""So many words on either side show how well the recording usually fits, and how fast it goes."""
_BESIDE_SECONDS = 1.0
"""A stray sound counts against the words that are this near to it."""
_BEATS_OF_A_HELD_VOWEL = 8
"""A vowel with a madda lasts as long as so many phonemes, and one before a pause half as long."""
_SURE_GAIN = 40.0
"""A passage that beats other speech by so many nats is surely there."""


def confidences(measured: dict[str, Values], is_reheard: NDArray[np.bool_]) -> Values:
    """Takes `features`, and for each word whether it was the large model that heard it."""
    fast, large = (
        sum(weights[name] * values for name, values in measured.items()) for weights in fitted()
    )
    chances: Values = 1 / (1 + np.exp(-np.where(is_reheard, large, fast).clip(-30, 30)))
    return chances


def fitted_digest() -> str:
    return digest_of(fitted())


@cache
def fitted() -> tuple[dict[str, float], dict[str, float]]:
    fitted = json.loads(WEIGHTS.read_bytes())
    return fitted["fast"], fitted["large"]


def features(
    frames: Frames,
    words: Sequence[AlignedWord],
    spans: Sequence[Span],
    text: Transcript,
    expected: Sequence[range],
) -> dict[str, Values]:
    """Measures all that speaks for or against each word. There must be at least one."""
    positions, firsts, lasts, costs, tokens = np.array(words).T
    firsts, stops = firsts.astype(int), lasts.astype(int) + 1
    nats, reach = frames.nats(), round(_BESIDE_SECONDS * frames.rate)
    chances, unexplained = np.exp(-nats), nats[:, BLANK].copy()
    lows = np.maximum([0, *stops[:-1]], firsts - reach)
    highs = np.minimum([*firsts[1:], len(frames)], stops + reach)
    touches = np.zeros(len(spans))
    for at, (before, after) in enumerate(pairwise(spans)):
        if after.start - before.end < SHORTEST_PAUSE and None in (before.position, after.position):
            touches[at : at + 2] = 1
    for other in (span for span in spans if span.position is None):
        unexplained[round(other.start * frames.rate) : round(other.end * frames.rate) + 1] = 0
    is_word = np.array([span.position is not None for span in spans])
    times = np.array([(span.start, span.end) for span in spans])[is_word]
    heard_from = np.rint(times * frames.rate).astype(int)
    for at in np.flatnonzero(times[:, 0] > [-1, *times[:-1, 1]]).tolist():
        if text.starts_doubled(words[at].position):  # After a pause, its joining hamza is said.
            unexplained[heard_from[at, 0] : firsts[at]] = 0
            heard_from[at, 0] = firsts[at]
    seconds = times[:, 1] - times[:, 0] + 1 / frames.rate

    def within(values: NDArray[np.floating], starts: object, ends: object) -> Values:
        totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
        found: Values = totals[np.asarray(ends)] - totals[np.asarray(starts)]
        return found

    usual = (_around(costs) + 2) / (_around(tokens) + 4)
    doubt = within((chances * nats).sum(1) / chances.sum(1), firsts, stops)
    strays = within(unexplained, lows, firsts) + within(unexplained, stops, highs)
    is_before_a_pause = times[:, 1] < [*times[1:, 0], np.inf]
    held = np.array([text.held_vowels(word.position) for word in words])
    beats = tokens + _BEATS_OF_A_HELD_VOWEL * (held + is_before_a_pause / 2)
    pace = np.log(seconds / beats * (_around(beats) + 2) / (_around(seconds) + 0.3))
    spikes, sounds = frames.spikes(), frames.greedy().tolist()
    own = spikes.searchsorted(heard_from).tolist()
    pairs = [(sounds[a:b], text.spell(w.position)) for w, (a, b) in zip(words, own, strict=True)]
    edits = np.array([Levenshtein.distance(*pair) for pair in pairs], np.float64)
    extra = np.array([len(heard) - LCSseq.similarity(heard, spelt) for heard, spelt in pairs])
    usual_edits = (_around(edits) + 1) / (_around(tokens) + 8)
    after_others = np.cumsum(is_word)[~is_word].tolist()
    runs = [
        run for a, b in pairwise([0, *after_others, len(words)]) for run in text.runs(words[a:b])
    ]
    edges = np.cumsum([0, *map(len, runs)])
    gains = within(other_speech(frames), firsts, stops) + REWARD * tokens - costs
    gain = np.repeat([gains[a:b].sum() for a, b in pairwise(edges)], np.diff(edges))
    weakness = (1 - gain / _SURE_GAIN).clip(0, 2)
    is_expected = np.array(
        [text.is_aside(int(at)) or any(int(at) in own for own in expected) for at in positions]
    )
    bounds = {edge for own in expected for edge in (own.start, own.stop)}
    loose_ends = np.zeros(len(words))
    for run, first, stop in zip(runs, edges, edges[1:], strict=False):
        for index, edge in (first, run[0].position), (stop - 1, run[-1].position + 1):
            is_usual = edge in bounds or text.is_break(edge) or text.is_aside(edge - 1)
            loose_ends[index] += not is_usual
        # Whole sentences with no other speech beside them are no chance, wherever they are from.
        if not loose_ends[first:stop].any() and {first, stop}.isdisjoint(after_others):
            is_expected[first:stop] = True
    is_at_a_cut = np.zeros(len(words))
    is_at_a_cut[0] += is_word[0] and is_cut_off(frames, at_the_end=False)
    is_at_a_cut[-1] += is_word[-1] and is_cut_off(frames, at_the_end=True)
    return {
        "bias": np.ones(len(words)),
        "cost_for_a_token": costs / tokens,
        "cost_by_the_usual": np.sqrt(costs / usual),
        "tokens": np.log(tokens),
        "usual_cost": np.log(usual),
        "doubt": np.sqrt(doubt),
        "edits_at_a_cut": is_at_a_cut * edits.clip(max=3),
        "extra_sounds": extra.clip(max=6),
        "usual_edits": np.log(usual_edits),
        "strays": np.sqrt(strays),
        "strays_by_the_usual": np.sqrt(strays / usual),
        "touches_other_speech": touches[is_word],
        "haste": (-pace).clip(0, 1.5) * (costs / tokens).clip(0, 3),
        "slowness": pace.clip(0, 1.5),
        "weakness": weakness,
        "weakness_if_unexpected": np.where(is_expected, 0, weakness),
        "loose_ends": loose_ends,
        "loose_ends_at_a_cut": loose_ends * is_at_a_cut,
    }


def _around(values: Values) -> Values:
    """Adds up each word's neighbours, without the word itself."""
    totals = np.convolve(values, np.ones(2 * _NEIGHBOURS + 1))[_NEIGHBOURS:-_NEIGHBOURS]
    return (totals - values).clip(min=0)
