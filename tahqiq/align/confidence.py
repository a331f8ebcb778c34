"""Gives each word the chance that its sound is just that word.

Each of a few logistic regressions looks for one kind of fault, and a word must pass them all.
`recipes.confidence` fits them, such that the product over a row's words is the chance that the row
is exact. A new acoustic model needs a new fit, and nothing here.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tahqiq.align.features import Features, Values
from tahqiq.core.digests import digest_of

WEIGHTS = Path(__file__).with_name("confidence.json")

Fit = dict[str, list[float]]
"""Gives each feature's weight in each regression."""


def confidences(measured: Features, is_reheard: NDArray[np.bool_]) -> Values:
    """Takes the words' features, and for each word whether it was the large model that heard it."""
    values = np.stack([*measured.values()], 1)
    fast, large = (values @ np.array([fit[name] for name in measured]) for fit in fitted())
    chances: Values = np.exp(-np.logaddexp(0, -np.where(is_reheard[:, None], large, fast)).sum(1))
    return chances


def fitted_digest() -> str:
    return digest_of(fitted())


@cache
def fitted() -> tuple[Fit, Fit]:
    fitted = json.loads(WEIGHTS.read_bytes())
    return fitted["fast"], fitted["large"]
