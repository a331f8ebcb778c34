"""Weighing known texts against a sound, in one pass with no generation."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import torch

from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore, Wave
from tahqiq.listen.whisper.model import Model
from tahqiq.listen.whisper.network import Memory
from tahqiq.listen.whisper.tree import PrefixTree, grow_trees

MIN_SILENCE_SECONDS = 0.6
"""After the clip, to tell the model that it has ended. More costs time, and ranks no better."""

Words = list[tuple[int, ...]]


class Scoring:
    """Probabilities are shared out among the Quran's tokens and the end token.

    Any other token is weighed as if it alone had joined them, so it changes no other text's score.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        vocabulary = model.vocabulary
        self._prompt = vocabulary.prompt(vocabulary.language("ar"))
        kept = [*vocabulary.quranic(), vocabulary.end]
        self._output = model.decoder.output[kept].float()
        self._is_kept = torch.zeros(len(model.decoder.output), dtype=torch.bool)
        self._is_kept[kept] = True
        self._is_kept = self._is_kept.to(model.compute.device)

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
            at_most=1 if compute.is_exact else None,
        )
        answers = dict(zip(by_wave, map(iter, scores), strict=True))
        return [next(answers[id(query.wave)]) for query in queries]

    def _positions(self, wave: Wave) -> int:
        return self._model.context(len(wave) / SAMPLE_RATE + MIN_SILENCE_SECONDS)

    def _score_batch(self, groups: list[list[Query]]) -> list[list[tuple[TextScore, ...]]]:
        waves = [group[0].wave for group in groups]
        memory = self._model.hear(waves, self._positions(waves[0]))
        return [
            [self._score(query, [layer[:, row : row + 1] for layer in memory]) for query in group]
            for row, group in enumerate(groups)
        ]

    def _score(self, query: Query, memory: Memory) -> tuple[TextScore, ...]:
        texts = [self._words(text) for text in query.texts]
        sequences = [[*self._prompt, *itertools.chain(*words)] for words in texts]
        scores: list[TextScore] = []
        for tree in grow_trees(sequences):
            chances, ends = self._weigh(tree, memory)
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
        return tuple(scores)

    def _words(self, text: str) -> Words:
        """The tokens of as many whole words as the decoder has room for."""
        words = [self._model.vocabulary.word(word) for word in text.split()]
        room = self._model.shape.max_target_positions - len(self._prompt)
        return words[: sum(total <= room for total in itertools.accumulate(map(len, words)))]

    def _weigh(self, tree: PrefixTree, memory: Memory) -> tuple[list[float], list[float]]:
        """For each node, the log-probability of its token, and of the end after it."""
        decoder, device = self._model.decoder, self._model.compute.device
        tokens, depths, parents = torch.tensor(
            [tree.tokens, tree.depths, tree.parents], device=device
        )
        mask = torch.from_numpy(tree.mask()).to(device)
        states = decoder(tokens[None], depths, memory, mask)[0].float()
        logits = states @ self._output.T
        totals = logits.logsumexp(1)
        own = (states[parents] * decoder.output[tokens].float()).sum(1)
        before = totals[parents]
        chances = own - torch.where(self._is_kept[tokens], before, before.logaddexp(own))
        return chances.tolist(), (logits[:, -1] - totals).tolist()
