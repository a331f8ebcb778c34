"""Reads studio recordings of ayat, surahs or any passage, with a partition for each reciter."""

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from tahqiq.config.recitations import RecitersConfig
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob, Reason, Rejection
from tahqiq.core.names import (
    AUDIO_EXTENSIONS,
    is_audio,
    natural_order,
    printable,
    some_of,
    stem_of,
)
from tahqiq.quran.riwaya_names import riwaya_called, riwaya_of_folder
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.folders import ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import FileDigest, Hasher
from tahqiq.sources.recitations.file_names import ayah_in, is_surah_folder, numbers_in
from tahqiq.sources.recitations.indexes import is_index, kind_of_index
from tahqiq.sources.source import Source
from tahqiq.stages.stage import Note, Result, Work
from tahqiq.store import Entry, Store, name_of, parent_of, relative_to

MAX_FOLDER_DEPTH = 5

_FORMULA_FILES = {"bismillah", "audhubillah"}
_FORMULA = (
    "By its name it holds the basmala or the isti'adha alone, which is no ayah. "
    "Nothing needs doing."
)
_SUPERSEDED = re.compile(r"(old|mistakes?|zips?|backups?)([ _-]?(files|[0-9]+))?", re.IGNORECASE)
_REPACKED = {"merged", "pagemp3s"}


