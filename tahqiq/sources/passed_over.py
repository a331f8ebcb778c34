"""Accounts for the audio that lies in a source and that no partition reads."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from typing import NamedTuple

from tahqiq.core.names import comma_separated, counted, natural_order, printable
from tahqiq.core.results import Note
from tahqiq.sources.folders import Folders, is_hidden
from tahqiq.store import Entry, join, name_of, parent_of, relative_to


class Cause(NamedTuple):
    """Says why files are passed over, and how to have them read."""

    text: str
    """It follows words such as "3 audio files"."""
    advice: str = ""
    is_warning: bool = False


class Group(NamedTuple):
    folder: str
    cause: Cause


_HIDDEN = Cause("in hidden folders")


def unread_audio(folders: Folders, top: str, read: Set[str]) -> Iterator[Entry]:
    for folder in folders.walk(top, with_hidden=True):
        yield from (entry for entry in folders.audio(folder) if printable(entry.path) not in read)


def passed_over(
    top: str, unread: Iterable[Entry], group_of: Callable[[Entry], Group]
) -> list[Note]:
    """Makes a note for each cause, which names its folders under `top` and counts their files."""
    counts: defaultdict[Cause, Counter[str]] = defaultdict(Counter)
    for entry in unread:
        folder, cause = _hidden_group(top, entry) or group_of(entry)
        counts[cause][name_of(top) if folder == top else relative_to(folder, top)] += 1
    notes = []
    for cause, by_folder in counts.items():
        named = [f"{name} ({by_folder[name]:,})" for name in sorted(by_folder, key=natural_order)]
        files = counted(by_folder.total(), "audio file")
        text = f"{files} {cause.text}: {comma_separated(named)}. {cause.advice}"
        notes.append(Note("Passed over", text.strip(), cause.is_warning))
    return notes


def _hidden_group(top: str, entry: Entry) -> Group | None:
    names = relative_to(f"{parent_of(entry.path)}/", top).split("/")
    depth = next((depth for depth, name in enumerate(names, 1) if is_hidden(name)), 0)
    return Group(join(top, *names[:depth]), _HIDDEN) if depth else None
