"""Reads studio recordings laid out as `FOLDER/SSSAAA.mp3`, with a partition for each folder."""

import difflib
import re
from collections.abc import Iterator, Sequence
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
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.folders import ignored_notes, is_checksum_list, with_printable_path
from tahqiq.sources.hashing import FileDigest, Hasher
from tahqiq.sources.recitations.indexes import is_index, kind_of_index
from tahqiq.sources.source import Source
from tahqiq.stages.stage import Note, Result, Work
from tahqiq.store import Entry, Store, name_of, parent_of, relative_to

MAX_FOLDER_DEPTH = 5

_AYAH = re.compile(r"([0-9]{3})([0-9]{3})")
_FORMULA_FILES = {"bismillah", "audhubillah"}
_SUPERSEDED = re.compile(r"(old|mistakes?|zips?|backups?)([ _-]?(files|[0-9]+))?", re.IGNORECASE)


class Reciters(Source[RecitersConfig, Clip]):
    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        source = cls(RecitersConfig(name="any", path=path), store)
        listed = source.folders.list

        def is_labelled(folder: str) -> bool:  # A crowd's clips may have six-digit names too.
            return any(is_index(e.name) and kind_of_index(store, e) for e in listed(folder).files)

        return not is_labelled(path) and any(
            source._holds_ayat(folder) and not is_labelled(folder)
            for folder in source._in_layout.values()
        )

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
        files = [
            e for e in self.folders.list(folder).files if is_selected(e.name, self.settings.surahs)
        ]
        lists = self.folders.checksum_lists([folder], self.settings.path)
        return [with_printable_path(entry) for entry in (*files, *lists)]

    def verify(self, work: Work, files: Sequence[Entry]) -> Result[Clip]:
        name = work.partition.name
        folder = self._candidates.get(name)
        if folder is None:
            raise BadInputError(f"{self.settings.path} has no reciter folder {name!r}.")
        if fault := self.folders.fault(folder):
            raise BadInputError(fault)
        audio = [entry for entry in files if is_audio(entry.name)]
        listed = self.checksums.read(files)
        if name in self._in_layout or name in self.settings.riwaya:
            hashes = Hasher(work).hash_files(audio, listed)
            notes = [*listed.notes(list(hashes)), *self._folder_notes(folder, listed)]
        else:
            misplaced = _misplaced(name)
            hashes = {entry.path: FileDigest(None, misplaced) for entry in audio}
            notes = [Note("Outside the layout", misplaced.detail, is_warning=True)]
        riwaya = self.settings.riwaya.get(name) or riwaya_of_folder(name)
        id_parts = _id_parts([entry.name for entry in audio])
        clips = []
        for entry in audio:
            sura, aya = _numbers(entry.name) or (None, None)
            clip = Clip(
                id=f"{self.settings.name}/{name}/{id_parts[entry.name]}",
                source=self.settings.name,
                blob=Blob(entry.path, size=entry.size),
                sha256=hashes[entry.path].sha256,
                rejection=hashes[entry.path].rejection,
                speaker=name,
                claim=Claim(riwaya=riwaya, sura=sura, aya=aya),
            )
            clips.append(_checked_by_name(clip))
        return Result(clips, notes)

    @cached_property
    def _candidates(self) -> dict[str, str]:
        """Maps names to the folders of the layout, and to those with ayat that lie deeper."""
        root, placed = self.settings.path, set(self._in_layout.values())
        deeper = {
            printable(_prefix_of(root) + relative_to(folder, root)): folder
            for folder in self._below(root, MAX_FOLDER_DEPTH)
            if folder not in placed and self._holds_ayat(folder)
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
            if not prefix and _riwaya_of(name_of(folder)):
                for inner in self._subfolders(folder):
                    found[f"{name_of(folder)}/{name_of(inner)}"] = inner
        if _riwaya_of(above := name_of(parent_of(root))):
            own_name = f"{above}/{own_name}"
        found["." if own_name in found or not own_name else own_name] = root
        return {printable(name): folder for name, folder in found.items()}

    def _subfolders(self, folder: str) -> list[str]:
        children = self.folders.subfolders(folder)
        return [child for child in children if not _SUPERSEDED.fullmatch(name_of(child))]

    def _below(self, folder: str, depth: int) -> Iterator[str]:
        for child in self._subfolders(folder) if depth else ():
            yield child
            yield from self._below(child, depth - 1)

    def _holds_ayat(self, folder: str) -> bool:
        return any(_numbers(e.name) and is_audio(e.name) for e in self.folders.list(folder).files)

    def _is_reciter(self, name: str) -> bool:
        """Counts a folder that cannot be listed too, so that its partition fails and says why."""
        folder = self._candidates[name]
        has_audio = any(is_audio(entry.name) for entry in self.folders.list(folder).files)
        return has_audio or (bool(self.folders.fault(folder)) and name != "lost+found")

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
        listing = self.folders.list(folder)
        present = {entry.path for entry in listing.files}
        absent = sorted(
            name_of(location)
            for location in listed.by_location.keys() - present
            if parent_of(location) == folder
            and is_selected(name_of(location), self.settings.surahs)
        )
        if absent:
            text = f"The folder lacks {len(absent)} files of its checksum list: {some_of(absent)}."
            # A surah that is absent as a whole was left out on purpose, as `tahqiq fetch` can.
            begun = {name_of(location)[:3] for location in present}
            is_gap = any(name[:3] in begun or not _numbers(name) for name in absent)
            yield Note("Missing files", text, is_warning=is_gap)
        names = [entry.name for entry in listing.files]
        yield from ignored_notes([n for n in names if not (is_audio(n) or is_checksum_list(n))])
        ways = [f"{other}/" for other in self._candidates.values()]
        if unread := [
            name_of(child)
            for child in self.folders.subfolders(folder)
            if not any(way.startswith(f"{child}/") for way in ways)
        ]:
            text = f"Not read, as they hold superseded files or no ayat: {some_of(unread)}."
            yield Note("Subfolders", text)


def riwaya_of_folder(name: str) -> Riwaya:
    return _riwaya_of(name.split("/")[0]) or Riwaya.HAFS


def is_selected(file_name: str, surahs: Sequence[int]) -> bool:
    """Says whether it is audio, and of no surah outside the selection. Empty selects all."""
    numbers = _numbers(file_name) if surahs else None
    return is_audio(file_name) and (not numbers or numbers[0] in surahs)


def _riwaya_of(folder_name: str) -> Riwaya | None:
    return next((riwaya for riwaya in Riwaya if riwaya == folder_name.lower()), None)


def _prefix_of(root: str) -> str:
    """Keeps the names as they are when the source's path is `warsh/` itself."""
    return f"{name_of(root)}/" if _riwaya_of(name_of(root)) else ""


def _misplaced(name: str) -> Rejection:
    """Rejects a deep file: everyayah keeps translations there, which must not get Quran text."""
    return Rejection(
        Reason.UNRECOGNIZED,
        f"{name} lies deeper than FOLDER/ or warsh/FOLDER/, so its place tells no riwaya. "
        f"If it holds recitation, move it up, or set the source's `riwaya` for {name!r}.",
    )


def _numbers(file_name: str) -> tuple[int, int] | None:
    match = _AYAH.fullmatch(stem_of(file_name))
    return (int(match[1]), int(match[2])) if match else None


def _id_parts(file_names: Sequence[str]) -> dict[str, str]:
    """Returns each file's stem. Where files share one, the MP3 keeps it and the rest use names."""

    def preference(name: str) -> tuple[int, str]:
        return AUDIO_EXTENSIONS.index(name.rpartition(".")[2].lower()), name

    taken = set(file_names)
    parts = {}
    for name in sorted(file_names, key=preference):
        parts[name] = name if stem_of(name) in taken else stem_of(name)
        taken.add(parts[name])
    return parts


def _checked_by_name(clip: Clip) -> Clip:
    if clip.claim.aya == 0 or stem_of(name_of(clip.blob.path)).lower() in _FORMULA_FILES:
        return clip.rejected(
            Reason.FORMULA_ONLY,
            "By its name it holds the basmala or the isti'adha alone, which is no ayah. "
            "Nothing needs doing.",
        )
    if clip.claim.aya is None:
        return clip.rejected(
            Reason.UNRECOGNIZED,
            "Its name does not say which ayah it holds. Name it SSSAAA, as in 002255.mp3.",
        )
    return clip
