"""Reads the names that corpora give to their splits."""

import re
from functools import lru_cache

from tahqiq.core.items import Split
from tahqiq.core.names import stem_of
from tahqiq.sources.folders import Folders
from tahqiq.store import name_of, parent_of

# The most guarded come first. `eval` is test, as it is for Hugging Face's `datasets`.
_WORDS = {
    Split.TEST: "test|testing|eval|evaluation|h[oe]ld[ _-]?out",
    Split.VALID: "valid|validation|val|dev|devel|development",
    Split.TRAIN: "train|training",
}
_ENDING = "(?:[ _-]?(?:set|data|split))?"
ANY_SPLIT = f"(?:{'|'.join(_WORDS.values())}){_ENDING}"
"""This regular expression matches the name of any split."""

_GROUPS = "|".join(f"(?P<{split}>{words})" for split, words in _WORDS.items())
_SPLIT = re.compile(f"(?<![a-z])(?:{_GROUPS}){_ENDING}(?![a-z])", re.IGNORECASE)


@lru_cache(1024)
def split_named(path: str) -> Split | None:
    """Reads a value or a path, such as `Validation`, `test-clean` or `data/dev-0.parquet`.

    A last name such as `train.csv` decides. Otherwise the most guarded split on the way does.
    """
    names = path.rstrip("/").split("/")
    named = {match.lastgroup for match in map(_SPLIT.search, names) if match}
    return split_called(stem_of(names[-1])) or next((s for s in _WORDS if s in named), None)


def split_called(name: str) -> Split | None:
    """Reads a name that says nothing but its split."""
    match = _SPLIT.fullmatch(name)
    return Split(match.lastgroup) if match and match.lastgroup else None


def lies_beside_train(folders: Folders, folder: str) -> bool:
    """Tells a corpus's `test/` from a folder that is merely called so."""
    beside = map(name_of, folders.list(parent_of(folder)).folders)
    return Split.TRAIN in map(split_called, beside)
