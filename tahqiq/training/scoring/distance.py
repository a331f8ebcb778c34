"""Counts edits against a reference in which each word may be spelled in several ways."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Spellings = Sequence[str]
"""Holds the ways to write one word, the label's own first. One may be two words, with a space."""


class Errors(NamedTuple):
    words: int
    word_errors: int
    letters: int
    """They include the spaces between words."""
    letter_errors: int


def count_errors(reference: Sequence[Spellings], heard: str) -> Errors:
    """Returns the fewest edits over all choices of spelling, and the lengths of the label's own."""
    label = " ".join(spellings[0] for spellings in reference)
    words = len(label.split())
    if heard == label:
        return Errors(words, 0, len(label), 0)
    if not heard:  # A shorter spelling would make silence look less than wholly wrong.
        return Errors(words, words, len(label), len(label))
    if not reference:
        return Errors(0, len(heard.split()), 0, len(heard))
    forms = [*chain(*reference)]
    choices = _edges(map(len, reference))

    numbers: dict[str, int] = {}
    said, written = (
        np.array([numbers.setdefault(word, len(numbers)) for word in text.split()], np.uint32)
        for text in (heard, " ".join(forms))
    )
    word_errors = _distance(written, _edges(len(form.split()) for form in forms), choices, said)

    spaced = [*reference[0], *(f" {form}" for form in forms[len(reference[0]) :])]
    letters = _code_points("".join(spaced))
    letter_errors = _distance(letters, _edges(map(len, spaced)), choices, _code_points(heard))
    return Errors(words, int(word_errors), len(label), int(letter_errors))


def _edges(lengths: Iterable[int]) -> NDArray[np.int64]:
    return np.array([0, *accumulate(lengths)], np.int64)


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32).copy()


@numba.njit(cache=True)
def _distance(
    symbols: NDArray[np.uint32],
    forms: NDArray[np.int64],
    choices: NDArray[np.int64],
    heard: NDArray[np.uint32],
) -> int:
    """Runs Levenshtein's recurrence through each form of a word, and goes on from their minimum."""
    reached = np.arange(len(heard) + 1)
    for word in range(len(choices) - 1):
        best = np.full_like(reached, len(symbols) + len(heard))
        for form in range(choices[word], choices[word + 1]):
            row = reached.copy()
            for symbol in symbols[forms[form] : forms[form + 1]]:
                diagonal = row[0]
                row[0] += 1
                for at in range(len(heard)):
                    cost = min(diagonal + (heard[at] != symbol), row[at] + 1, row[at + 1] + 1)
                    diagonal, row[at + 1] = row[at + 1], cost
            best = np.minimum(best, row)
        reached = best
    return reached[-1]  # type: ignore[no-any-return]
