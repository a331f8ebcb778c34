"""Looks into the folders of a corpus, which hold more than the corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tahqiq.config.load import LAST_RUN_NAME
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.names import caseless, comma_separated, is_audio, is_litter, printable
from tahqiq.core.parallel import map_threads
from tahqiq.core.results import Note
from tahqiq.store import Entry, Listing, Store, is_url, name_of, parent_of
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.reading import is_unreadable, why_unreadable

MAX_FOLDER_DEPTH = 64
EXPORT_RECORD = ".tahqiq-export.json"

_SNIFFED_BYTES = 1 << 14
_LIST_NAME = re.compile(
    r"(.*[ ._-])?((md5|sha-?256)(sums?)?|checksums?|hashes)([ ._-]?old)?(\.(txt|csv|tsv|sums?))?",
    re.IGNORECASE,
)
_OUTPUT_FOLDERS = {
    *("cache", "cspace", "cuts", "dagster", "exports"),
    *("manifests", "receipts", "report", "stages"),
}


class Folders:
    """Lists each folder once, and takes one that cannot be listed as empty until it is needed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listings: dict[str, Listing] = {}
        self._lists: dict[str, Sequence[Entry]] = {}
        self._audio: dict[str, Sequence[Entry]] = {}
        self._faults: dict[str, str] = {}

    def list(self, folder: str) -> Listing:
        if folder not in self._listings:
            try:
                self._listings[folder] = self._store.list(folder)
            except OSError as error:
                if not is_unreadable(error):
                    raise
                self._faults[folder] = printable(why_unreadable(folder, error))
                self._listings[folder] = Listing()
        return self._listings[folder]

    def fault(self, folder: str) -> str | None:
        """Says why the folder cannot be listed."""
        self.list(folder)
        return self._faults.get(folder)

    def audio(self, folder: str) -> Sequence[Entry]:
        if folder not in self._audio:
            self._audio[folder] = [e for e in self.list(folder).files if is_audio(e.name)]
        return self._audio[folder]

    def as_spelled(self, folder: str) -> str | None:
        """Returns the folder with its last name in the letter case that it has, if it is there."""
        there = self.list(parent_of(folder)).folders
        if folder in there:
            return folder
        return next((other for other in there if caseless(other) == caseless(folder)), None)

    def is_text(self, entry: Entry) -> bool:
        """Goes by its first bytes, of which some are zero in any file of sound."""
        with suppress(BadInputError, OSError):
            return b"\0" not in self._store.read(entry.path, size=_SNIFFED_BYTES)
        return False

    def walk(self, top: str, *, with_hidden: bool = False) -> Iterator[str]:
        """Yields the folder and its `subfolders` at any depth, a level at a time."""
        level = [top]
        for _ in range(MAX_FOLDER_DEPTH + 1):
            yield from level
            level = [c for each in level for c in self.subfolders(each, with_hidden=with_hidden)]
        if level:
            raise ConfigError(
                f"{printable(level[0])} is past the limit of {MAX_FOLDER_DEPTH} folders below "
                f"{top}. Move it up, or out of the source."
            )

    def subfolders(self, folder: str, *, with_hidden: bool = False) -> Iterator[str]:
        """Yields those that may hold data: not hidden ones, nor litter, nor what a run wrote."""
        written = _OUTPUT_FOLDERS if self._is_output(folder) else set()
        children = [
            child
            for child in self.list(folder).folders
            if name_of(child) not in written and (with_hidden or not is_hidden(name_of(child)))
        ]
        if is_url(folder) and (unlisted := set(children) - self._listings.keys()):
            tuple(map_threads(self.list, unlisted, REQUESTS_AT_ONCE))  # Their waits then overlap.
        return (child for child in children if not self._is_output(child))

    def checksum_lists(self, folders: Iterable[str], top: str) -> Sequence[Entry]:
        """Returns the checksum lists in these folders, and in those above them as far as `top`."""
        holders = set()
        for folder in folders:
            holders.add(folder)
            while folder.startswith(f"{top}/"):
                holders.add(folder := parent_of(folder))
        for folder in holders - self._lists.keys():
            self._lists[folder] = [e for e in self.list(folder).files if is_checksum_list(e.name)]
        return [entry for folder in sorted(holders) for entry in self._lists[folder]]

    def is_exported(self, folder: str, top: str) -> bool:
        """Says whether it is, or lies in, an export of Tahqiq's that is below `top`."""
        while folder not in (top, parent_of(folder)):
            if any(entry.name == EXPORT_RECORD for entry in self.list(folder).files):
                return True
            folder = parent_of(folder)
        return False

    def _is_output(self, folder: str) -> bool:
        """Tells an output by what it holds, as it may be that of another run or config."""
        listing = self.list(folder)
        written = _OUTPUT_FOLDERS.intersection(map(name_of, listing.folders))
        has_tables = "stages" in written and len(written) > 1
        return has_tables or any(entry.name == LAST_RUN_NAME for entry in listing.files)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or is_litter(name)


def is_checksum_list(name: str) -> bool:
    return bool(_LIST_NAME.fullmatch(name)) and not is_litter(name)


def with_printable_path(entry: Entry) -> Entry:
    return entry if entry.path.isascii() else replace(entry, path=printable(entry.path))


def ignored_notes(names: Sequence[str]) -> Iterator[Note]:
    """Counts the files that are neither items nor lists."""
    litter = [name for name in names if is_litter(name)]
    others = [name for name in names if not is_litter(name)]
    for title, what, own in (
        ("Litter", "left by an operating system", litter),
        ("Other files", "that are not named as audio", others),
    ):
        if own:
            yield Note(title, f"Ignored {len(own)} files {what}: {comma_separated(own)}.")
