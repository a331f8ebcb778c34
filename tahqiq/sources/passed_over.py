"""Accounts for the files that no partition reads, and that hold audio or may hold it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from operator import attrgetter
from typing import NamedTuple

from tahqiq.core.names import comma_separated, counted, is_audio, natural_order, printable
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
_SILENT_EXTENSIONS = {
    *("txt", "csv", "tsv", "json", "jsonl", "ndjson", "lab", "srt", "vtt", "textgrid", "parquet"),
    *("pdf", "epub", "doc", "docx", "odt", "xls", "xlsx", "ods", "db", "sqlite", "pyc"),
    *("jpg", "jpeg", "png", "gif", "webp", "bmp", "ico", "ttf", "otf"),
}
_UNKNOWN_ADVICE = (
    "Unpack an archive. Give a recording an extension such as .wav: it is read by its content."
)


def _unread_audio(folders: Folders, top: str, read: Set[str]) -> Iterator[Entry]:
    for folder in folders.walk(top, with_hidden=True):
        yield from (entry for entry in folders.audio(folder) if printable(entry.path) not in read)


def unknown_files(top: str, folders: Folders, within: Iterable[str], read: Set[str]) -> list[Note]:
    """Names the unread files that may hold audio, though their extensions do not say so.

    A corpus may have a `.phn` for each clip, so only the largest file of an extension is opened.
    """
    by_extension: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in (entry for folder in within for entry in folders.list(folder).files):
        stem, _, extension = entry.name.lower().removesuffix(".gz").rpartition(".")
        is_known = is_audio(entry.name) or extension in _SILENT_EXTENSIONS
        if not (is_known or is_hidden(entry.name) or printable(entry.path) in read):
            by_extension[extension if stem else ""].append(entry)
    names = [
        relative_to(entry.path, top)
        for entries in by_extension.values()
        if not folders.is_text(max(entries, key=attrgetter("size")))
        for entry in entries
    ]
    if not names:
        return []
    listed = comma_separated(sorted(names, key=natural_order))
    text = f"{counted(len(names), 'other file')} that may hold audio: {listed}. {_UNKNOWN_ADVICE}"
    return [Note("Passed over", text)]


def unread_notes(
    folders: Folders, top: str, read: Set[str], group_of: Callable[[Entry], Group]
) -> list[Note]:
    """Tells of all that lies unread in a source and holds audio, or may hold it."""
    return [
        *passed_over(top, _unread_audio(folders, top, read), group_of),
        *unknown_files(top, folders, folders.walk(top), read),
    ]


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
