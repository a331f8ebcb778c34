"""Checksum lists, as md5sum, sha256sum, BSD's tools and PowerShell write them."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tahqiq.errors import BadInputError
from tahqiq.items import Reason, Rejection
from tahqiq.parallel import map_threads
from tahqiq.sources.folders import is_checksum_list, read_text, some_of
from tahqiq.stage import Note
from tahqiq.store import Entry, Store, is_url, join, name_of, parent_of

MAX_LIST_BYTES = 256 << 20
MAX_LIST_LINE = 8192
_REQUESTS_AT_ONCE = 16

_DIGEST = r"(?P<digest>[0-9a-f]{64}|[0-9a-f]{32})"
_LINE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"\\?{_DIGEST}(\s+\*?(?P<name>.+))?",  # GNU, or a digest alone
        rf"(md5|sha2?-?256) ?\((?P<name>.+)\) ?= ?{_DIGEST}",  # BSD and OpenSSL
        rf'"?(md5|sha256)[",;\s]+{_DIGEST}[",;\s]+(?P<name>[^"]+)"?',  # PowerShell
    )
]


@dataclass(frozen=True, slots=True)
class Checksum:
    digest: str
    """In lower-case hexadecimal."""
    listed_in: str

    @property
    def algorithm(self) -> Literal["md5", "sha256"]:
        return "md5" if len(self.digest) == 32 else "sha256"


@dataclass(frozen=True)
class Checksums:
    """What some lists say."""

    by_location: Mapping[str, Sequence[Checksum]]
    """It also holds the files that are listed and absent."""
    faults: Sequence[str] = ()
    """A sentence for each list that could not be read, in whole or in part."""

    def needs_md5(self, location: str) -> bool:
        return any(listed.algorithm == "md5" for listed in self.by_location.get(location, ()))

    def mismatch(self, location: str, sha256: str, md5: str | None = None) -> Rejection | None:
        """Why the file is not the listed one. `md5` is required where `needs_md5` says so."""
        for listed in self.by_location.get(location, ()):
            found = md5 if listed.algorithm == "md5" else sha256
            if found != listed.digest:
                return Rejection(
                    Reason.CHECKSUM,
                    f"Its {listed.algorithm.upper()} is {found}, but {name_of(listed.listed_in)} "
                    f"says {listed.digest}. Download it again, or correct the list.",
                )
        return None

    def notes(self, locations: Sequence[str]) -> list[Note]:
        """Says which of these files no list vouches for, and which lists are faulty."""
        notes = [Note("Faulty checksum list", fault, is_warning=True) for fault in self.faults]
        unlisted = [name_of(location) for location in locations if location not in self.by_location]
        if unlisted:
            notes.append(
                Note(
                    "Unverified",
                    f"{len(unlisted)} of {len(locations)} files are unverified, as no checksum "
                    f"list names them: {some_of(unlisted)}. Their SHA-256 is recorded, so that "
                    "a later change shows.",
                )
            )
        return notes


def read_lists(store: Store, files: Sequence[Entry]) -> Checksums:
    """Reads the lists among `files`. The other files show which location a listed name means."""
    lists = [entry for entry in files if is_checksum_list(entry.name)]
    places = _Places(store, files)
    by_location: dict[str, list[Checksum]] = {}
    faults = []

    def read(entry: Entry) -> _Parsed:
        try:
            return _parse(entry.path, read_text(store, entry, MAX_LIST_BYTES))
        except BadInputError as error:
            return _Parsed([], str(error))

    is_remote = any(is_url(entry.path) for entry in lists)
    results = map_threads(read, lists, _REQUESTS_AT_ONCE) if is_remote else map(read, lists)
    for entry, parsed in zip(lists, results, strict=True):
        names = [line.name for line in parsed.lines]
        for line, location in zip(parsed.lines, places.locate(entry.path, names), strict=True):
            by_location.setdefault(location, []).append(Checksum(line.digest, entry.path))
        if parsed.fault:
            faults.append(parsed.fault)
    return Checksums(by_location, faults)


@dataclass(frozen=True, slots=True)
class _Line:
    digest: str
    name: str
    """`.` for a digest that stands alone."""


@dataclass(frozen=True, slots=True)
class _Parsed:
    lines: list[_Line]
    fault: str | None = None


def _parse(location: str, text: str) -> _Parsed:
    lines, unread = [], []
    for number, raw in enumerate(text.splitlines(), 1):
        if line := _parse_line(raw.strip()):
            lines.append(line)
        elif re.search("[0-9a-fA-F]{16}", raw) and not raw.lstrip().startswith(("#", ";")):
            unread.append(str(number))  # Titles and comments are harmless; a lost digest is not.
    if not lines:
        return _Parsed([], f"{location} holds no MD5 or SHA-256 checksum. Download it again.")
    if unread:
        return _Parsed(lines, f"{location}, line {some_of(unread)}: expected `DIGEST  NAME`.")
    return _Parsed(lines)


def _parse_line(text: str) -> _Line | None:
    if len(text) <= MAX_LIST_LINE:
        for form in _LINE_FORMS:
            if match := form.fullmatch(text):
                name = (match["name"] or "").replace("\\", "/")
                return _Line(match["digest"].lower(), posixpath.normpath(f"./{name}"))
    return None


class _Places:
    """Finds what a listed name means, though the list was made elsewhere or on Windows."""

    def __init__(self, store: Store, files: Sequence[Entry]) -> None:
        self._store = store
        self._known = {entry.path for entry in files}
        self._in_any_case = {entry.path.casefold(): entry.path for entry in files}

    def locate(self, list_location: str, names: Sequence[str]) -> Iterator[str]:
        subject = list_location.rpartition(".")[0]
        if len(names) == 1 and subject in self._known:  # NAME.sha256, whatever its line calls NAME
            yield subject
            return
        folder = parent_of(list_location)
        meant = self._folders(folder, {posixpath.dirname(name) for name in names})
        for name in names:
            written, base = posixpath.split(name)
            location = join(meant[written], base)
            if location not in self._known:
                location = self._in_any_case.get(location.casefold(), location)
            yield location

    def _folders(self, folder: str, written: set[str]) -> dict[str, str]:
        """A list that was made from further up starts its names with the way to its own folder."""
        common = posixpath.commonpath(written) if written else ""
        is_renamed = bool(common) and not self._is_inside(folder, common)
        meant = {}
        for path in written:
            _, own, below = f"/{path}/".rpartition(f"/{name_of(folder)}/")
            if own and not self._is_inside(folder, path):
                meant[path] = join(folder, below)
            else:
                meant[path] = join(folder, path[len(common) + 1 :] if is_renamed else path)
        return meant

    def _is_inside(self, folder: str, path: str) -> bool:
        if path.split("/")[0] == "..":
            return False
        try:
            listing = self._store.list(join(folder, path))
        except (OSError, ValueError):  # a name that no folder here could have
            return False
        return bool(listing.files or listing.folders)
