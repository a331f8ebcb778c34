"""Reads checksum lists of md5sum, sha256sum, BSD's tools, PowerShell, certutil and spreadsheets."""

import csv
import hashlib
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Literal

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason, Rejection
from tahqiq.core.names import caseless, comma_separated, stem_of
from tahqiq.core.parallel import map_threads
from tahqiq.core.results import Note
from tahqiq.sources.folders import Folders, is_checksum_list
from tahqiq.store import Entry, Store, join, name_of, parent_of
from tahqiq.store.backend import requests_at_once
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
_CELL_WITH_A_NAME = re.compile(r".*\.[a-z]\w{1,6}", re.IGNORECASE)
# Windows gives a name and its digest on two lines, and certutil once put spaces between the bytes.
_TWO_LINE_FORMS = [
    re.compile(form, re.IGNORECASE | re.MULTILINE)
    for form in (
        r"^(?:md5|sha256)[ -]hash \w+ (?:file )?(?P<name>.+):[ \t]*\n"
        r"(?P<digest>(?:[0-9a-f]{2} ?){16,32})$",
        rf"^hash +: {_DIGEST}[ \t]*\npath +: (?P<name>.+)$",
    )
]
_OUTDATED = re.compile(r"(?<![a-z])(old|unverified|backup|previous)|\.sum$", re.IGNORECASE)
"""everyayah keeps such lists beside the current one."""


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
            which = f": {comma_separated(unlisted)}" if len(unlisted) < len(locations) else ""
            text = (
                f"{len(unlisted)} of {len(locations)} files are unverified, as no checksum list "
                f"names them{which}. Their SHA-256 is recorded, so that a later change shows."
            )
            notes.append(Note("Unverified", text))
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
        if line := _among_cells(text):
            return line
        for form in _LINE_FORMS:
            if match := form.fullmatch(text.strip(_AROUND_CELLS)):
                return ChecksumLine(match["digest"].lower(), match["name"] or "")
    return None


def _among_cells(text: str) -> ChecksumLine | None:
    """Reads a row of a table that has more columns than a name and a digest, such as a size."""
    for separator in filter(lambda mark: text.count(mark) > 1, "\t;,"):
        cells = [cell.strip(" *") for cell in next(csv.reader([text], delimiter=separator))]
        digests = [cell for cell in cells if re.fullmatch(_DIGEST, cell, re.IGNORECASE)]
        names = list(filter(_CELL_WITH_A_NAME.fullmatch, cells))
        if digests and names:
            return ChecksumLine(max(digests, key=len).lower(), max(names, key=len))
    return None


def _on_one_line(text: str) -> str:
    """Rewrites the entries of two lines as md5sum's, and keeps the lines' numbers."""
    text = "".join(lines_of(text))
    for form in _TWO_LINE_FORMS:
        text = form.sub(
            lambda match: f"{match['digest'].replace(' ', '')}  {match['name']}\n", text
        )
    return text


def holds_checksums(text: str) -> bool:
    return any(parse_line(line) for line in lines_of(text))


@dataclass(frozen=True, slots=True)
class _ParsedList:
    by_folder: dict[str, list[ChecksumLine]] = field(default_factory=dict)
    """The lines' paths are as written, in their plain form."""
    fault: str | None = None


