"""Writes one MP3 for each whole ayah of each reciter, with a checksum list, as everyayah does."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from tahqiq.audio.decode import Audio, decode
from tahqiq.audio.mp3_encoding import encode_mp3
from tahqiq.audio.stream import FILE_FLAGS
from tahqiq.core.clips import Numbering, Riwaya, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.progress import Progress
from tahqiq.core.rows import RecitationRow
from tahqiq.datasets.contents import read_row
from tahqiq.datasets.selection import Selection
from tahqiq.datasets.speech_rows import has_formula
from tahqiq.export.destination import Destination, safe_path
from tahqiq.export.recordings import origin_of, timed_rows
from tahqiq.quran.mushaf import PACKAGED
from tahqiq.quran.text import Passage, words_at
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader

CHECKSUMS = "000_checksum.md5"
INCOMPLETE = "incomplete.txt"


@dataclass(frozen=True, slots=True)
class _AyahPart:
    """Is the stretch of a clip that holds some words of one ayah."""

    row: RecitationRow
    aya: int
    start: float
    end: float
    words: frozenset[int]
    count: int
    """The whole ayah has this many."""


@dataclass(frozen=True, slots=True)
class AyahFile:
    name: str
    md5: str
    seconds: float
    is_converted: bool


def write_ayat(
    selection: Selection, destination: Destination, progress: Progress
) -> tuple[list[AyahFile], int]:
    """Returns the files, and how many ayat have none because some of their words are missing."""
    found = _parts_by_file(selection)
    whole = {name: parts for name in sorted(found) if (parts := _whole(found[name]))}
    if not whole:
        raise ConfigError("None of these rows makes a whole ayah by a named reciter. Choose more.")

    def write(name: str) -> AyahFile:
        data, is_converted = _mp3_of(selection.store, whole[name])
        destination.file(name).write_bytes(data)
        seconds = sum(part.end - part.start for part in whole[name])
        digest = hashlib.md5(data, usedforsecurity=False).hexdigest()
        return AyahFile(name, digest, seconds, is_converted)

    files, lists = [], defaultdict(list)
    with progress.task("Exporting ayat", len(whole)) as advance:
        for file in map_threads(write, whole, core_count()):
            folder, _, name = file.name.rpartition("/")
            lists[folder].append(f"{file.md5}  {name}".encode())
            files.append(file)
            advance(1)
    for folder, lines in lists.items():
        destination.write_lines(f"{folder}/{CHECKSUMS}", lines)
    if incomplete := sorted(found.keys() - whole.keys()):
        destination.write_lines(INCOMPLETE, map(str.encode, incomplete))
    return files, len(incomplete)


def _parts_by_file(selection: Selection) -> dict[str, list[_AyahPart]]:
    """Names a folder for its reciter, and for the source too where two sources have that name."""
    parts = [
        part
        for row, words in timed_rows(selection)
        if isinstance(row, RecitationRow) and row.reciter
        for part in _parts(row, words)
    ]
    sources = Counter(name for _, name in {(part.row.source, part.row.reciter) for part in parts})
    found = defaultdict(list)
    for part in parts:
        row = part.row
        folder = f"{row.source}/{row.reciter}" if sources[row.reciter] > 1 else str(row.reciter)
        found[f"{safe_path(folder)}/{row.sura:03}{part.aya:03}.mp3"].append(part)
    return found


def _parts(row: RecitationRow, words: Sequence[TimedWord]) -> Iterator[_AyahPart]:
    """Divides a clip in the middle of the gaps between its ayat, and leaves out its formulas."""
    if not (row.numbering and row.sura and row.aya):
        return
    if not words:
        is_just_the_ayah = row.aya_end == row.aya and row.word is None and not has_formula(row)
        for aya in range(row.aya, (row.aya_end or row.aya) + 1):
            count = _word_count(row, aya)
            said = frozenset(range(1, count + 1) if is_just_the_ayah else ())
            yield _AyahPart(row, aya, 0, row.duration, said, count)
        return
    groups = [[*own] for _, own in groupby(words, lambda word: word.aya)]
    cuts = [0, *((a[-1].end + b[0].start) / 2 for a, b in pairwise(groups)), row.duration]
    for own, (start, end) in zip(groups, pairwise(cuts), strict=True):
        if number := own[0].aya:
            said = frozenset(word.word for word in own if word.word)
            yield _AyahPart(row, number, start, end, said, _word_count(row, number))


def _word_count(row: RecitationRow, aya: int) -> int:
    """Counts the words of Hafs where the riwaya's text is not at hand. None has more."""
    riwaya = Riwaya(row.riwaya) if row.riwaya in PACKAGED else Riwaya.HAFS
    passage = Passage(Numbering(str(row.numbering)), row.sura or 0, aya, aya)
    return len(words_at(passage.positions, riwaya))


def _whole(parts: Sequence[_AyahPart]) -> list[_AyahPart]:
    """Takes one part that has every word, or else those that go on from each other, if any do."""
    ordered = sorted(parts, key=lambda p: (origin_of(p.row).id, origin_of(p.row).start, p.start))
    chain: list[_AyahPart] = []
    said: frozenset[int] = frozenset()
    for part in ordered:
        if len(part.words) == part.count:
            return [part]
        if part.words - said and min(part.words) <= max(said, default=0) + 1:
            chain.append(part)
            said |= part.words
    return chain if len(said) == parts[0].count else []


def _mp3_of(store: Store, parts: Sequence[_AyahPart]) -> tuple[bytes, bool]:
    """Returns the file, and whether it was encoded anew. An MP3 of just the ayah is copied."""
    rate, waves = parts[0].row.sample_rate, []
    with BlobReader(store) as reader:
        for part in parts:
            data = read_row(reader, part.row)
            is_all = len(parts) == 1 and (part.start, part.end) == (0, part.row.duration)
            if is_all and _is_plain_mp3(part.row):
                return data, False
            waves.append(decode(data, rate).wave[round(part.start * rate) : round(part.end * rate)])
    return encode_mp3(Audio(np.concatenate(waves), rate)), True


def _is_plain_mp3(row: RecitationRow) -> bool:
    """Tells whether any player would hear in the row's own file what Tahqiq did."""
    return (row.member or row.path).lower().endswith(".mp3") and not {*FILE_FLAGS} & {*row.flags}
