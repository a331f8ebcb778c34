"""The `cuts` stage writes the audio of each piece that the `labels` stage cut from a recording."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import cast

from tahqiq.audio.cut import cut
from tahqiq.audio.stream import FILE_FLAGS
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Blob, Origin
from tahqiq.core.parallel import core_count, map_ahead, map_threads
from tahqiq.core.results import Result
from tahqiq.core.sound import AudioInfo
from tahqiq.listen.feed import MAX_DECODERS, read_verified
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Entry, is_url, join
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import BlobReader, reading_order
from tahqiq.store.roots import cuts_folder

_VERSION = 1
"""Raise it when a stretch comes to give other bytes. Reviews of cuts then no longer apply."""
CUT_NAME = re.compile(r"[0-9a-f]{32}\.flac")


@dataclass(frozen=True, slots=True)
class _WrittenCut:
    sha256: str
    sound: AudioInfo
    stamp: str | None
    """While the file has this stamp, it need not be read."""


def _folder(context: StageContext) -> str:
    """Returns one folder for the partition, so that a single listing shows any change."""
    return join(cuts_folder(context.config.output), context.partition.key)


def _files(context: StageContext) -> Sequence[Entry]:
    return context.store.list(_folder(context)).files


def _name(origin: Origin) -> str:
    return f"{digest_of(_VERSION, origin.sha256, origin.start, origin.end)[:32]}.flac"


def _run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    names = [_name(c.origin) if c.origin and c.origin_sound else "" for c in clips]
    pieces = {name: clip for name, clip in zip(names, clips, strict=True) if name}
    written = _CutWriter(context).write(pieces) if pieces else {}

    def with_audio(clip: Clip, name: str) -> Clip:
        blob, own = Blob(join(_folder(context), name)), written[name]
        flags = tuple(flag for flag in clip.flags if flag not in FILE_FLAGS)
        return replace(clip, blob=blob, sha256=own.sha256, sound=own.sound, flags=flags)

    # Only now has every clip a sound of its own, and a new threshold aligns nothing again.
    rows = (with_audio(c, n) if n else c for c, n in zip(clips, names, strict=True))
    flags_of = context.config.quality.flags_of
    return Result([row.flagged(*flags_of(row.sound)) if row.sound else row for row in rows])


class _CutWriter:
    def __init__(self, context: StageContext) -> None:
        self._work, self._store, self._folder = context, context.store, _folder(context)
        self._cache = Cache(context.store, context.config.output, "cuts", _WrittenCut)
        self._stamps = {entry.name: entry.stamp for entry in _files(context)}
        self._requests = REQUESTS_AT_ONCE if is_url(self._folder) else 1

    def write(self, pieces: dict[str, Clip]) -> dict[str, _WrittenCut]:
        """Writes the files that are missing or damaged, and returns all of them by name."""
        found = zip(pieces, map_threads(self._intact, pieces, self._requests), strict=True)
        written = {name: intact for name, intact in found if intact}
        due: defaultdict[object, list[Clip]] = defaultdict(list)
        for piece in sorted((pieces[n] for n in pieces if n not in written), key=reading_order):
            due[piece.blob, cast(Origin, piece.origin).id].append(piece)
        seconds = sum(piece.seconds for some in due.values() for piece in some)
        threads = min(core_count(), MAX_DECODERS)
        with (
            self._work.progress.task("Cutting", seconds) as advance,
            BlobReader(self._store, whole=True) as reader,
            ThreadPoolExecutor(threads) as pool,
        ):

            def cut_up(read: tuple[Sequence[Clip], bytes]) -> None:
                for name, own in map_threads(self._save, _encoded(*read), self._requests):
                    written[name] = own
                    advance(own.sound.seconds)

            reads = ((some, read_verified(reader, _whole(some[0]))) for some in due.values())
            list(map_ahead(pool, cut_up, reads, ahead=threads))
        return written

    def _intact(self, name: str) -> _WrittenCut | None:
        known = self._cache.get(name) if name in self._stamps else None
        if known and (known.stamp != self._stamps[name] or self._work.rehash):
            data = self._store.read(join(self._folder, name))
            if hashlib.sha256(data).hexdigest() != known.sha256:
                return None
            self._cache.put(name, replace(known, stamp=self._stamps[name]))
        return known

    def _save(self, made: tuple[str, bytes, AudioInfo]) -> tuple[str, _WrittenCut]:
        name, data, sound = made
        location = join(self._folder, name)
        if name in self._stamps and self._store.read(location) != data:
            self._store.journal.damaged.add(location)
        self._store.write(location, data)
        entry = self._store.stat(location)
        own = _WrittenCut(hashlib.sha256(data).hexdigest(), sound, entry.stamp if entry else None)
        self._cache.put(name, own)
        return name, own


def _whole(piece: Clip) -> Clip:
    return replace(piece, sha256=cast(Origin, piece.origin).sha256, sound=piece.origin_sound)


def _encoded(pieces: Sequence[Clip], data: bytes) -> Iterator[tuple[str, bytes, AudioInfo]]:
    origins = sorted((piece.origin for piece in pieces if piece.origin), key=lambda o: o.start)
    files = cut(data, cast(AudioInfo, pieces[0].origin_sound), ((o.start, o.end) for o in origins))
    return ((_name(origin), *file) for origin, file in zip(origins, files, strict=True))


CUTS: Stage[Clip, Clip] = Stage(
    name="cuts",
    description="Each piece of a recording written as a FLAC file, and each poor sound flagged.",
    record=Clip,
    run=_run,
    settings=lambda context: context.config.quality,
    version=_VERSION,
    files=lambda context: [(file.path, file.size, file.stamp) for file in _files(context)],
)
