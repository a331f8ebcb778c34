"""Gives each word the chance that its sound is just that word.

Each of a few logistic regressions looks for one kind of fault, and a word must pass them all.
`recipes.confidence` fits them, such that the product over a row's words is the chance that the row
is exact. A new acoustic model needs a new fit, and nothing here.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.features import Features, Values
from tahqiq.core.digests import digest_of

WEIGHTS = Path(__file__).with_name("confidence.json")

_MOST = 0.9999
"""No word is certain, though its chance would round to 1."""

Fit = dict[str, list[float]]
"""Gives each feature's weight in each regression."""


class Fits(NamedTuple):
    fast: Fit
    large: Fit
    floors: dict[str, float]
    """A recording that is heard more cleanly than the typical tuning one is taken for that one.
    Else its very cleanness would count against its words, where no fit has ever looked."""


def confidences(measured: Features, is_reheard: NDArray[np.bool_]) -> Values:
    """Takes the words' features, and for each word whether it was the large model that heard it."""
    values = floored(measured)

    def chances(fit: Fit) -> Values:
        logits = values @ np.array([fit[name] for name in measured])
        found: Values = np.exp(-np.logaddexp(0, -logits).sum(1))
        return found.clip(max=_MOST)

    return np.where(is_reheard, chances(fitted().large), chances(fitted().fast))


def floored(measured: Features) -> Values:
    """Gives a row for each word, and a column for each feature."""
    floors = [fitted().floors.get(name, -np.inf) for name in measured]
    return np.stack([*measured.values()], 1).clip(min=floors)


def fitted_digest() -> str:
    return digest_of(fitted())


@cache
def fitted() -> Fits:
    return Fits(**json.loads(WEIGHTS.read_bytes()))
