"""Holds what every layout looks at, and reads the lines that several of them share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tahqiq.sources.folders import Folders
from tahqiq.store import Entry, Store
from tahqiq.store.reading import lines_of

COMMAND = "is a command, and Tahqiq never runs one. Save its output as a file, and name that file"
"""It ends a sentence about a recording that is given as a command line."""
ONE_CHANNEL = "it is one channel of several, which would be mixed. Give each channel its own file"


@dataclass(frozen=True)
class Corpus:
    store: Store
    folders: Folders
    root: str
    files: Sequence[Entry]
    """These lie in the root, or as far below it as labels are looked for."""


def keyed_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Yields the number, the first word and the rest of each line that is not blank."""
    for number, line in enumerate(lines_of(text), 1):
        if words := line.split(maxsplit=1):
            yield number, words[0], words[1].strip() if len(words) > 1 else ""
