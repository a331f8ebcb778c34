"""Finds the reciters in a tree of folders, and why any other audio there belongs to none.

A recording belongs to the nearest folder above it that is not named for a part of the Quran. That
folder is a reciter's, and its path is the reciter's name, unless there is cause to pass it over.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tahqiq.config.name_pattern import name_pattern
from tahqiq.core.clips import Riwaya
from tahqiq.core.items import Split
from tahqiq.core.names import is_video, printable
from tahqiq.quran.riwaya_names import riwaya_called
from tahqiq.sources.folders import Folders
from tahqiq.sources.passed_over import Cause, Group
from tahqiq.sources.recitations.file_names import (
    Numbers,
    are_everyayah_names,
    holds_its_surah,
    is_division,
    is_title,
    numbers_in,
    part_named,
    says_more,
    surah_in,
)
from tahqiq.sources.tables.indexes import holds_labels, is_index
from tahqiq.sources.tables.split_names import lies_beside_train, split_called
from tahqiq.store import Entry, Store, join, name_of, parent_of, relative_to

_SUPERSEDED = re.compile(
    r"(old|mistakes?|zips?|backups?)([ _-]?(files|[0-9]+))?|lost\+found", re.IGNORECASE
)
# These could name a corpus too, so they count only inside a reciter's folder.
_OTHER_TAKES = re.compile(
    r"(replaced|not[ _-]?clear|merged|new|originals?|glitches|page[ _-]?mp3s|fixed|corrected"
    r"|duplicates|unused|trash|te?mp)([ _-]?(files|[0-9]+))?",
    re.IGNORECASE,
)
_TAKE_IT = "To take such a folder as a reciter, name it in the source's `riwaya`."
_COPIES = Cause("that may be superseded or copied")
_NESTED = Cause("in folders inside a reciter's", _TAKE_IT, is_warning=True)
_UNNAMED = Cause("in deep folders, with no surah in the name", _TAKE_IT, is_warning=True)
_LABELLED = Cause("with a table of labels", "Add each folder as a source.", is_warning=True)
_UNMATCHED = Cause("that the source's `pattern` does not match", is_warning=True)


@dataclass
class Reciter:
    home: str
    """This is its folder. Under a pattern, no such folder need exist."""
    folders: set[str] = field(default_factory=set)
    """These hold its recordings, or cannot be listed."""
    recordings: dict[str, Entry] = field(default_factory=dict)
    """Holds them by their names under `home`."""


class Layout:
    def __init__(
        self,
        store: Store,
        folders: Folders,
        root: str,
        pattern: str | None = None,
        wanted: Collection[str] = (),
    ) -> None:
        """Takes the folders whose names are `wanted`, even where it would pass them over."""
        self._store, self._folders, self.root = store, folders, root
        self._pattern = name_pattern(pattern) if pattern else None
        self._wanted = wanted
        self._parts: dict[str, set[str]] = {}
        self._is_named: dict[str, bool] = {}
        self._labelled: dict[str, bool] = {}

    @cached_property
    def reciters(self) -> dict[str, Reciter]:
        taken = (each for home, each in self._candidates.items() if home not in self._set_aside)
        return {self._name_of(reciter.home): reciter for reciter in taken}

    def numbers_of(self, reciter: Reciter, location: str) -> Numbers:
        if not self._pattern:
            return numbers_in(relative_to(location, reciter.home))
        match = self._pattern.search(relative_to(location, self.root))
        given = match.groupdict() if match else {}
        return Numbers(*(int(given[key]) if key in given else None for key in Numbers._fields))

    def group_of(self, entry: Entry) -> Group | None:
        """Says why a recording is no reciter's, if it is not."""
        if place := self._place(entry):
            return self._set_aside.get(place[0])
        return Group(parent_of(entry.path), _UNMATCHED)

    def split_of(self, reciter: Reciter) -> Split | None:
        """Returns the split that a folder such as `test/` holds the reciter out in.

        The root and the reciter's own folder may just be called so, unless a `train` lies beside.
        """
        for folder in (self.root, *self.way_to(reciter.home)):
            if (split := split_called(name_of(folder))) in (Split.TEST, Split.VALID):
                is_between = folder not in (self.root, reciter.home)
                if is_between or lies_beside_train(self._folders, folder):
                    return split
        return None

    def is_named(self, reciter: Reciter) -> bool:
        """Says whether the names of its files show that they are recitation."""
        if reciter.home not in self._is_named:
            files = reciter.recordings.values()
            sounds = (entry for entry in files if not is_video(entry.name))
            self._is_named[reciter.home] = are_everyayah_names(e.name for e in files) or (
                2 * sum(bool(self.numbers_of(reciter, e.path).sura) for e in sounds) > len(files)
            )
        return self._is_named[reciter.home]

    def _is_deep(self, folder: str) -> bool:
        """Says whether it lies below `FOLDER` or `warsh/FOLDER`, the places of everyayah."""
        return folder != self.root and not self._is_top(parent_of(folder))

    def shallow_folders(self) -> Iterator[str]:
        """Yields the places of everyayah, and lists no deeper."""
        tops = [self.root, *filter(self._is_top, self._folders.subfolders(self.root))]
        below = (child for top in tops for child in self._folders.subfolders(top))
        return (f for f in (self.root, *below) if f == self.root or not _is_superseded(f))

    def way_to(self, folder: str) -> list[str]:
        """Returns the folders below the root that lead to this one, which comes last."""
        return [] if folder == self.root else [*self.way_to(parent_of(folder)), folder]

    @cached_property
    def _candidates(self) -> dict[str, Reciter]:
        """Groups the recordings by the folders that they belong to."""
        found: dict[str, Reciter] = {}
        for folder in self._folders.walk(self.root):
            if self._folders.fault(folder):  # Its partition must fail, and say why.
                home = self._home_of(folder)
                found.setdefault(home, Reciter(home)).folders.add(folder)
            for entry in self._folders.audio(folder):
                if place := self._place(entry):
                    home, name = place
                    reciter = found.get(home) or found.setdefault(home, Reciter(home))
                    reciter.folders.add(folder)
                    reciter.recordings[name] = entry
        return found

    def _place(self, entry: Entry) -> tuple[str, str] | None:
        """Returns the folder that a recording belongs to, and its name there."""
        if not self._pattern:
            home = self._home_of(parent_of(entry.path))
            return home, relative_to(entry.path, home)
        if not (match := self._pattern.search(relative_to(entry.path, self.root))):
            return None
        above = join(self.root, match.string[: match.start()])
        who = match.groupdict().get("reciter")
        home = f"{above.rstrip('/')}/{who}" if who else self._home_of(above)
        return home, relative_to(entry.path, home if entry.path.startswith(f"{home}/") else above)

    def _home_of(self, folder: str) -> str:
        while folder != self.root and folder in self._parts_of(parent := parent_of(folder)):
            folder = parent
        return folder

    def _parts_of(self, parent: str) -> set[str]:
        """Returns the subfolders that are named for a surah, a juz or the like.

        Reciters may be numbered too, so the numbered folders are judged together, by their files.
        """
        if parent not in self._parts:
            children = list(self._folders.subfolders(parent))
            parts = {child for child in children if is_division(name_of(child))}
            numbered = {c: self._holds_its_surah(c) for c in children if surah_in(name_of(c))}
            agree, differ = (list(numbered.values()).count(vote) for vote in (True, False))
            unnumbered = [child for child in children if child not in numbered]
            if self._is_top(parent):
                parts = {child for child in parts if not says_more(name_of(child))}
                parts.update(numbered if agree and not differ else ())
                # Yusuf and Maryam are reciters here, unless they stand beside an Al-Ikhlas.
                titles = (child for child in unnumbered if is_title(name_of(child)))
                unnumbered = unnumbered if any(map(self._holds_its_surah, titles)) else []
            else:
                parts.update(numbered if agree > differ or not differ else ())
            parts.update(filter(self._holds_its_surah, unnumbered))
            self._parts[parent] = _without_rivals(parts)
        return self._parts[parent]

    def _holds_its_surah(self, folder: str) -> bool | None:
        return holds_its_surah(name_of(folder), [e.name for e in self._folders.audio(folder)])

    @cached_property
    def _set_aside(self) -> dict[str, Group]:
        """Gives the group of each folder that is passed over."""
        free = [c for c in self._candidates.values() if self._name_of(c.home) not in self._wanted]
        groups = {each.home: group for each in free if (group := self._cause_for(each))}
        # Beside named recitation, such files are more likely those of another kind of source.
        unnamed = [c.home for c in free if self._is_deep(c.home) and not self.is_named(c)]
        others = (each for home, each in self._candidates.items() if home not in groups)
        if unnamed and any(map(self.is_named, others)):
            groups = {home: Group(home, _UNNAMED) for home in unnamed} | groups
        return groups

    def _cause_for(self, candidate: Reciter) -> Group | None:
        for folder in self.way_to(candidate.home):
            above = self._candidates.get(self._home_of(parent_of(folder)))
            is_inside = above is not None and self.is_named(above)
            if _is_superseded(folder) or (is_inside and _OTHER_TAKES.fullmatch(name_of(folder))):
                return Group(folder, _COPIES)
            if above and is_inside and not self._may_hold_reciters(above.home):
                return Group(folder, _NESTED)
            if self._has_labels(folder) and not are_everyayah_names(candidate.recordings):
                return Group(folder, _LABELLED)
        return None

    def _has_labels(self, folder: str) -> bool:
        if folder not in self._labelled:
            tables = (entry for entry in self._folders.list(folder).files if is_index(entry.name))
            self._labelled[folder] = any(holds_labels(self._store, entry) for entry in tables)
        return self._labelled[folder]

    def _may_hold_reciters(self, folder: str) -> bool:
        """Says whether its own recordings may be strays, as in the corpus's folder."""
        return self._is_top(folder) and not (folder == self.root and _is_riwaya(parent_of(folder)))

    def _is_top(self, folder: str) -> bool:
        is_under_root = parent_of(folder) == self.root and not _is_riwaya(self.root)
        return folder == self.root or (is_under_root and _is_riwaya(folder))

    def _name_of(self, home: str) -> str:
        """Names a reciter the same, whether the root is the corpus, `warsh/` or its own folder."""
        prefix = f"{name_of(self.root)}/" if _is_riwaya(self.root) else ""
        if home != self.root:
            return printable(prefix + relative_to(home, self.root))
        name, above = name_of(home), parent_of(home)
        if _is_riwaya(above):
            return printable(f"{name_of(above)}/{name}")
        is_taken = not prefix and name in map(name_of, self._folders.subfolders(home))
        return "." if is_taken or not name else printable(name)


def _without_rivals(parts: set[str]) -> set[str]:
    """Leaves out folders that name the same juz or surah: each is of another reciter."""
    named = {folder: (is_division(name := name_of(folder)), part_named(name)) for folder in parts}
    counts = Counter(named.values())
    return {folder for folder in parts if counts[named[folder]] == 1}


def _is_superseded(folder: str) -> bool:
    return bool(_SUPERSEDED.fullmatch(name_of(folder)))


def _is_riwaya(folder: str) -> bool:
    """Leaves out the other spellings of Hafs, whose folders are no part of a reciter's id."""
    name = name_of(folder)
    return name.lower() == Riwaya.HAFS or riwaya_called(name) not in (None, Riwaya.HAFS)
