"""Reads the names that corpora give to their splits."""

import re
from functools import lru_cache

from tahqiq.core.items import Split

# `eval` is test, as it is for Hugging Face's `datasets`.
SPLIT_WORDS = {
    Split.TRAIN: ("train", "training"),
    Split.TEST: ("test", "testing", "eval", "evaluation", "holdout", "heldout"),
    Split.VALID: ("valid", "validation", "val", "dev", "devel", "development"),
}


@lru_cache(1024)
def split_named(name: str) -> Split | None:
    """Reads a value or a path, such as `Validation`, `test-clean` or `data/dev-0.parquet`."""
    words = set(re.split("[^a-z]", name.lower()))
    return next((split for split, own in SPLIT_WORDS.items() if words.intersection(own)), None)
