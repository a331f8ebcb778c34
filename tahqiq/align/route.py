"""The one aligner: it gives each frame to a word of the text, or to the gap between two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tahqiq.listen.frames import BLANK, NEVER, OUTSIDE, Floats, Frames, Tokens

OTHER_SOUND = 3.0
"""The nats that a frame costs if it holds a token which no word accounts for."""
JUMP = 5.0
"""The nats that it costs to leave the text and come back, besides the exit and the entry."""

_STRAY_SOUND = 5.0
"""The same among the words. It is more, so that other speech is worth a jump, and no word of the
text is found for free in the midst of it."""
_CLARITY = 0.25
_SILENCE_IN_A_WORD = 8.0
"""Nats a second, so that no word reaches over a pause for a sound that it lacks."""


class Node(NamedTuple):
    """A word that the speaker may say."""

    position: int
    tokens: Tokens
    follows: bool
    """Whether it comes after the node before it with no jump."""
    entry: float = NEVER
    """The nats that it costs to start here, or to jump here."""
    exit: float = NEVER
    """The nats that it costs to end with this word, or to jump away after it."""


class Match(NamedTuple):
    """A word as it was said: the frames of its first and last tokens, and how well they fit."""

    position: int
    first: int
    last: int
    cost: float
    tokens: int

    def later(self, frames: int) -> "Match":
        return self._replace(first=self.first + frames, last=self.last + frames)


@dataclass(frozen=True, slots=True)
class Route:
    matches: list[Match]
    cost: float
    """Of all frames and jumps, in nats."""


def best_route(frames: Frames, nodes: Sequence[Node], jump: float = JUMP) -> Route | None:
    """Finds the likeliest way through the words. None means that the frames are too few.

    Time and memory are the frames times the tokens, so `follow` gives it a stretch at a time.
    """
    from tahqiq.align.kernels import viterbi

    if not (nodes and len(frames)):
        return None
    emissions = _emissions(frames)
    graph = _Graph(nodes, gap=emissions.shape[1] - 2)
    states, cost = viterbi(
        emissions, graph.columns, graph.steps, graph.hops, graph.entries, graph.exits, jump
    )
    if cost >= NEVER / 2:
        return None
    spent = np.cumsum(emissions[np.arange(len(states)), graph.columns[states]], dtype=np.float64)
    spent = np.concatenate([[0], spent]).tolist()
    changes = np.flatnonzero(np.diff(states, prepend=OUTSIDE, append=OUTSIDE))
    padded = np.concatenate([[OUTSIDE], states, [OUTSIDE]])
    begins = changes[graph.is_first[padded[changes + 1]]]
    ends = changes[graph.is_last[padded[changes]]]
    said = [nodes[index] for index in graph.owners[states[begins]]]
    matches = [
        Match(node.position, begin, end - 1, spent[end] - spent[begin], len(node.tokens))
        for node, begin, end in zip(said, begins.tolist(), ends.tolist(), strict=True)
    ]
    return Route(matches, cost)


def forced_route(frames: Frames, words: Sequence[tuple[int, Tokens]]) -> Route | None:
    """Aligns just these words, each once and in order."""
    nodes = [
        Node(*word, index > 0, NEVER if index else 0, 0 if index == len(words) - 1 else NEVER)
        for index, word in enumerate(words)
    ]
    return best_route(frames, nodes, jump=NEVER)


def cost_without_words(frames: Frames) -> float:
    """Gives the cost of the route that matches no word."""
    return float(_unexplained(frames.nats()[:, BLANK], OTHER_SOUND).sum())


def _unexplained(blank: Floats, usual: float) -> Floats:
    """Gives the cost of calling each frame no sound of the text, which a clear one makes dearer."""
    return np.minimum(blank, usual + _CLARITY * (blank - usual))


def _emissions(frames: Frames) -> Floats:
    """Gives each frame's cost for each token, for lying between two words, and outside the text."""
    nats = frames.nats()
    silence = (1 - frames.voice / np.float32(255)) * np.float32(_SILENCE_IN_A_WORD / frames.rate)
    gap, outside = (_unexplained(nats[:, BLANK], cost) for cost in (_STRAY_SOUND, OTHER_SOUND))
    nats[:, BLANK] = gap + silence
    return np.column_stack([nats, gap, outside])


class _Graph:
    """Lays out two states for each token: itself, and the blank or the gap after it."""

    def __init__(self, nodes: Sequence[Node], gap: int) -> None:
        _, spellings, follows, entries, exits = zip(*nodes, strict=True)
        lengths = 2 * np.array([len(tokens) for tokens in spellings])
        lasts = np.cumsum(lengths) - 2
        firsts = lasts + 2 - lengths
        self.owners = np.repeat(np.arange(len(nodes)), lengths)
        self.columns = np.full(len(self.owners), BLANK, np.int32)
        self.columns[::2] = [token for tokens in spellings for token in tokens]
        self.columns[lasts + 1] = gap
        self.steps = np.zeros(len(self.owners), np.float32)
        self.hops, self.entries, self.exits = np.full((3, len(self.owners)), NEVER, np.float32)
        self.hops[2::2][self.columns[2::2] != self.columns[:-2:2]] = 0
        # Two words that end and start alike share the sound, so they need no blank between them.
        self.steps[firsts] = self.hops[firsts] = np.where(follows, 0, NEVER)
        self.entries[firsts], self.exits[lasts] = entries, exits
        # The last state is a gap, which is what OUTSIDE then indexes.
        self.is_first, self.is_last = np.zeros((2, len(self.owners)), np.bool_)
        self.is_first[firsts] = self.is_last[lasts] = True
