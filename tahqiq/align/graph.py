"""Holds all that a speaker may do with a text as one graph, and finds the cheapest path through it.

Costs are in nats. An event that costs n is taken to be e^n times rarer than reading straight on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tahqiq.listen.frames import BLANK, NEVER, OUTSIDE, Floats, Frames, Tokens

OTHER_SOUND = 1.7
"""Each sound of other speech costs this, since any sound could have stood there."""
REWARD = 1.3
"""Each token of a word earns this, so that a word outweighs other speech that is hardly heard."""
PER_WORD = 0.25
"""A jump costs this for each word that it passes."""

_STRAY_SOUND = 5.0
"""A sound among the words costs more, so that no word is found for free amid other speech."""
_CLARITY = 0.25
"""Such sounds also cost this share of how clearly they are heard."""
_SILENCE_IN_A_WORD = 8.0
"""A second of it costs this, so that no word reaches over a pause for a sound that it lacks."""


class Arcs(NamedTuple):
    """Gives what each way of leaving the text's order costs, besides the boundaries it uses."""

    repeat: float = 2.0
    skip: float = 6.0
    leap: float = 4.0
    """It ends one recitation and starts another, anywhere."""
    other_speech: float = 6.0
    """The speaker may go on from the same word afterwards."""


class Node(NamedTuple):
    """Is a word that the speaker may say."""

    position: int
    tokens: Tokens
    follows: bool
    """Whether the text has it straight after the node before it."""
    start: float = NEVER
    """A recitation that starts with it costs this, as one that ends with it costs `end`."""
    end: float = NEVER
    entry: float = NEVER
    """A repeat or skip that lands on it costs this, as one that leaves it costs `exit`."""
    exit: float = NEVER


class AlignedWord(NamedTuple):
    """Is a word as it was said: the frames of its first and last tokens, and how well they fit."""

    position: int
    first: int
    last: int
    cost: float
    tokens: int

    def later(self, frames: int) -> "AlignedWord":
        return self._replace(first=self.first + frames, last=self.last + frames)


@dataclass(frozen=True, slots=True)
class Alignment:
    words: list[AlignedWord]
    cost: float
    """It is that of all frames and arcs, without the rewards."""


_USUAL, _NONE = Arcs(), Arcs(NEVER, NEVER, NEVER, NEVER)


def best_path(frames: Frames, nodes: Sequence[Node], arcs: Arcs = _USUAL) -> Alignment | None:
    """Finds the likeliest way through the words. None means that the frames are too few.

    Time and memory are the frames times the tokens, so `decode` gives it a stretch at a time.
    """
    from tahqiq.align.kernels import viterbi

    if not (nodes and len(frames)):
        return None
    emissions = _emissions(frames)
    graph = _States(nodes, gap=emissions.shape[1] - 2)
    states, cost = viterbi(
        emissions,
        graph.columns,
        graph.hops,
        graph.firsts,
        graph.boundaries,
        np.array([*arcs, PER_WORD], np.float32),
    )
    if cost >= NEVER / 2:
        return None
    spent = np.cumsum(emissions[np.arange(len(states)), graph.columns[states]], dtype=np.float64)
    spent = np.concatenate([[0], spent]).tolist()
    changes = np.flatnonzero(np.diff(states, prepend=OUTSIDE, append=OUTSIDE))
    padded = np.concatenate([[OUTSIDE], states, [OUTSIDE]])
    begins = changes[graph.is_first[padded[changes + 1]]]
    ends = changes[graph.is_last[padded[changes]]]
    said = [nodes[index] for index in graph.firsts.searchsorted(states[begins])]
    words = [
        AlignedWord(node.position, begin, end - 1, spent[end] - spent[begin], len(node.tokens))
        for node, begin, end in zip(said, begins.tolist(), ends.tolist(), strict=True)
    ]
    return Alignment(words, cost + REWARD * sum(word.tokens for word in words))


def forced_path(frames: Frames, words: Sequence[tuple[int, Tokens]]) -> Alignment | None:
    """Aligns just these words, each once and in order."""
    nodes = [
        Node(*word, index > 0, NEVER if index else 0, 0 if index == len(words) - 1 else NEVER)
        for index, word in enumerate(words)
    ]
    return best_path(frames, nodes, _NONE)


def other_speech(frames: Frames) -> Floats:
    """Gives what each frame costs if it is no part of the text."""
    return _unexplained(frames.nats()[:, BLANK], OTHER_SOUND)


def _unexplained(blank: Floats, usual: float) -> Floats:
    return np.minimum(blank, usual + _CLARITY * (blank - usual))


def _emissions(frames: Frames) -> Floats:
    """Gives each frame's cost for each token, for lying between two words, and outside the text.

    No cost is over `MOST_NATS`, so that is also what it costs to leave a phoneme out.
    """
    nats = frames.nats()
    silence = (1 - frames.voice / np.float32(255)) * np.float32(_SILENCE_IN_A_WORD / frames.rate)
    gap, outside = (_unexplained(nats[:, BLANK], cost) for cost in (_STRAY_SOUND, OTHER_SOUND))
    nats[:, BLANK] = gap + silence
    return np.column_stack([nats, gap, outside])


class _States:
    """Lays out two states for each token: itself, and the blank or the gap after it."""

    def __init__(self, nodes: Sequence[Node], gap: int) -> None:
        _, spellings, *boundaries = zip(*nodes, strict=True)
        tokens = np.array([len(spelling) for spelling in spellings])
        self.boundaries = np.array([*boundaries, REWARD * tokens], np.float32)
        self.firsts = np.cumsum([0, *(2 * tokens)], dtype=np.int32)
        self.columns = np.full(self.firsts[-1], BLANK, np.int32)
        self.columns[::2] = [token for spelling in spellings for token in spelling]
        self.columns[self.firsts[1:] - 1] = gap
        self.hops = np.full(len(self.columns), NEVER, np.float32)
        self.hops[2::2][self.columns[2::2] != self.columns[:-2:2]] = 0
        # The last state is a gap, which is what OUTSIDE then indexes.
        self.is_first, self.is_last = np.zeros((2, len(self.columns)), np.bool_)
        self.is_first[self.firsts[:-1]] = self.is_last[self.firsts[1:] - 2] = True
