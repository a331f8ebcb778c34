"""Weighing known texts against a sound, in one pass with no generation."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore, Wave
from tahqiq.listen.whisper.model import POSITIONS_PER_SECOND, Model
from tahqiq.listen.whisper.network import Memory
from tahqiq.listen.whisper.tree import PrefixTree, grow_trees

MIN_SILENCE_SECONDS = 0.6
"""After the clip, to tell the model that it has ended. More costs time, and ranks no better."""

_BATCH_SECONDS = 120

Words = list[tuple[int, ...]]


class _Output(NamedTuple):
    """This is the output layer, cut down to some tokens. The end token comes last."""

    weights: Tensor
    is_kept: Tensor


class Scoring:
    """Probabilities are shared out among the Quran's tokens and the end token.

    Any other token is weighed as if it alone had joined them, so it changes no other text's score.
    A text with diacritics is weighed among all Arabic tokens, so that a wrong vowel has its cost.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        vocabulary = model.vocabulary
        self._prompt = vocabulary.prompt(vocabulary.language("ar"))
        quranic = vocabulary.quranic()
        self._plain = self._cut_output(quranic)
        self._diacritized = self._cut_output(sorted({*quranic, *vocabulary.arabic()}))

    def _cut_output(self, tokens: list[int]) -> _Output:
        whole, kept = self._model.decoder.output, [*tokens, self._model.vocabulary.end]
        is_kept = torch.zeros(len(whole), dtype=torch.bool)
        is_kept[kept] = True
        return _Output(whole[kept].float(), is_kept.to(whole.device))

    def __call__(self, queries: Sequence[Query]) -> list[tuple[TextScore, ...]]:
        """Queries that hold the very same array share its pass through the encoder."""
        by_wave = defaultdict(list)
        for query in queries:
            by_wave[id(query.wave)].append(query)
        compute = self._model.compute
        scores = compute.run(
            self._score_batch,
            list(by_wave.values()),
            bucket=lambda group: self._positions(group[0].wave),
            total_length=0 if compute.is_exact else _BATCH_SECONDS * POSITIONS_PER_SECOND,
        )
        answers = dict(zip(by_wave, map(iter, scores), strict=True))
        return [next(answers[id(query.wave)]) for query in queries]

    def _positions(self, wave: Wave) -> int:
        return self._model.context(len(wave) / SAMPLE_RATE + MIN_SILENCE_SECONDS)

    def _score_batch(
        self, groups: list[list[Query]], rows: int
    ) -> list[list[tuple[TextScore, ...]]]:
        waves = [group[0].wave for group in groups]
        memory = self._model.hear(waves, rows, self._positions(waves[0]))
        return [
            [self._score(query, [layer[:, row : row + 1] for layer in memory]) for query in group]
            for row, group in enumerate(groups)
        ]

    def _score(self, query: Query, memory: Memory) -> tuple[TextScore, ...]:
        marked = [text for text in query.texts if any(map(unicodedata.combining, text))]
        plain = [text for text in query.texts if text not in marked]
        scores = self._score_among(self._plain, plain, memory)
        scores += self._score_among(self._diacritized, marked, memory)
        by_text = dict(zip(plain + marked, scores, strict=True))
        return tuple(by_text[text] for text in query.texts)

    def _score_among(self, output: _Output, given: list[str], memory: Memory) -> list[TextScore]:
        texts = [self._words(text) for text in given]
        sequences = [[*self._prompt, *itertools.chain(*words)] for words in texts]
        scores: list[TextScore] = []
        for tree in grow_trees(sequences):
            chances, ends = self._weigh(tree, memory, output)
            for path in tree.paths:
                nodes = iter(path[len(self._prompt) :])
                words = [[next(nodes) for _ in word] for word in texts[len(scores)]]
                scores.append(
                    TextScore(
                        words=tuple(sum(chances[node] for node in word) for word in words),
                        tokens=tuple(map(len, words)),
                        ends=tuple(ends[word[-1]] for word in words),
                    )
                )
        return scores

    def _words(self, text: str) -> Words:
        """The tokens of as many whole words as the decoder has room for."""
        words = [self._model.vocabulary.word(word) for word in text.split()]
        room = self._model.shape.max_target_positions - len(self._prompt)
        return words[: sum(total <= room for total in itertools.accumulate(map(len, words)))]

    def _weigh(
        self, tree: PrefixTree, memory: Memory, output: _Output
    ) -> tuple[list[float], list[float]]:
        """For each node, the log-probability of its token, and of the end after it."""
        decoder, device = self._model.decoder, self._model.compute.device
        tokens, depths, parents = torch.tensor(
            [tree.tokens, tree.depths, tree.parents], device=device
        )
        mask = torch.from_numpy(tree.mask()).to(device)
        states = decoder(tokens[None], depths, memory, mask)[0].float()
        logits = states @ output.weights.T
        totals = logits.logsumexp(1)
        own = (states[parents] * decoder.output[tokens].float()).sum(1)
        before = totals[parents]
        chances = own - torch.where(output.is_kept[tokens], before, before.logaddexp(own))
        return chances.tolist(), (logits[:, -1] - totals).tolist()
