"""Weighs the riwayat against each other, by the words that they read differently."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import exp, log
from statistics import fmean

import numpy as np

from tahqiq.align.features import around
from tahqiq.align.graph import AlignedWord, forced_path
from tahqiq.align.transcript import Transcript
from tahqiq.core.clips import Riwaya
from tahqiq.listen.frames import Frames, Tokens
from tahqiq.quran.mushaf import PACKAGED

Likelihoods = dict[Riwaya | None, float]
"""Gives a log-likelihood for each riwaya. None is an unknown one, between Hafs and Warsh."""

_PRIOR = 0.99
"""So often a folder is in the riwaya that its path suggests, and a crowd's speaker in Hafs."""
_MISHEARD, _MISHEARD_FOR_A_NAT = 0.05, 0.33
"""A word tells nothing of its reading at least so often, and oftener the more the words around it
cost for each token. It is twice as often where only a hamza differs, which any echo hides."""
_HEARD_AS_HAFS = 0.15
"""A model that learnt mostly from Hafs hears that reading so often where another one is said."""
_OVERCONFIDENCE = 1.5
"""The model's costs are so many times too large to be taken for log-likelihoods."""
_HOW_COMMON: dict[Riwaya | None, float] = {Riwaya.HAFS: 20, Riwaya.WARSH: 6, None: 1.5}
"""If a claim is wrong, these are so many times likelier to be the truth than any other."""


def telling_words(
    frames: Frames, words: Sequence[AlignedWord], texts: Mapping[Riwaya, Transcript], hamza: Tokens
) -> Iterator[tuple[frozenset[Tokens], Likelihoods]]:
    """Aligns each word on which the riwayat differ in every reading, and yields its spellings."""
    if not words:
        return
    *_, spent, sizes = np.array(words).T
    usual = around(spent) / around(sizes).clip(min=1)
    for index, word in enumerate(words):
        spelled = {riwaya: text.spell(word.position) for riwaya, text in texts.items()}
        if len(distinct := frozenset(spelled.values())) == 1 or not all(distinct):
            continue
        before, after = words[index - 1 : index], words[index + 1 : index + 2]
        first = before[0].last + 1 if before else 0
        # Whoever starts with a word says its first hamza, in every riwaya.
        is_joined = bool(before) and frames[first : word.first].is_voiced.all()
        may_start = not is_joined or any(text.is_break(word.position) for text in texts.values())
        if may_start and len({tokens[tokens[0] in hamza :] for tokens in distinct}) == 1:
            continue
        own_frames = frames[first : after[0].first if after else len(frames)]
        paths = {t: forced_path(own_frames, [(word.position, t)]) for t in distinct}
        costs = {tokens: path.cost for tokens, path in paths.items() if path}
        if len(costs) < len(distinct):
            continue
        chances = {t: exp((min(costs.values()) - c) / _OVERCONFIDENCE) for t, c in costs.items()}
        is_by_hamza = len({tuple(t for t in tokens if t not in hamza) for tokens in distinct}) == 1
        doubt = max(_MISHEARD, _MISHEARD_FOR_A_NAT * usual[index])
        doubt = min(2 * doubt if is_by_hamza else doubt, 1)
        mean = fmean(chances.values())
        own = {r: (1 - doubt) * chances[tokens] + doubt * mean for r, tokens in spelled.items()}
        own = {r: each + _HEARD_AS_HAFS * (own[Riwaya.HAFS] - each) for r, each in own.items()}
        either = fmean(own[riwaya] for riwaya in PACKAGED)
        yield distinct, {None: log(either), **{riwaya: log(own[riwaya]) for riwaya in own}}


def posterior(
    told: Sequence[tuple[frozenset[Tokens], Likelihoods]], claimed: Riwaya
) -> Likelihoods:
    """Gives each riwaya's probability.

    A model mishears one word in the same way each time, so n sayings count as the root of n.
    """
    sayings = defaultdict(list)
    for spellings, likelihoods in told:
        sayings[spellings].append(likelihoods)
    if not sayings:
        return {claimed: 1.0}
    others = {each: _HOW_COMMON.get(each, 1) for each in told[0][1] if each != claimed}
    scores = {r: log((1 - _PRIOR) * own / sum(others.values())) for r, own in others.items()}
    scores[claimed] = log(_PRIOR)
    for same in sayings.values():
        for riwaya in scores:
            scores[riwaya] += sum(each[riwaya] for each in same) / len(same) ** 0.5
    weights = {riwaya: exp(score - max(scores.values())) for riwaya, score in scores.items()}
    return {riwaya: weight / sum(weights.values()) for riwaya, weight in weights.items()}