class ChecksumReader:
    """Parses each list once, though one list may cover many partitions."""

    def __init__(self, store: Store, folders: Folders | None = None) -> None:
        self._store, self._folders = store, folders or Folders(store)
        self._parsed: dict[Entry, _ParsedList] = {}
        self._names: dict[str, set[str]] = {}

    def read(self, files: Sequence[Entry]) -> Checksums:
        """Returns what the lists among `files` say of the folders that `files` lie in.

        A list that is named as an old one speaks only of the files that no current one names.
        """
        lists = [entry for entry in files if is_checksum_list(entry.name)]
        new = [entry for entry in lists if entry not in self._parsed]
        threads = requests_at_once(new[0].path) if new else 1
        self._parsed.update(zip(new, map_threads(self._load, new, threads), strict=True))
        known = {entry.path for entry in files}
        in_any_case = {caseless(entry.path): entry.path for entry in files}
        folders = {parent_of(location) for location in known}
        current: dict[str, list[Checksum]] = {}
        outdated: dict[str, list[Checksum]] = {}
        for entry in lists:
            by_folder = self._parsed[entry].by_folder
            by_location = outdated if _OUTDATED.search(entry.name) else current
            for folder in sorted(by_folder.keys() & folders):
                for line in by_folder[folder]:
                    location = f"{folder.rstrip('/')}/{name_of(line.name)}"
                    if location not in known:
                        location = in_any_case.get(caseless(location), location)
                    by_location.setdefault(location, []).append(Checksum(line.digest, entry.path))
        spare = {path: said for path, said in outdated.items() if path in known or not current}
        return Checksums(spare | current, list(filter(None, map(self._fault_of, lists))))

    def _fault_of(self, entry: Entry) -> str | None:
        parsed = self._parsed[entry]
        if parsed.fault or any(starmap(self._holds_any, parsed.by_folder.items())):
            return parsed.fault
        name = next(iter(parsed.by_folder.values()))[0].name
        return (
            f"{entry.path} matches no file here, and so checks nothing. It names {name}. "
            "Put it beside its files, or correct its names."
        )

    def _holds_any(self, folder: str, lines: Sequence[ChecksumLine]) -> bool:
        if folder not in self._names:
            self._names[folder] = {
                caseless(entry.name) for entry in self._folders.list(folder).files
            }
        return any(caseless(name_of(line.name)) in self._names[folder] for line in lines)

    def _load(self, entry: Entry) -> _ParsedList:
        try:
            text = read_text(self._store, entry, MAX_LIST_BYTES, errors="replace")
        except BadInputError as error:
            return _ParsedList(fault=str(error))
        lines, unread = [], []
        for number, raw in enumerate(lines_of(_on_one_line(text)), 1):
            if line := parse_line(raw):
                path = posixpath.normpath("./" + line.name.replace("\\", "/"))
                lines.append(ChecksumLine(line.digest, path))
            elif re.search("[0-9a-fA-F]{16}", raw) and not raw.lstrip().startswith(_COMMENTS):
                unread.append(str(number))  # Titles are harmless; a lost digest is not.
        if not lines:
            return _ParsedList(
                fault=f"{entry.path} holds no MD5 or SHA-256 checksum. Copy it again."
            )
        fault = (
            f"{entry.path}, line {comma_separated(unread)}: expected `DIGEST  NAME`."
            if unread
            else None
        )
        return _ParsedList(self._by_folder(entry, lines), fault)

    def _by_folder(self, entry: Entry, lines: list[ChecksumLine]) -> dict[str, list[ChecksumLine]]:
        home, subject = parent_of(entry.path), stem_of(entry.name)
        # NAME.sha256 speaks of NAME, whatever it calls it.
        if len(lines) == 1 and subject != entry.name and self._store.stat(join(home, subject)):
            return {home: [ChecksumLine(lines[0].digest, subject)]}
        written = [line.name.rpartition("/")[0] for line in lines]
        meant = self._meant_folders(home, set(written))
        by_folder: dict[str, list[ChecksumLine]] = {}
        for folder, line in zip(written, lines, strict=True):
            by_folder.setdefault(meant[folder], []).append(line)
        return by_folder

    def _meant_folders(self, home: str, written: set[str]) -> dict[str, str]:
        """Maps written folders to true ones, since a list may have been made anywhere.

        Of the folders that all its paths start with, it drops as few as leave one that is here.
        """
        common = list(filter(None, posixpath.commonpath(written).split("/")))
        tails = ("/".join(common[at:]) for at in range(len(common)))
        dropped = next((at for at, tail in enumerate(tails) if self._find(home, tail)), len(common))
        meant = {}
        for path in written:
            _, own_name, below = f"/{path}/".rpartition(f"/{name_of(home)}/")
            if not own_name or self._find(home, path):
                below = "/".join(path.split("/")[dropped:])
            meant[path] = self._find(home, below) or join(home, below)
        return meant

    def _find(self, home: str, path: str) -> str | None:
        """Returns the folder at that path below `home`, in the letter case that it has there."""
        for name in filter(None, path.split("/")):
            if not (found := self._folders.as_spelled(f"{home.rstrip('/')}/{name}")):
                return None
            home = found
        return home
