"""Reads studio recordings of ayat, surahs or any passage, with a partition for each reciter."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import cached_property

from tahqiq.config.recitations import RecitersConfig
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob, Reason, Rejection, Split
from tahqiq.core.names import (
    AUDIO_EXTENSIONS,
    comma_separated,
    counted,
    is_audio,
    natural_order,
    printable,
    stem_of,
)
from tahqiq.core.results import Note, Result
from tahqiq.quran.mushaf import PACKAGED
from tahqiq.quran.riwaya_names import riwaya_of_folder
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import Folders, ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import FileDigest, Hasher
from tahqiq.sources.passed_over import Cause, Group, unread_notes
from tahqiq.sources.recitations.file_names import are_everyayah_names, numbers_in
from tahqiq.sources.recitations.layout import Layout, Reciter
from tahqiq.sources.source import Source
from tahqiq.sources.tables.indexes import is_index, outranks_names
from tahqiq.sources.tables.label_files import Index
from tahqiq.sources.tables.split_names import split_called
from tahqiq.store import Entry, Store, name_of, parent_of, relative_to

_FORMULA_FILES = {"bismillah", "audhubillah", "audhubillah_bismillah"}
_FORMULA = (
    "By its name it holds the basmala or the isti'adha alone, which is no ayah. "
    "Nothing needs doing."
)
_TRANSLATIONS = {"english", "multilanguage", "translation", "translations"}
_UNSELECTED = Cause("that the source's `reciters` or `surahs` leaves out")


class Reciters(Source[RecitersConfig, Clip]):
    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        """Knows everyayah's layout, unless a table says more: a crowd's names may be numbers."""
        folders = Folders(store)

        def is_labelled(folder: str) -> bool:
            files = folders.list(folder).files
            return any(is_index(e.name) and outranks_names(store, Index.of(e)) for e in files)

        return not is_labelled(path) and any(
            are_everyayah_names(entry.name for entry in folders.audio(folder))
            and not is_labelled(folder)
            for folder in Layout(store, folders, path).shallow_folders()
        )

    def names(self) -> list[str]:
        for key in ("reciters", "riwaya", "numbering"):
            for name in getattr(self.settings, key):
                if name not in self._layout.reciters:
                    raise ConfigError(self._no_such_reciter(key, name))
        return sorted(set(self.settings.reciters) or self._layout.reciters, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        if not (reciter := self._layout.reciters.get(name)):
            return []
        lists = self.folders.checksum_lists(reciter.folders, self.settings.path)
        return [with_printable_path(entry) for entry in (*self._selected(reciter).values(), *lists)]

    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[Clip]:
        name = context.partition.name
        if not (reciter := self._layout.reciters.get(name)):
            raise BadInputError(f"{self.settings.path} has no reciter folder {name!r}.")
        if fault := next(filter(None, map(self.folders.fault, sorted(reciter.folders))), None):
            raise BadInputError(fault)
        audio, listed = self._selected(reciter), self.checksums.read(files)
        entries = [with_printable_path(entry) for entry in audio.values()]
        if translation := self._as_translation(name):
            hashes = {entry.path: FileDigest(None, translation) for entry in entries}
            notes = [Note("Translation", translation.detail, is_warning=True)]
        else:
            hashes = Hasher(context).hash_files(entries, listed)
            notes = [*listed.notes(list(hashes)), *self._folder_notes(reciter, listed)]
        riwaya, split = self._riwaya_of(name), self._layout.split_of(reciter)
        is_under_train = not split and Split.TRAIN in map(split_called, name.split("/"))
        id_parts = self._id_parts(reciter)
        clips = []
        for (file_name, found), entry in zip(audio.items(), entries, strict=True):
            numbers = self._layout.numbers_of(reciter, found.path)
            clip = Clip(
                id=f"{self.settings.name}/{name}/{printable(id_parts[file_name])}",
                source=self.settings.name,
                blob=Blob(entry.path, size=entry.size),
                sha256=hashes[entry.path].sha256,
                rejection=hashes[entry.path].rejection,
                speaker=name,
                split=split,
                is_filed_under_train=is_under_train,
                claim=Claim(riwaya=riwaya, **numbers._asdict()),
            )
            is_formula = numbers.aya == 0 or stem_of(entry.name).lower() in _FORMULA_FILES
            clips.append(clip.rejected(Reason.FORMULA_ONLY, _FORMULA) if is_formula else clip)
        return Result(clips, notes)

    def describe(self, name: str) -> str:
        reciter = self._layout.reciters[name]
        if translation := self._as_translation(name):
            return translation.detail
        counts: Counter[str] = Counter()
        examples: dict[str, str] = {}
        for file_name, entry in self._selected(reciter).items():
            sura, aya, _ = self._layout.numbers_of(reciter, entry.path)
            unit = (
                "of no known place" if sura is None else "of surahs" if aya is None else "of ayat"
            )
            counts[unit] += 1
            if unit not in examples and aya != 0:
                claim = f"{sura}:{aya}" if aya else f"surah {sura}" if sura else "to be located"
                examples[unit] = f" ({printable(file_name)} is {claim})"
        held = (
            f"{counted(n, 'file')} {unit}{examples.get(unit, '')}" for unit, n in counts.items()
        )
        riwaya, split = self._riwaya_of(name), self._layout.split_of(reciter)
        title = riwaya.title() if riwaya in PACKAGED else f"{riwaya.title()} (needs `text_files`)"
        described = ", ".join((title, *held))
        return f"{described}, all in {split}" if split else described

    def notes(self, read: Set[str]) -> list[Note]:
        homes = {f: each.home for each in self._layout.reciters.values() for f in each.folders}

        def group_of(entry: Entry) -> Group:
            return self._layout.group_of(entry) or Group(homes[parent_of(entry.path)], _UNSELECTED)

        root = self.settings.path
        notes = [*unread_notes(self.folders, root, read, group_of), *self._inner_reciter_notes()]
        unused = (entry for entry in self.folders.list(root).files if entry.path not in read)
        if tables := [
            entry.name
            for entry in unused
            if is_index(entry.name) and not is_checksum_list(entry.name)
        ]:
            text = f"Not read, as a reciter's files go by their names: {comma_separated(tables)}."
            notes.append(Note("Other tables", text))
        return notes

    @cached_property
    def _layout(self) -> Layout:
        given = self.settings
        wanted = {*given.reciters, *given.riwaya, *given.numbering}
        return Layout(self.store, self.folders, given.path, given.pattern, wanted)

    @cached_property
    def _ways(self) -> set[str]:
        """Holds each folder that leads to a recording which is read."""
        reciters = self._layout.reciters.values()
        ends = {folder for reciter in reciters for folder in (reciter.home, *reciter.folders)}
        return {step for end in ends for step in self._layout.way_to(end)}

    def _riwaya_of(self, name: str) -> Riwaya:
        above = name_of(parent_of(self._layout.reciters[name].home))
        return self.settings.riwaya.get(name) or riwaya_of_folder(name, above)

    def _selected(self, reciter: Reciter) -> dict[str, Entry]:
        return {n: e for n, e in reciter.recordings.items() if self._is_selected(reciter, e.path)}

    def _is_selected(self, reciter: Reciter, location: str) -> bool:
        surahs = self.settings.surahs
        return not surahs or self._layout.numbers_of(reciter, location).sura in (None, *surahs)

    def _id_parts(self, reciter: Reciter) -> dict[str, str]:
        """Returns each file's stem, or its whole name where the stem would not be its own.

        Of files that share a stem, the MP3 keeps it. A folder takes its name from all of them,
        as the ids of a file's cuts would otherwise be those of the files in that folder.
        """

        def preference(name: str) -> tuple[int, str]:
            return AUDIO_EXTENSIONS.index(name.rpartition(".")[2].lower()), name

        taken, parts = set(reciter.recordings), {}
        for name in sorted(reciter.recordings, key=preference):
            stem = stem_of(name)
            is_folder = stem_of(reciter.recordings[name].path) in self._ways
            parts[name] = name if stem in taken or is_folder else stem
            taken.add(parts[name])
        return parts

    def _as_translation(self, name: str) -> Rejection | None:
        """Rejects a folder that lies where everyayah keeps translations, so it gets no text."""
        if name in self.settings.riwaya or _TRANSLATIONS.isdisjoint(name.lower().split("/")[:-1]):
            return None
        return Rejection(
            Reason.UNRECOGNIZED,
            f"{name} seems to be a translation. "
            f"If it holds recitation, set the source's `riwaya` for {name!r}.",
        )

    def _no_such_reciter(self, key: str, name: str) -> str:
        known = sorted(self._layout.reciters, key=natural_order)
        folded = {known_name.casefold(): known_name for known_name in known}
        close = [option for option in folded if name.casefold() in option]
        close += difflib.get_close_matches(name.casefold(), folded, n=1)
        hint = (
            f"Did you mean {folded[close[0]]!r}?" if close else f"It has {comma_separated(known)}."
        )
        return (
            f"`{key}` of the source {self.settings.name!r} names {name!r}, but "
            f"{self.settings.path} has no such reciter. {hint if known else 'It has none.'}"
        )

    def _inner_reciter_notes(self) -> Iterator[Note]:
        """Warns where the source's path looks like one reciter's folder, and yet holds others."""
        reciters, root = self._layout.reciters, self.settings.path
        own = next((each for each in reciters.values() if each.home == root), None)
        if own and not self.settings.reciters and self._layout.is_named(own):
            count = len(own.recordings)
            if inner := [name for name, each in reciters.items() if len(each.recordings) < count]:
                text = (
                    f"{name_of(root)} holds recitation itself, and its folders "
                    f"{comma_separated(inner)} are taken as other reciters. "
                    "To settle that, list the source's `reciters`."
                )
                yield Note("Reciters inside a reciter", printable(text), is_warning=True)

    def _folder_notes(self, reciter: Reciter, listed: Checksums) -> Iterator[Note]:
        folders = sorted({reciter.home, *reciter.folders})
        there = {e.path: e.name for folder in folders for e in self.folders.list(folder).files}
        absent = sorted(
            location
            for location in listed.by_location.keys() - there.keys()
            if parent_of(location) in folders
            and is_audio(name_of(location))
            and self._is_selected(reciter, location)
        )
        if absent:
            names = comma_separated([relative_to(location, reciter.home) for location in absent])
            text = f"The folder lacks {counted(len(absent), 'file')} of its checksum list: {names}."
            # A surah that is absent as a whole was left out on purpose, as `tahqiq fetch` can.
            present = (entry.path for entry in reciter.recordings.values())
            begun = {None, *(self._layout.numbers_of(reciter, path).sura for path in present)}
            is_gap = any(self._layout.numbers_of(reciter, path).sura in begun for path in absent)
            yield Note("Missing files", text, is_warning=is_gap)
        others = [name for name in there.values() if not (is_audio(name) or is_checksum_list(name))]
        yield from ignored_notes(others)


def is_selected(file_name: str, surahs: Sequence[int]) -> bool:
    """Says whether it is audio, and of no surah outside the selection. Empty selects all."""
    return is_audio(file_name) and (not surahs or numbers_in(file_name).sura in (None, *surahs))
