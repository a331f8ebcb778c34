"""Turns what a CTC model hears in letters or subwords into frames of single letters.

A word can be divided into subwords in many ways, and only the model's tokenizer knows its own. So
the text is never tokenized: each token that is heard is spelt out in the frames around it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tahqiq.core.names import letters_of
from tahqiq.listen.frames import BLANK, Floats, Tokens
from tahqiq.quran.phonemes import PHONEMES, phonemes_of
from tahqiq.quran.spelling import unmarked
from tahqiq.quran.text import Word

_SPECIAL = re.compile(r"<.+>")
_FOLDS = str.maketrans("ةى", "هي")
_STEP = 2
"""Letters lie at least so many frames apart, which leaves a blank between two alike."""


class Subwords:
    """Takes a model's tokens by their ids. One with no letter, such as a vowel sign, is a blank."""

    def __init__(self, tokens: Sequence[str]) -> None:
        spelt = ["" if _SPECIAL.fullmatch(token) else _letters(token) for token in tokens]
        self._characters = {c for token in tokens if not _SPECIAL.fullmatch(token) for c in token}
        self._columns = {letter: at for at, letter in enumerate(sorted({*"".join(spelt)}), 1)}
        self._lengths = np.array([len(letters) for letters in spelt])
        self._owners = np.full((max(self._lengths.max(), 1), len(tokens)), BLANK)
        """It gives for each place in a token, and each token, the column of that letter."""
        for token, letters in enumerate(spelt):
            self._owners[: len(letters), token] = [self._columns[letter] for letter in letters]

    def spell(self, word: Word) -> Tokens:
        """Writes the word as the model does, which its characters show."""
        characters = self._characters
        if characters.issuperset(PHONEMES) and "أ" not in characters:
            text = phonemes_of(word)
        elif "ل" in characters and ("ٱ" in characters or "ة" not in characters):
            text = word.diacritized  # Only the print has the first, and its 29 letters lack both.
        else:
            text = word.spoken
        return tuple(self._columns[each] for each in _letters(text) if each in self._columns)

    def spelt_out(self, heard: Floats, frames: int) -> Floats:
        """Turns probabilities of [steps, tokens] into those of [frames, letters], blank first."""
        best = heard.argmax(1)
        is_token, steps = self._lengths[best] > 0, np.arange(frames) * len(heard) // frames
        chances = self._letter_chances(heard, 0)[steps]
        chances[is_token[steps]] = np.eye(1, chances.shape[1], BLANK)
        edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1))
        rows: list[Floats] = []
        wanted: list[int] = []
        for first, stop in pairwise(edges):
            peak = first + heard[first:stop, best[first]].argmax()
            length = self._lengths[best[first]]
            rows += [self._letter_chances(heard[peak, None], at)[0] for at in range(length)]
            start = -(-first * frames // len(heard)) - _STEP * (length - 1) // 2
            wanted += range(start, start + _STEP * length, _STEP)
        if rows:
            # Letters that would meet push the later ones on, or at the end the earlier ones back.
            spread = _STEP * np.arange(len(rows))
            slack = np.maximum.accumulate(np.array(wanted) - spread).clip(min=0)
            chances[(spread + slack.clip(max=frames - 1 - spread[-1])).clip(min=0)] = rows
        return chances

    def _letter_chances(self, heard: Floats, place: int) -> Floats:
        """Adds up the tokens by their letter at that place. A shorter one counts as the blank."""
        owners = np.eye(1 + len(self._columns), dtype=np.float32)[self._owners[place]]
        chances: Floats = heard @ owners
        return chances


def _letters(text: str) -> str:
    return letters_of(unmarked(text)).translate(_FOLDS)
