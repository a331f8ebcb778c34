"""Weighing known texts against a sound, in one pass with no generation."""

import itertools
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore, Wave
from tahqiq.listen.whisper.model import POSITIONS_PER_SECOND, Model
from tahqiq.listen.whisper.network import Memory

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
        compute = self._model.compute
        return compute.run(
            self._score_batch,
            queries,
            bucket=lambda query: self._positions(query.wave),
            total_length=0 if compute.is_exact else _BATCH_SECONDS * POSITIONS_PER_SECOND,
        )

    def _positions(self, wave: Wave) -> int:
        return self._model.context(len(wave) / SAMPLE_RATE + MIN_SILENCE_SECONDS)

    def _score_batch(self, queries: list[Query], rows: int) -> list[tuple[TextScore, ...]]:
        waves = [query.wave for query in queries]
        memory = self._model.hear(waves, rows, self._positions(waves[0]))
        return [
            tuple(self._score(text, _row_of(memory, row)) for text in query.texts)
            for row, query in enumerate(queries)
        ]

    def _score(self, text: str, memory: Memory) -> TextScore:
        words = self._words(text)
        output = self._diacritized if any(map(unicodedata.combining, text)) else self._plain
        chances, ends = self._weigh([*itertools.chain(*words)], memory, output)
        edges = [*itertools.accumulate(map(len, words), initial=0)]
        return TextScore(
            words=tuple(sum(chances[start:stop]) for start, stop in itertools.pairwise(edges)),
            tokens=tuple(map(len, words)),
            ends=tuple(ends[stop] for stop in edges[1:]),
        )

    def _words(self, text: str) -> Words:
        """The tokens of as many whole words as the decoder has room for."""
        words = [self._model.vocabulary.word(word) for word in text.split()]
        room = self._model.shape.max_target_positions - len(self._prompt)
        return words[: sum(total <= room for total in itertools.accumulate(map(len, words)))]

    def _weigh(
        self, text: list[int], memory: Memory, output: _Output
    ) -> tuple[list[float], list[float]]:
        """Gives the log-probability of each token, and of the end after each number of tokens."""
        decoder, device = self._model.decoder, self._model.compute.device
        sequence = torch.tensor([*self._prompt, *text], device=device)
        positions = torch.arange(len(sequence), device=device)
        states = decoder(sequence[None], positions, memory, positions <= positions[:, None])
        states, tokens = states[0, len(self._prompt) - 1 :].float(), sequence[len(self._prompt) :]
        logits = states @ output.weights.T
        totals = logits.logsumexp(1)
        own, before = (states[:-1] * decoder.output[tokens].float()).sum(1), totals[:-1]
        chances = own - torch.where(output.is_kept[tokens], before, before.logaddexp(own))
        return chances.tolist(), (logits[:, -1] - totals).tolist()


def _row_of(memory: Memory, row: int) -> Memory:
    return [layer[:, row : row + 1] for layer in memory]
