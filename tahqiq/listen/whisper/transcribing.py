"""Greedy transcription that neither loops nor makes words out of silence."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.pauses import is_silent, windows
from tahqiq.listen.whisper.model import POSITIONS_PER_SECOND, Model
from tahqiq.listen.whisper.network import Memory

MAX_TOKENS_PER_SECOND = 20


@dataclass(slots=True)
class _Draft:
    """One window's transcript, as it is written."""

    room: int
    no_speech: float
    tokens: list[int] = field(default_factory=list)
    log_probability: float = 0.0
    has_ended: bool = False
    has_looped: bool = False

    @property
    def is_done(self) -> bool:
        return self.has_ended or self.has_looped or len(self.tokens) >= self.room

    def add(self, token: int) -> None:
        self.tokens.append(token)
        if excess := repeated_tail(self.tokens):
            del self.tokens[-excess:]
            self.has_looped = True


def repeated_tail(tokens: list[int]) -> int:
    """How many of the last tokens only repeat the ones before, more often than people do."""
    for period in range(1, len(tokens) // 4 + 1):
        times = max(4, math.ceil(16 / period))
        if tokens[-period * times :] == tokens[-period:] * times:
            return period * (times - 1)
    return 0


class Transcribing:
    def __init__(self, model: Model, suppressed: Sequence[int]) -> None:
        self._model = model
        self._output = model.compute.linear(model.decoder.embeddings)
        self._penalties = torch.zeros(len(model.decoder.embeddings), device=model.compute.device)
        self._penalties[list(suppressed)] = -torch.inf
        self._penalties[model.vocabulary.end + 1 :] = -torch.inf

    def __call__(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        vocabulary = self._model.vocabulary
        seconds = self._model.shape.max_source_positions / POSITIONS_PER_SECOND
        clips = [[w for w in windows(wave, seconds) if not is_silent(w)] for wave in waves]
        token = None if language is None else vocabulary.language(language)
        drafts = iter(
            self._model.compute.run(
                functools.partial(self._write, language=token),
                [window for clip in clips for window in clip],
                bucket=self._positions,
            )
        )
        return [
            vocabulary.text([token for _ in clip for token in next(drafts).tokens])
            for clip in clips
        ]

    def _positions(self, wave: Wave) -> int:
        return self._model.shape.max_source_positions

    def _write(self, waves: list[Wave], language: int | None) -> list[_Draft]:
        model, vocabulary = self._model, self._model.vocabulary
        memory = [layer.contiguous() for layer in model.hear(waves, self._positions(waves[0]))]
        steps = _Steps(model, memory)
        first = self._output(steps([[vocabulary.start]] * steps.rows)).float()
        known = list(vocabulary.languages.values())
        detected = [known[index] for index in first[:, known].argmax(1).tolist()]
        prompts = [vocabulary.prompt(language or guess)[1:] for guess in detected]
        room = model.shape.max_target_positions - len(prompts[0]) - 1
        no_speech = first.softmax(1)[:, vocabulary.no_speech].tolist()
        drafts = [
            _Draft(min(room, 8 + MAX_TOKENS_PER_SECOND * len(wave) // SAMPLE_RATE), chance)
            for wave, chance in zip(waves, no_speech, strict=False)
        ]
        active, states = drafts, steps(prompts)
        while True:
            chances, tokens = (self._output(states) + self._penalties).log_softmax(1).max(1)
            for draft, chance, token in zip(
                active, chances.tolist(), tokens.tolist(), strict=False
            ):
                if not draft.is_done:
                    draft.log_probability += chance
                    draft.has_ended = token == vocabulary.end
                    if not draft.has_ended:
                        draft.add(token)
            going = [row for row, draft in enumerate(active) if not draft.is_done]
            if not going:
                return drafts
            if model.compute.is_exact and len(going) < len(active):
                active, tokens = [active[row] for row in going], tokens[going]
                steps.keep(going)
            states = steps(tokens[:, None])


class _Steps:
    """Feeds the decoder a few tokens at a time, keeping the keys and values of those before."""

    def __init__(self, model: Model, memory: Memory) -> None:
        self._model = model
        self._memory = memory
        _, self.rows, heads, _, width = memory[0].shape
        longest = model.shape.max_target_positions
        self._past = [layer.new_empty(2, self.rows, heads, longest, width) for layer in memory]
        self._length = 0

    def __call__(self, tokens: Tensor | list[list[int]]) -> Tensor:
        """The state after each row's last token."""
        device = self._model.compute.device
        tokens = torch.as_tensor(tokens, device=device)
        start, self._length = self._length, self._length + tokens.shape[1]
        positions = torch.arange(self._length, device=device)
        mask = positions <= positions[start:, None] if tokens.shape[1] > 1 else None
        past = [layer[:, :, :, : self._length] for layer in self._past]
        return self._model.decoder(tokens, positions[start:], self._memory, mask, past)[:, -1]

    def keep(self, rows: list[int]) -> None:
        self._memory = [layer[:, rows] for layer in self._memory]
        self._past = [layer[:, rows] for layer in self._past]
