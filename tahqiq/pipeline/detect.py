"""A corpus needs no config, as each kind of source can tell whether a folder is its own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.names import comma_separated, counted, is_edition, is_video, printable
from tahqiq.core.results import Note
from tahqiq.pipeline.kinds import KINDS
from tahqiq.pipeline.sniffing import sounds_like_recitation
from tahqiq.quran.riwaya_names import riwaya_called
from tahqiq.sources.folders import Folders
from tahqiq.sources.passed_over import Cause, Group, passed_over, unknown_files
from tahqiq.sources.recitations.file_names import are_everyayah_names
from tahqiq.sources.recitations.layout import Layout, Reciter
from tahqiq.sources.sample_tars.names import is_tar
from tahqiq.sources.tables.indexes import (
    are_quran,
    is_index,
    is_parquet,
    is_unread_labels,
    may_be_labels,
    start_of,
)
from tahqiq.sources.tables.label_files import parse_labels, read_table_text
from tahqiq.sources.tables.layouts.sidecars import cues_of, is_transcribed, sidecars_under
from tahqiq.sources.tables.shard_layout import ShardLayout
from tahqiq.store import Entry, Store, parent_of, relative_to

MAX_CORPUS_DEPTH = 3
"""A corpus with labels, tars or episodes is looked for this many folders down."""

_RECITERS, _SPEECH = "reciters", "speech"
_TABLES_EXPLAINED = 5
_SIDECARS_READ = 20
_NO_SOURCE = Cause("that no source takes", "`tahqiq init` writes a config to add them to.", True)


def require_path(store: Store, path: str) -> None:
    listing = store.list(path)
    if not (listing.files or listing.folders or store.stat(path)):
        raise ConfigError(f"{path} does not exist, or is empty. Check the path.")


def detect_sources(store: Store, path: str) -> list[dict[str, str]]:
    """Returns the `sources` of a config for a corpus, or for a folder of corpora.

    A lone source is named for its kind and not its folder, so that ids, and with them splits,
    are the same wherever the corpus lies.
    """
    require_path(store, path)
    survey = _Survey(store, path)
    if not (kinds := survey.kinds()):
        raise ConfigError(survey.why_nothing())
    return [
        {
            "name": kind if folder == path else re.sub(r"\W+", "_", relative_to(folder, path)),
            "kind": kind,
            "path": folder,
        }
        for folder, kind in kinds.items()
    ]


def outside_notes(store: Store, path: str, sources: Sequence[Mapping[str, str]]) -> list[Note]:
    """Counts the audio under `path` that lies in none of the sources detected there."""
    folders, taken = Folders(store), {source["path"] for source in sources}

    def outside(folder: str) -> Iterator[str]:
        if folder not in taken:
            yield folder
            for child in folders.subfolders(folder):
                yield from outside(child)

    audio = (entry for folder in outside(path) for entry in folders.audio(folder))
    return [
        *passed_over(path, audio, lambda entry: Group(parent_of(entry.path), _NO_SOURCE)),
        *unknown_files(path, folders, outside(path), set()),
    ]


class _Survey:
    def __init__(self, store: Store, path: str) -> None:
        self._store, self._path, self._folders = store, path, Folders(store)
        self._sidecars = cache(partial(sidecars_under, self._folders))

    def kinds(self) -> dict[str, str]:
        """Returns the kind of each corpus, by its folder.

        Any recording might be a recitation, so folders that are not laid out as everyayah's are
        taken for reciters, or for speech without a table, only after all that a kind recognizes.
        """
        if kind := self._kind_at(self._path):
            return self._heard({self._path: kind})
        children = list(self._folders.subfolders(self._path))
        exports = list(filter(self._is_exported_layout, children))
        children = [child for child in children if child not in exports]
        kinds = self._kinds_at(
            [f for f in self._store.list(self._path).folders if f not in exports]
        )
        if any(kind != _RECITERS or self._is_collection(f) for f, kind in kinds.items()):
            others = (folder for folder in children if folder not in kinds)
            kinds |= {f: _RECITERS for f in others if self._holds_reciters(f, is_alone=False)}
            return self._heard(kinds)
        whole = {}
        if self._holds_reciters(self._path, is_alone=True):
            whole = self._heard({self._path: _RECITERS})
            if whole[self._path] == _RECITERS or self._texts_beside(self._path):
                return whole
        for _ in range(MAX_CORPUS_DEPTH - 1):
            children = [inner for child in children for inner in self._folders.subfolders(child)]
            kinds = kinds or self._kinds_at(
                [c for c in children if not self._is_exported_layout(c)]
            )
        return kinds or whole or self._kinds_at(exports)

    def _is_exported_layout(self, folder: str) -> bool:
        """Tells an export that names the audio of the corpus beside it, and so only repeats it."""
        if not self._folders.is_exported(folder, self._path):
            return False
        indexes = ShardLayout(self._store, self._folders, folder).indexes
        return any(index.layout for index in indexes.values())

    def _heard(self, kinds: Mapping[str, str]) -> dict[str, str]:
        return {
            folder: _SPEECH if kind == _RECITERS and self._is_speech(folder) else kind
            for folder, kind in kinds.items()
        }

    def why_nothing(self) -> str:
        """Says what lies in the folder, and why each kind of source does not take it."""
        own = self._store.stat(self._path)
        folders = list(self._folders.walk(self._path))
        files = [own] if own else [e for f in folders for e in self._folders.list(f).files]
        endings = Counter("." + e.name.rpartition(".")[2].lower() for e in files if "." in e.name)
        usual = comma_separated([f"{count:,} {ending}" for ending, count in endings.most_common()])
        audio = [entry for folder in folders for entry in self._folders.audio(folder)]
        tables = [entry for entry in files if is_index(entry.name) or is_unread_labels(entry.name)]
        tars = [self._short(entry) for entry in files if is_tar(entry.name)]
        faults = [self._why_not_labels(entry) for entry in islice(tables, _TABLES_EXPLAINED)]
        if tars:
            about_tars = (
                f"{comma_separated(tars)} not being batch_*.tar there, give the source's `pattern`."
            )
        else:
            about_tars = "there is no batch_*.tar."
        lines = [
            f"Found nothing to work on in {self._path}. "
            f"It holds {counted(len(files), 'file')}{f': {usual}' if usual else ''}.",
            *filter(None, map(self._folders.fault, folders)),
            f"reciters: {self._why_not_reciters(audio)}",
            "crowd, sentences, speech: "
            + (" ".join(faults) or "there is no CSV, TSV, JSONL, Parquet or labels.txt."),
            f"sample_tars: {about_tars}",
            "release, multiview: there is no manifest.json of a release, and no wdinfo.json.",
        ]
        if any(ending in endings for ending in (".zip", ".rar", ".7z")):
            lines.append("Unpack the archives first.")
        return printable("\n  ".join(lines))

    def _kind_at(self, path: str) -> str | None:
        kinds = reversed(KINDS.values())
        return next((k.name for k in kinds if k.source.recognizes(self._store, path)), None)

    def _kinds_at(self, folders: Sequence[str]) -> dict[str, str]:
        return {folder: kind for folder in folders if (kind := self._kind_at(folder))}

    def _is_collection(self, folder: str) -> bool:
        """Tells a folder of reciters from one reciter's, which holds `112/` or `mp3/`."""
        layout = Layout(self._store, self._folders, folder)
        reciters = layout.reciters.values()
        if any(each.home == folder and layout.is_named(each) for each in reciters):
            return False
        named = (each for each in reciters if are_everyayah_names(each.recordings))
        names = (relative_to(each.home, folder) for each in named)
        return any(not (is_edition(name) or riwaya_called(name)) for name in names)

    def _holds_reciters(self, folder: str, *, is_alone: bool) -> bool:
        """Takes names that tell nothing only where no other corpus lies, nor what may be labels."""
        if self._texts_beside(folder):
            return True
        layout = Layout(self._store, self._folders, folder)

        def is_unlabelled(reciter: Reciter) -> bool:
            around = (folder, *layout.way_to(reciter.home))
            return not any(map(self._may_be_labelled, around)) and self._has_sound(reciter)

        is_exported = self._folders.is_exported
        reciters = (r for r in layout.reciters.values() if not is_exported(r.home, folder))
        return any(layout.is_named(each) or (is_alone and is_unlabelled(each)) for each in reciters)

    def _has_sound(self, reciter: Reciter) -> bool:
        """Listens to a folder that has only videos, which may be a lecture's or a robot's."""
        if not all(map(is_video, reciter.recordings)):
            return True
        return sounds_like_recitation(self._store, [*reciter.recordings.values()]) is not None

    def _may_be_labelled(self, folder: str) -> bool:
        return any(may_be_labels(self._store, file) for file in self._folders.list(folder).files)

    def _is_speech(self, folder: str) -> bool:
        """Listens where it must, as the text beside a recitation may be its translation."""
        texts = self._texts_beside(folder)
        reciters = Layout(self._store, self._folders, folder).reciters.values()
        named = (each.recordings for each in reciters if are_everyayah_names(each.recordings))
        ayat = [entry for recordings in named for entry in recordings.values()]
        if are_quran(texts) if texts else ayat:
            return False
        is_recitation = sounds_like_recitation(self._store, ayat or list(self._sidecars(folder)))
        return bool(texts) and not ayat if is_recitation is None else not is_recitation

    def _texts_beside(self, folder: str) -> list[str]:
        """Returns the first few, if at least half of the folder's recordings have a text file."""
        if not is_transcribed(sidecars := self._sidecars(folder)):
            return []
        files = islice(filter(None, sidecars.values()), _SIDECARS_READ)
        cues = (cues_of(file, partial(start_of, self._store)) for file in files)
        texts = (" ".join(cue.text for cue in own) for own in cues)
        return [text for text in texts if any(map(str.isalpha, text))]

    def _why_not_reciters(self, audio: Sequence[Entry]) -> str:
        if not audio:
            return (
                "there is no folder of audio, such as FOLDER/001001.mp3 or FOLDER/112.mp3. If the "
                "files are recordings, give them an extension such as .wav."
            )
        layout = Layout(self._store, self._folders, self._path)
        if layout.reciters and not any(map(self._has_sound, layout.reciters.values())):
            why = "its only recordings are videos, which are silent or hold too little speech"
        elif group := layout.group_of(audio[0]):
            why = f"{self._short(audio[0])} is among files {group.cause.text}"
        else:
            why = (
                f"names such as {self._short(audio[0])} give no surah, as 112.mp3 would, "
                "and a table beside them may be their labels"
            )
        return f"{why}. To take them all the same, write a config with `kind: reciters`."

    def _why_not_labels(self, table: Entry) -> str:
        if is_unread_labels(table.name):
            return f"{self._short(table)} is not read: save it as CSV, or as JSON lines."
        if is_parquet(table.name):
            return f"{self._short(table)} lacks the columns `audio` and `text` or `label`."
        try:
            labels = parse_labels(table.path, read_table_text(self._store, table))
        except BadInputError as error:
            return str(error).replace(table.path, self._short(table))
        faults = (f" At {row.place}, {row.fault}." for row in labels.rows if row.fault)
        if "text" in labels.columns or labels.columns >= {"sura", "aya"}:
            return f"{self._short(table)} lies too deep: name its folder."
        return (
            f"{self._short(table)} gives neither `text` nor `sura` and `aya`. "
            f"It has {comma_separated(labels.headings)}.{next(faults, '')}"
        )

    def _short(self, entry: Entry) -> str:
        return entry.name if entry.path == self._path else relative_to(entry.path, self._path)
