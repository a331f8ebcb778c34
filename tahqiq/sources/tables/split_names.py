"""Reads the names that corpora give to their splits."""

import re
from functools import lru_cache

from tahqiq.core.items import Split

# `eval` is test, as it is for Hugging Face's `datasets`.
_WORDS = {
    Split.TRAIN: ("train", "training"),
    Split.TEST: ("test", "testing", "eval", "evaluation", "holdout", "heldout"),
    Split.VALID: ("valid", "validation", "val", "dev", "devel", "development"),
}
ANY_SPLIT = "|".join(word for words in _WORDS.values() for word in words)
"""This regular expression matches the name of any split."""


@lru_cache(1024)
def split_named(name: str) -> Split | None:
    """Reads a value or a path, such as `Validation`, `test-clean` or `data/dev-0.parquet`."""
    words = set(re.split("[^a-z]", name.lower()))
    return next((split for split, own in _WORDS.items() if words.intersection(own)), None)
