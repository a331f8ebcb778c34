"""Greedy transcription that neither loops nor makes words out of noise."""

import math
import re
from collections.abc import Callable

import torch
from torch import Tensor

from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.pauses import quietest
from tahqiq.listen.whisper.drafts import MAX_TOKENS_PER_SECOND, Draft
from tahqiq.listen.whisper.model import POSITIONS_PER_SECOND, Model
from tahqiq.listen.whisper.network import Memory

_SHORT_CONTEXT_SECONDS = 15
_BATCH_SECONDS = 960
"""Starting a step's kernels takes a GPU longer than running them, so a batch is large."""
_SILENCE_SECONDS = 3
_LEADERS = 8
_SHORTEST_TO_HALVE_SECONDS = 6
_NOT_SPEECH = r'["#()*+/:;<=>@\[\\\]^_`{|}~]|--|âĻ'  # the last is how ♪ and its kin begin
# Whisper learnt recitation from subtitles, and opens ayat with numbers that nobody said. They are
# taken out afterwards: forbidden to write them, it loses its way and the words get worse.
_VERSE_NUMBER = re.compile(r"(?:^|(?<=[.؟!] ))(?:\d+[.-] )+(?=[ء-ي])")


class Transcribing:
    """A short clip is heard in half of Whisper's context, which is as accurate and twice as fast.

    A window that gets stuck is heard again in the whole context, and in halves if it is long.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        vocabulary, output = model.vocabulary, model.decoder.output
        self._output = model.compute.linear(output)
        self._penalties = torch.zeros(len(output), device=model.compute.device)
        self._penalties[vocabulary.containing(_NOT_SPEECH)] = -math.inf
        self._penalties[vocabulary.end + 1 :] = -math.inf

    def __call__(self, windows: list[Wave], language: str | None) -> list[str]:
        vocabulary = self._model.vocabulary
        token = None if language is None else vocabulary.language(language)
        drafts = self._drafts(windows, token, self._context)
        again = {at: _halves(windows[at]) for at, draft in enumerate(drafts) if draft.is_stuck}
        whole = self._model.shape.max_source_positions
        parts = [part for halves in again.values() for part in halves]
        redone = iter(self._drafts(parts, token, lambda wave: whole))
        kept = [
            [next(redone) for _ in again[at]] if at in again else [draft]
            for at, draft in enumerate(drafts)
        ]
        return [" ".join(map(self._text, some)) for some in kept]

    def _text(self, draft: Draft) -> str:
        text = "" if draft.is_invented else self._model.vocabulary.text(draft.tokens)
        return _VERSE_NUMBER.sub("", text)

    def _context(self, wave: Wave) -> int:
        is_short = len(wave) / SAMPLE_RATE + _SILENCE_SECONDS <= _SHORT_CONTEXT_SECONDS
        whole = self._model.shape.max_source_positions
        return self._model.context(_SHORT_CONTEXT_SECONDS) if is_short else whole

    def _drafts(
        self, waves: list[Wave], language: int | None, context: Callable[[Wave], int]
    ) -> list[Draft]:
        return self._model.compute.run(
            lambda batch, rows: self._write(batch, rows, language, context(batch[0])),
            waves,
            context,
            _BATCH_SECONDS * POSITIONS_PER_SECOND,
        )

    def _write(
        self, waves: list[Wave], rows: int, language: int | None, positions: int
    ) -> list[Draft]:
        model, vocabulary = self._model, self._model.vocabulary
        steps = _Steps(model, model.hear(waves, rows, positions))
        opening = self._output(steps([[vocabulary.start]] * rows)).float()
        known = list(vocabulary.languages.values())
        spoken = [language or known[best] for best in opening[:, known].argmax(1).tolist()]
        prompts = [vocabulary.prompt(one) for one in spoken]
        room = model.shape.max_target_positions - len(prompts[0])
        no_speech = opening.softmax(1)[: len(waves), vocabulary.no_speech].tolist()
        drafts = [
            Draft(min(room, math.ceil(MAX_TOKENS_PER_SECOND * (1 + len(wave) / SAMPLE_RATE))), none)
            for wave, none in zip(waves, no_speech, strict=True)
        ]
        active, states = drafts, steps([prompt[1:] for prompt in prompts])
        while True:
            chances, tokens = self._logits(states).log_softmax(1).max(1)
            # Rows past the drafts only fill the batch.
            for draft, token, chance in zip(
                active, tokens.tolist(), chances.tolist(), strict=False
            ):
                if draft.is_done:
                    continue
                if token == vocabulary.end:
                    draft.end(chance)
                else:
                    draft.add(token, chance)
            going = [row for row, draft in enumerate(active) if not draft.is_done]
            if not going:
                return drafts
            if model.compute.is_exact and len(going) < len(active):
                active, tokens = [active[row] for row in going], tokens[going]
                steps.keep(going)
            states = steps(tokens[:, None])

    def _logits(self, states: Tensor) -> Tensor:
        """The leading tokens are weighed again in fp32, as rounding would decide close calls."""
        logits = self._output(states) + self._penalties
        leaders = logits.topk(_LEADERS).indices
        exact = (self._model.decoder.output[leaders].float() * states[:, None]).sum(2)
        return logits.scatter_(1, leaders, exact)


def _halves(wave: Wave) -> list[Wave]:
    if len(wave) < _SHORTEST_TO_HALVE_SECONDS * SAMPLE_RATE:
        return [wave]
    cut = quietest(wave, len(wave) // 3, 2 * len(wave) // 3)
    return [wave[:cut], wave[cut:]]


class _Steps:
    """Feeds the decoder a few tokens at a time, keeping the keys and values of those before."""

    def __init__(self, model: Model, memory: Memory) -> None:
        self._model = model
        self._memory = memory
        for index, layer in enumerate(memory):
            memory[index] = layer.contiguous()  # each step reads it all, one head at a time
        _, rows, heads, _, width = memory[0].shape
        longest = model.shape.max_target_positions
        self._past = [layer.new_empty(2, rows, heads, longest, width) for layer in memory]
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
        for layers in self._memory, self._past:
            for index, layer in enumerate(layers):
                layers[index] = layer[:, rows]  # one at a time, so as not to hold both copies
