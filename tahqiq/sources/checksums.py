"""Reads checksum lists of md5sum, sha256sum, BSD's tools, PowerShell and spreadsheets."""

import hashlib
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason, Rejection
from tahqiq.core.names import some_of, stem_of
from tahqiq.core.parallel import map_threads
from tahqiq.sources.folders import Folders, is_checksum_list
from tahqiq.stages.stage import Note
from tahqiq.store import Entry, Store, is_url, join, name_of, parent_of
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.reading import lines_of, read_text

MAX_LIST_BYTES = 256 << 20
MAX_LIST_LINE = 8192

_DIGEST = r"(?P<digest>[0-9a-f]{64}|[0-9a-f]{32})"
_COMMENTS = ("#", ";")
_AROUND_CELLS = '",; \t'
_GAP = r'[",;\s]+'
_LINE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"\\?{_DIGEST}({_GAP}\*?(?P<name>.+))?",  # GNU, two cells, or a digest alone
        rf"(md5|sha2?-?256) ?\((?P<name>.+)\) ?= ?{_DIGEST}",  # BSD and OpenSSL
        rf"(md5|sha256){_GAP}{_DIGEST}{_GAP}(?P<name>.+)",  # PowerShell
        rf'(?P<name>.+?)"?[,;\t] ?"?{_DIGEST}',  # two cells, the name first
    )
]


@dataclass(frozen=True, slots=True)
class Checksum:
    digest: str
    """It is in lower-case hexadecimal."""
    listed_in: str

    @property
    def algorithm(self) -> Literal["md5", "sha256"]:
        return "md5" if len(self.digest) == 32 else "sha256"


@dataclass(frozen=True)
class Checksums:
    """Holds what some lists say."""

    by_location: Mapping[str, Sequence[Checksum]]
    """It also holds the files that are listed and absent."""
    faults: Sequence[str] = ()
    """It has a sentence for each list that could not be read, in whole or in part."""

    def needs_md5(self, location: str) -> bool:
        return any(listed.algorithm == "md5" for listed in self.by_location.get(location, ()))

    def mismatch(self, location: str, sha256: str, md5: str | None = None) -> Rejection | None:
        """Says why the file is not the listed one. It needs `md5` where `needs_md5` says so."""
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


def sha256_and_md5(data: bytes) -> tuple[str, str]:
    return hashlib.sha256(data).hexdigest(), hashlib.md5(data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True, slots=True)
class ChecksumLine:
    digest: str
    """It is in lower-case hexadecimal."""
    name: str
    """This is the path as written, or empty for a digest alone."""


def parse_line(raw: str) -> ChecksumLine | None:
    text = raw.strip()
    if len(text) <= MAX_LIST_LINE and "\0" not in text and not text.startswith(_COMMENTS):
        for form in _LINE_FORMS:
            if match := form.fullmatch(text.strip(_AROUND_CELLS)):
                return ChecksumLine(match["digest"].lower(), match["name"] or "")
    return None


def holds_checksums(text: str) -> bool:
    return any(parse_line(line) for line in lines_of(text))


@dataclass(frozen=True, slots=True)
class _Listed:
    digest: str
    folder: str
    """It is as written."""
    name: str


@dataclass(frozen=True, slots=True)
class _ParsedList:
    by_folder: dict[str, list[_Listed]] = field(default_factory=dict)
    fault: str | None = None


class ChecksumReader:
    """Parses each list once, though one list may cover many partitions."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._parsed: dict[Entry, _ParsedList] = {}

    def read(self, files: Sequence[Entry]) -> Checksums:
        """Returns what the lists among `files` say of the folders that `files` lie in."""
        lists = [entry for entry in files if is_checksum_list(entry.name)]
        new = [entry for entry in lists if entry not in self._parsed]
        threads = REQUESTS_AT_ONCE if new and is_url(new[0].path) else 1
        self._parsed.update(zip(new, map_threads(self._load, new, threads), strict=True))
        known = {entry.path for entry in files}
        in_any_case = {entry.path.casefold(): entry.path for entry in files}
        folders = {parent_of(location) for location in known}
        by_location: dict[str, list[Checksum]] = {}
        for entry in lists:
            by_folder = self._parsed[entry].by_folder
            for folder in sorted(by_folder.keys() & folders):
                for line in by_folder[folder]:
                    location = f"{folder.rstrip('/')}/{line.name}"
                    if location not in known:
                        location = in_any_case.get(location.casefold(), location)
                    by_location.setdefault(location, []).append(Checksum(line.digest, entry.path))
        return Checksums(by_location, [f for entry in lists if (f := self._parsed[entry].fault)])

    def _load(self, entry: Entry) -> _ParsedList:
        try:
            text = read_text(self._store, entry, MAX_LIST_BYTES, errors="replace")
        except BadInputError as error:
            return _ParsedList(fault=str(error))
        lines, unread = [], []
        for number, raw in enumerate(lines_of(text), 1):
            if line := parse_line(raw):
                path = posixpath.normpath("./" + line.name.replace("\\", "/"))
                lines.append(_Listed(line.digest, *posixpath.split(path)))
            elif re.search("[0-9a-fA-F]{16}", raw) and not raw.lstrip().startswith(_COMMENTS):
                unread.append(str(number))  # Titles are harmless; a lost digest is not.
        if not lines:
            return _ParsedList(
                fault=f"{entry.path} holds no MD5 or SHA-256 checksum. Copy it again."
            )
        fault = (
            f"{entry.path}, line {some_of(unread)}: expected `DIGEST  NAME`." if unread else None
        )
        return _ParsedList(self._by_folder(entry, lines), fault)

    def _by_folder(self, entry: Entry, lines: Sequence[_Listed]) -> dict[str, list[_Listed]]:
        home, subject = parent_of(entry.path), stem_of(entry.name)
        if len(lines) == 1 and subject != entry.name and self._store.stat(join(home, subject)):
            return {
                home: [_Listed(lines[0].digest, "", subject)]
            }  # whatever NAME.sha256 calls NAME
        meant = self._meant_folders(home, {line.folder for line in lines})
        by_folder: dict[str, list[_Listed]] = {}
        for line in lines:
            by_folder.setdefault(meant[line.folder], []).append(line)
        return by_folder

    def _meant_folders(self, home: str, written: set[str]) -> dict[str, str]:
        """Maps written folders to true ones, since a list may have been made from further up."""
        common = posixpath.commonpath(written)
        is_renamed = bool(common) and not self._has_subfolder(home, common)
        meant = {}
        for path in written:
            _, own_name, below = f"/{path}/".rpartition(f"/{name_of(home)}/")
            if own_name and not self._has_subfolder(home, path):
                meant[path] = join(home, below)
            else:
                meant[path] = join(home, path[len(common) + 1 :] if is_renamed else path)
        return meant

    def _has_subfolder(self, home: str, path: str) -> bool:
        if path.split("/")[0] == "..":
            return False
        listing = Folders(self._store).list(join(home, path))
        return bool(listing.files or listing.folders)
