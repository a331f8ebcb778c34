"""The `cuts` stage writes the audio of each piece that the `labels` stage cut from a recording."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from tahqiq.audio.cut import encode_cut
from tahqiq.audio.renditions import HIGHEST_CUT_RATE, Block, Rendition
from tahqiq.audio.stream import FILE_FLAGS
from tahqiq.config import Config
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Blob, Origin, Stretch
from tahqiq.core.parallel import map_ahead, map_threads
from tahqiq.core.results import Result
from tahqiq.core.sound import AudioInfo, sound_key
from tahqiq.listen.feed import SoundReader, decoder_count
from tahqiq.stages import durations
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Entry, Store, join
from tahqiq.store.backend import requests_at_once
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import reading_order
from tahqiq.store.roots import cuts_folder

_VERSION = 1
"""Raise it when a stretch comes to give other bytes."""
CUT_NAME = re.compile(r"[0-9a-f]{32}\.flac")


@dataclass(frozen=True, slots=True)
class _WrittenCut:
    sha256: str
    sound: AudioInfo
    stamp: str | None
    """While the file has this stamp, it need not be read."""


class _Stretch(NamedTuple):
    name: str
    blocks: list[Block]
    rate: int


def _folder(context: StageContext) -> str:
    """Returns one folder for the partition, so that a single listing shows any change."""
    return join(cuts_folder(context.config.output), context.partition.key)


def _files(context: StageContext) -> Sequence[Entry]:
    return context.store.list(_folder(context)).files


def _rendition(config: Config) -> Rendition:
    return Rendition.for_cutting(config.clips.keep_sample_rate)


def _name(
    config: Config, sha256: str | None, whole: AudioInfo | None, start: float, end: float
) -> str:
    """Names a cut for all that bears on its bytes. Its rate counts only if it is not the usual."""
    parts = [
        _VERSION,
        sound_key(sha256, is_as_played=bool(whole and whole.is_as_played)),
        start,
        end,
    ]
    if whole and (rate := _rendition(config).rate(whole.sample_rate)) > HIGHEST_CUT_RATE:
        parts.append(rate)
    return f"{digest_of(*parts)[:32]}.flac"


def _name_of(config: Config, piece: Clip) -> str:
    origin = _origin(piece)
    name = _name(config, origin.sha256, piece.origin_sound, origin.start, origin.end)
    taken = [s and (s.sha256, s.start, s.end) for s in (origin.taken_before, origin.taken_after)]
    return f"{digest_of(name, taken)[:32]}.flac" if origin.taken else name


def _origin(piece: Clip) -> Origin:
    return cast(Origin, piece.origin)


def _cache(store: Store, output: str) -> Cache[_WrittenCut]:
    return Cache(store, output, "cuts", _WrittenCut)


def known_sound(
    store: Store, config: Config, sha256: str, start: float, end: float
) -> AudioInfo | None:
    """Returns what was measured of a cut, if the cache still holds it. Nothing is decoded."""
    whole = durations.known_sound(store, config.output, sha256)
    found = _cache(store, config.output).get(_name(config, sha256, whole, start, end))
    return found.sound if found else None


def _run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    names = [_name_of(context.config, c) if c.origin and c.origin_sound else "" for c in clips]
    pieces = {name: clip for name, clip in zip(names, clips, strict=True) if name}
    written = _CutWriter(context, clips).write(pieces) if pieces else {}
    context.scratch.close()  # No later stage reads the sound.

    def with_audio(clip: Clip, name: str) -> Clip:
        blob, own = Blob(join(_folder(context), name)), written[name]
        flags = tuple(flag for flag in clip.flags if flag not in FILE_FLAGS)
        return replace(clip, blob=blob, sha256=own.sha256, sound=own.sound, flags=flags)

    # Only now has every clip a sound of its own, and a new threshold aligns nothing again.
    rows = (with_audio(c, n) if n else c for c, n in zip(clips, names, strict=True))
    flags_of = context.config.quality.flags_of
    return Result([row.flagged(*flags_of(row.sound)) if row.sound else row for row in rows])


class _CutWriter:
    def __init__(self, context: StageContext, clips: Sequence[Clip]) -> None:
        self._recordings = {(clip.origin or clip).id: clip for clip in clips}
        self._context, self._store, self._folder = context, context.store, _folder(context)
        self._cache = _cache(context.store, context.config.output)
        self._stamps = {entry.name: entry.stamp for entry in _files(context)}
        self._requests = requests_at_once(self._folder)

    def write(self, pieces: dict[str, Clip]) -> dict[str, _WrittenCut]:
        """Writes the files that are missing or damaged, and returns all of them by name."""
        found = zip(pieces, map_threads(self._intact, pieces, self._requests), strict=True)
        written = {name: intact for name, intact in found if intact}
        due: defaultdict[object, list[Clip]] = defaultdict(list)
        for piece in sorted((pieces[n] for n in pieces if n not in written), key=reading_order):
            due[piece.blob, _origin(piece).sha256].append(piece)
        seconds = sum(piece.seconds for some in due.values() for piece in some)
        decoders = decoder_count()
        writers = max(decoders, self._requests)
        with (
            self._context.progress.task("Cutting", seconds) as advance,
            SoundReader(self._store, self._context.scratch) as reader,
            # The pieces of a recording are read in turn, but encoded on all cores.
            ThreadPoolExecutor(writers) as writing,
            ThreadPoolExecutor(decoders) as decoding,
        ):

            def cut_up(stretches: Iterator[_Stretch]) -> None:
                for name, own in map_ahead(writing, self._save, stretches, ahead=writers):
                    written[name] = own
                    advance(own.sound.seconds)

            recordings = (self._stretches(reader, some) for some in due.values())
            list(map_ahead(decoding, cut_up, recordings, ahead=decoders))
        return written

    def _intact(self, name: str) -> _WrittenCut | None:
        known = self._cache.get(name) if name in self._stamps else None
        if known and (known.stamp != self._stamps[name] or self._context.rehash):
            data = self._store.read(join(self._folder, name))
            if hashlib.sha256(data).hexdigest() != known.sha256:
                return None
            self._cache.put(name, replace(known, stamp=self._stamps[name]))
        return known

    def _save(self, stretch: _Stretch) -> tuple[str, _WrittenCut]:
        name, (data, sound) = stretch.name, encode_cut(stretch.blocks, stretch.rate)
        location = join(self._folder, name)
        if name in self._stamps and self._store.read(location) != data:
            self._store.journal.damaged.add(location)
        self._store.write(location, data)
        entry = self._store.stat(location)
        own = _WrittenCut(hashlib.sha256(data).hexdigest(), sound, entry.stamp if entry else None)
        self._cache.put(name, own)
        return name, own

    def _stretches(self, reader: SoundReader, pieces: Sequence[Clip]) -> Iterator[_Stretch]:
        """Gives the sound of one recording's pieces. Each has the same whichever others are due."""
        pieces, config = sorted(pieces, key=lambda p: _origin(p).start), self._context.config
        rendition = _rendition(config)
        rate = rendition.rate(cast(AudioInfo, pieces[0].origin_sound).sample_rate)

        def taken(stretch: Stretch | None) -> list[Block]:
            if stretch is None:
                return []
            whole = self._recordings[stretch.id].whole
            return next(reader.stretches(whole, rendition, [stretch.steps(rate)]))

        origins = [*map(_origin, pieces)]
        ends = [(taken(origin.taken_before), taken(origin.taken_after)) for origin in origins]
        found = reader.stretches(pieces[0].whole, rendition, (own.steps(rate) for own in origins))
        return (
            _Stretch(_name_of(config, piece), [*before, *own, *after], rate)
            for piece, own, (before, after) in zip(pieces, found, ends, strict=True)
        )


CUTS: Stage[Clip, Clip] = Stage(
    name="cuts",
    description="Each piece of a recording written as a FLAC file, and each poor sound flagged.",
    record=Clip,
    run=_run,
    settings=lambda context: (context.config.quality, _rendition(context.config)),
    version=_VERSION,
    files=lambda context: [(file.path, file.size, file.stamp) for file in _files(context)],
)