class Reciters(Source[RecitersConfig, Clip]):
    def __init__(self, settings: RecitersConfig, store: Store) -> None:
        super().__init__(settings, store)
        self._recordings: dict[str, dict[str, Entry]] = {}

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        source = cls(RecitersConfig(name="any", path=path), store)
        return any(map(source._holds_ayat, source._unlabelled()))

    @classmethod
    def may_be(cls, store: Store, path: str, *, needs_surahs: bool) -> bool:
        """Says whether to take a folder that no kind recognizes, as it holds recordings.

        Names that tell no surah count only where no table lies, as that may be their labels.
        """
        source = cls(RecitersConfig(name="any", path=path), store)

        def has_table(folder: str) -> bool:
            return any(is_index(entry.name) for entry in source.folders.list(folder).files)

        def is_heard(folder: str) -> bool:  # A robot's cameras are `0.mp4` and `1.mp4`.
            has_sound = any(not name.lower().endswith(".mp4") for name in source._audio(folder))
            is_alone = not (needs_surahs or has_table(path) or has_table(folder))
            return has_sound and (is_alone or source._holds_surahs(folder))

        return any(map(is_heard, source._unlabelled()))

    def is_revised(self, name: str, reasons: Collection[str]) -> bool:
        in_0_1 = Riwaya.WARSH if name.lower().startswith("warsh/") else Riwaya.HAFS
        is_new = self._riwaya_of(name) != (self.settings.riwaya.get(name) or in_0_1)
        return Reason.UNRECOGNIZED in reasons or bool(self._misplaced(name)) or is_new

    def names(self) -> list[str]:
        for key in ("reciters", "riwaya", "numbering"):
            for name in getattr(self.settings, key):
                if name not in self._candidates or not self._is_reciter(name):
                    raise ConfigError(self._no_such_reciter(key, name))
        chosen = set(self.settings.reciters) or filter(self._is_reciter, self._candidates)
        return sorted(chosen, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        folder = self._candidates.get(name)
        if folder is None:
            return []
        files = [e for n, e in self._audio(folder).items() if is_selected(n, self.settings.surahs)]
        holders = [folder, *self._surah_folders(folder)]
        lists = self.folders.checksum_lists(holders, self.settings.path)
        return [with_printable_path(entry) for entry in (*files, *lists)]

    def verify(self, work: Work, files: Sequence[Entry]) -> Result[Clip]:
        name = work.partition.name
        folder = self._candidates.get(name)
        if folder is None:
            raise BadInputError(f"{self.settings.path} has no reciter folder {name!r}.")
        if fault := self.folders.fault(folder):
            raise BadInputError(fault)
        audio = {relative_to(e.path, printable(folder)): e for e in files if is_audio(e.name)}
        listed = self.checksums.read(files)
        if misplaced := self._misplaced(name):
            hashes = {entry.path: FileDigest(None, misplaced) for entry in audio.values()}
            notes = [Note("Outside the layout", misplaced.detail, is_warning=True)]
        else:
            hashes = Hasher(work).hash_files(list(audio.values()), listed)
            notes = [*listed.notes(list(hashes)), *self._folder_notes(folder, listed)]
        riwaya = self._riwaya_of(name)
        id_parts = _id_parts(audio)
        clips = []
        for file_name, entry in audio.items():
            sura, aya = numbers_in(file_name)
            clip = Clip(
                id=f"{self.settings.name}/{name}/{id_parts[file_name]}",
                source=self.settings.name,
                blob=Blob(entry.path, size=entry.size),
                sha256=hashes[entry.path].sha256,
                rejection=hashes[entry.path].rejection,
                speaker=name,
                claim=Claim(riwaya=riwaya, sura=sura, aya=aya),
            )
            is_formula = aya == 0 or stem_of(file_name).lower() in _FORMULA_FILES
            clips.append(clip.rejected(Reason.FORMULA_ONLY, _FORMULA) if is_formula else clip)
        return Result(clips, notes)

    @cached_property
    def _candidates(self) -> dict[str, str]:
        """Maps names to the folders of the layout, and to those with recitation that lie deeper."""
        root, placed = self.settings.path, set(self._in_layout.values())
        deeper = {
            printable(_prefix_of(root) + relative_to(folder, root)): folder
            for folder in self._below(root, MAX_FOLDER_DEPTH)
            if folder not in placed
            and (
                self._holds_ayat(folder)
                # Under a folder of ayat, everyayah keeps the same sound merged into surahs.
                or (self._holds_surahs(folder) and not self._holds_ayat(parent_of(folder)))
            )
        }
        return deeper | self._in_layout

    @cached_property
    def _in_layout(self) -> dict[str, str]:
        """Maps names to the folders that are reciters if they hold audio."""
        root = self.settings.path
        own_name, prefix = name_of(root), _prefix_of(root)
        found = {}
        for folder in self._subfolders(root):
            found[prefix + name_of(folder)] = folder
            if not prefix and riwaya_called(name_of(folder)):
                for inner in self._subfolders(folder):
                    found[f"{name_of(folder)}/{name_of(inner)}"] = inner
        if riwaya_called(above := name_of(parent_of(root))):
            own_name = f"{above}/{own_name}"
        found["." if own_name in found or not own_name else own_name] = root
        return {printable(name): folder for name, folder in found.items()}

    def _subfolders(self, folder: str) -> list[str]:
        """Lists those that may be reciters, or hold some."""
        own = self._surah_folders(folder)
        children = (child for child in self.folders.subfolders(folder) if child not in own)
        return [child for child in children if not _SUPERSEDED.fullmatch(name_of(child))]

    def _surah_folders(self, folder: str) -> list[str]:
        children = self.folders.subfolders(folder)
        return [c for c in children if is_surah_folder(name_of(c), self.folders.list(c).files)]

    def _audio(self, folder: str) -> dict[str, Entry]:
        """Gives a reciter's recordings, by their names under its folder."""
        if folder not in self._recordings:
            listings = map(self.folders.list, (folder, *self._surah_folders(folder)))
            audio = (entry for each in listings for entry in each.files if is_audio(entry.name))
            self._recordings[folder] = {relative_to(entry.path, folder): entry for entry in audio}
        return self._recordings[folder]

    def _unlabelled(self) -> Iterator[str]:
        """Yields the folders of the layout that hold no labels: a crowd's names may be numbers."""

        def is_labelled(folder: str) -> bool:
            files = self.folders.list(folder).files
            return any(is_index(entry.name) and kind_of_index(self.store, entry) for entry in files)

        if not is_labelled(self.settings.path):
            yield from (folder for folder in self._in_layout.values() if not is_labelled(folder))

    def _below(self, folder: str, depth: int) -> Iterator[str]:
        for child in self._subfolders(folder) if depth else ():
            yield child
            yield from self._below(child, depth - 1)

    def _holds_ayat(self, folder: str) -> bool:
        return any(ayah_in(e.name) and is_audio(e.name) for e in self.folders.list(folder).files)

    def _holds_surahs(self, folder: str) -> bool:
        suras = [numbers_in(name)[0] for name in self._audio(folder)]
        return 2 * suras.count(None) < len(suras)

    def _riwaya_of(self, name: str) -> Riwaya:
        above = name_of(parent_of(self._candidates.get(name, name)))
        return self.settings.riwaya.get(name) or riwaya_of_folder(name, above)

    def _misplaced(self, name: str) -> Rejection | None:
        """Rejects a folder that may hold another riwaya or a translation, so it gets no text."""
        if name in self.settings.riwaya:
            return None
        folder = self._candidates.get(name, name)
        if name not in self._in_layout:
            why = f"{name} lies deeper than FOLDER/ or warsh/FOLDER/, so its place tells no "
            why += "riwaya. If it holds recitation, move it up, or set"
        elif name_of(name).lower() in _REPACKED and not self._holds_ayat(folder):
            why = f"{name} seems to hold the ayat of the folder above, joined. As a reciter of "
            why += "its own it could leak that voice. To take it all the same, set"
        else:
            return None
        return Rejection(Reason.UNRECOGNIZED, f"{why} the source's `riwaya` for {name!r}.")

    def _is_reciter(self, name: str) -> bool:
        """Counts a folder that cannot be listed too, so that its partition fails and says why."""
        folder = self._candidates[name]
        return bool(self._audio(folder) or (self.folders.fault(folder) and name != "lost+found"))

    def _no_such_reciter(self, key: str, name: str) -> str:
        known = sorted(filter(self._is_reciter, self._candidates), key=natural_order)
        folded = {known_name.casefold(): known_name for known_name in known}
        close = [option for option in folded if name.casefold() in option]
        close += difflib.get_close_matches(name.casefold(), folded, n=1)
        hint = f"Did you mean {folded[close[0]]!r}?" if close else f"It has {some_of(known, 20)}."
        return (
            f"`{key}` of the source {self.settings.name!r} names {name!r}, but "
            f"{self.settings.path} has no such reciter. {hint if known else 'It has none.'}"
        )

    def _folder_notes(self, folder: str, listed: Checksums) -> Iterator[Note]:
        own, present = self._surah_folders(folder), self._audio(folder)
        promised = {
            relative_to(location, folder)
            for location in listed.by_location
            if parent_of(location) in (folder, *own)
        }
        absent = sorted(n for n in promised - {*present} if is_selected(n, self.settings.surahs))
        if absent:
            text = f"The folder lacks {len(absent)} files of its checksum list: {some_of(absent)}."
            # A surah that is absent as a whole was left out on purpose, as `tahqiq fetch` can.
            begun = {None, *(numbers_in(name)[0] for name in present)}
            is_gap = any(numbers_in(name)[0] in begun for name in absent)
            yield Note("Missing files", text, is_warning=is_gap)
        names = [entry.name for each in (folder, *own) for entry in self.folders.list(each).files]
        yield from ignored_notes([n for n in names if not (is_audio(n) or is_checksum_list(n))])
        ways = [f"{other}/" for other in (*own, *self._candidates.values())]
        if unread := [
            name_of(child)
            for child in self.folders.subfolders(folder)
            if not any(way.startswith(f"{child}/") for way in ways)
        ]:
            text = f"Not read, as they hold superseded files or no ayat: {some_of(unread)}."
            yield Note("Subfolders", text)


def is_selected(file_name: str, surahs: Sequence[int]) -> bool:
    """Says whether it is audio, and of no surah outside the selection. Empty selects all."""
    return is_audio(file_name) and (not surahs or numbers_in(file_name)[0] in (None, *surahs))


def _prefix_of(root: str) -> str:
    """Keeps the names as they are when the source's path is `warsh/` itself."""
    return f"{name_of(root)}/" if riwaya_called(name_of(root)) else ""


def _id_parts(file_names: Collection[str]) -> dict[str, str]:
    """Returns each file's stem. Where files share one, the MP3 keeps it and the rest use names."""

    def preference(name: str) -> tuple[int, str]:
        return AUDIO_EXTENSIONS.index(name.rpartition(".")[2].lower()), name

    taken = set(file_names)
    parts = {}
    for name in sorted(file_names, key=preference):
        parts[name] = name if stem_of(name) in taken else stem_of(name)
        taken.add(parts[name])
    return parts
