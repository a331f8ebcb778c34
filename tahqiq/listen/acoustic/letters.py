"""Lets a CTC model of transformers, which hears letters, stand in as the acoustic model."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tahqiq.core.names import letters_of
from tahqiq.listen.acoustic.windows import frames_in_windows, loudness
from tahqiq.listen.ctc import Ctc
from tahqiq.listen.frames import BLANK, Floats, Frames, Tokens
from tahqiq.listen.interface import Wave
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Word

RATE = 50
"""This is the rate of wav2vec 2.0. The frames of other models are repeated or pooled to it."""

_DECIBELS_OF_SPEECH = 25
"""A voice may be this far under the level of its letters."""
_FRAMES_AROUND_A_LETTER = 2


class LetterModel:
    """Tokens that differ only in case or accents count as one.

    Those with no letter count as the blank: the word delimiter, punctuation and Arabic's vowels.
    """

    def __init__(self, ctc: Ctc) -> None:
        self._ctc = ctc
        self.identity = ctc.identity

    def spell(self, word: Word) -> Tokens:
        text = "".join(map(self._known, unicodedata.normalize("NFKC", word.spoken)))
        columns = (self._columns.get(token, BLANK) for token in self._ctc.tokenizer.tokenize(text))
        return tuple(column for column in columns if column != BLANK)

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        numbers = self._ctc.tokenizer.get_vocab()
        owners = {numbers[token]: column for token, column in self._columns.items()}

        def frames_of(wave: Wave, heard: Floats) -> Frames:
            level = loudness(wave, RATE)
            merged = np.full((1 + max(owners.values()), len(heard)), 1e-12, np.float32)
            np.add.at(merged, [owners.get(token, BLANK) for token in range(len(heard.T))], heard.T)
            chances = np.maximum.reduceat(
                merged.T, np.arange(len(level)) * len(heard) // len(level)
            )
            voice = voice_around(chances.argmax(1) != BLANK, level)
            return Frames.of(np.log(np.ascontiguousarray(chances)), voice, level, RATE)

        return frames_in_windows(lambda windows: self._ctc.hear(windows, frames_of), waves, RATE)

    def _known(self, character: str) -> str:
        """Gives the nearest thing to a character that the model writes, or else nothing."""
        plain = letters_of(character)
        forms = character, character.swapcase(), plain, plain.upper(), folded(character)
        return next((form for form in forms if form and self._characters.issuperset(form)), "")

    @cached_property
    def _characters(self) -> frozenset[str]:
        return frozenset(" ".join(self._columns))

    @cached_property
    def _columns(self) -> dict[str, int]:
        tokens = self._ctc.tokenizer.get_vocab().keys() - self._ctc.tokenizer.all_special_tokens
        letters = {each: at for at, each in enumerate(sorted({"", *map(letters_of, tokens)}))}
        return {token: letters[letters_of(token)] for token in tokens}


def voice_around(is_letter: np.ndarray, level: Floats) -> Floats:
    """Takes for a voice what lies around a letter, and each loud stretch that holds one."""
    if not is_letter.any():
        return np.zeros_like(level)
    speech, floor = np.median(level[is_letter]), np.quantile(level, 0.05)
    reach = _FRAMES_AROUND_A_LETTER
    is_near = np.convolve(is_letter, np.ones(2 * reach + 1))[reach:-reach] > 0
    is_loud = is_near | (level > max(speech - _DECIBELS_OF_SPEECH, (speech + floor) / 2))
    stretches = np.cumsum(~is_loud)
    voice: Floats = (is_loud & np.isin(stretches, stretches[is_letter])).astype(np.float32)
    return voice
