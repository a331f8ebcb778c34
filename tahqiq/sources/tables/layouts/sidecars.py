"""Reads recordings that each have their text in a file of the same name, or that have none."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import caseless, is_edition, stem_of
from tahqiq.sources.folders import Folders
from tahqiq.sources.tables.label_files import Index, LabelRow, Read, one_line, row_of
from tahqiq.sources.tables.layouts.corpus import Corpus
from tahqiq.sources.tables.layouts.cues import Cue, subtitle_cues, textgrid_cues
from tahqiq.sources.tables.split_names import split_named
from tahqiq.store import Entry, join, name_of, parent_of, relative_to
from tahqiq.store.reading import is_unreadable, lines_of

MAX_SIDECAR_BYTES = 16 << 20

_TIMED_LINE = re.compile(r"\s*+\d[\d.,]*+\s++\d[\d.,]*+\s++\S")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-[a-z\d]+)?$")


def _plain_cues(text: str) -> list[Cue]:
    lines = [line for line in text.splitlines() if line.strip()]
    # HTK, TIMIT and Audacity each give times so, and each in another unit.
    if lines and all(_TIMED_LINE.match(line) and _is_ordered(line) for line in lines):
        return [Cue("line 1", "", fault="its lines start with times. Keep only the words")]
    return [Cue("line 1", text)]


def _is_ordered(line: str) -> bool:
    start, end, rest = line.split(maxsplit=2)
    return (len(start), start) <= (len(end), end) and len(end) > 2 and not rest[0].isdigit()


_PARSERS: dict[str, Callable[[str], Iterable[Cue]]] = {
    "lab": _plain_cues,
    "srt": subtitle_cues,
    "vtt": subtitle_cues,
    "txt": _plain_cues,
    "textgrid": textgrid_cues,
}
"""Of several files beside one recording, the first here is read."""


def find(corpus: Corpus) -> Iterator[Index]:
    """Gives an index to the root's own recordings, and one to each folder in the root."""
    root, sidecars = corpus.root, sidecars_under(corpus.folders, corpus.root)
    parts: defaultdict[str, dict[Entry, Entry | None]] = defaultdict(dict)
    for recording, sidecar in sidecars.items():
        first, slash, _ = relative_to(recording.path, root).partition("/")
        parts[join(root, first) if slash else root][recording] = sidecar
    needs_text = is_transcribed(sidecars)
    for top, own in parts.items():
        files = tuple(dict.fromkeys(filter(None, own.values())))
        rows = partial(_rows, root, top, own)
        path, layout = join(top, "recordings"), "Text files"
        yield Index(path, files, layout, rows, recordings=(*own,), needs_text=needs_text)


def sidecars_under(folders: Folders, root: str) -> dict[Entry, Entry | None]:
    """Maps each recording to its text: `a.txt`, `a.wav.txt`, or subtitles such as `a.en.srt`."""
    sidecars: dict[Entry, Entry | None] = {}
    for folder in folders.walk(root):
        if not folders.audio(folder) or folders.is_exported(folder, root):
            continue
        named: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in folders.list(folder).files:
            stem, _, extension = caseless(entry.name).rpartition(".")
            if extension in _PARSERS:
                named[stem, extension].append(entry)
            if extension in ("srt", "vtt") and _LANGUAGE.search(stem):
                named[f"{stem_of(stem)}/", extension].append(entry)
        for recording in folders.audio(folder):
            name = caseless(recording.name) if named else ""
            stems = (name, stem_of(name), f"{stem_of(name)}/") if named else ()
            fitting = (named.get((stem, extension), ()) for stem in stems for extension in _PARSERS)
            sidecars[recording] = next((files[0] for files in fitting if len(files) == 1), None)
    return sidecars


def is_transcribed(sidecars: Mapping[Entry, Entry | None]) -> bool:
    """Says whether at least half of the recordings have a text, so that the rest lack theirs."""
    return 0 < len(sidecars) <= 2 * sum(map(bool, sidecars.values()))


def cues_of(sidecar: Entry, read: Read) -> list[Cue]:
    if sidecar.size > MAX_SIDECAR_BYTES:
        fault = f"it is past the limit of {MAX_SIDECAR_BYTES >> 20} MiB"
        return [Cue("line 1", "", fault=fault)]
    try:
        return list(_PARSERS[sidecar.name.lower().rpartition(".")[2]](read(sidecar)))
    except (BadInputError, OSError) as error:
        if isinstance(error, OSError) and not is_unreadable(error):
            raise
        return [Cue("line 1", "", fault=str(error).replace(sidecar.path, "it").removesuffix("."))]


def _rows(
    root: str, top: str, sidecars: Mapping[Entry, Entry | None], read: Read
) -> Iterator[LabelRow]:
    for recording, sidecar in sidecars.items():
        file, speaker = relative_to(recording.path, top), _speaker(root, parent_of(recording.path))
        if not sidecar:
            cells = {"file": file, "speaker": speaker}
            yield row_of("which has no text file beside it", cells, table=recording.name)
            continue
        for cue in cues_of(sidecar, read) or [Cue("line 1", "")]:
            cells = {"speaker": cue.speaker or speaker, "offset": cue.start, "end": cue.end}
            row = row_of(cue.place, {"file": file, **cells}, cue.fault, sidecar.name)
            # A chapter is longer than a cell may be, and its headings are known by their lines.
            lines = map(one_line, lines_of(cue.text.replace("\0", "")))
            yield replace(row, text="\n".join(lines).strip() or None)


def _speaker(root: str, folder: str) -> str | None:
    """Returns the nearest folder below the root that is not named for a format or a split."""
    while folder != root and (is_edition(name_of(folder)) or split_named(name_of(folder))):
        folder = parent_of(folder)
    return None if folder == root else name_of(folder)
