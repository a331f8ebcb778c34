"""Remembers how the bytes that decisions name sounded, so that a decision outlives those bytes.

The cache and the published versions know that only until `tahqiq gc` frees them. So what they
tell is saved beside the review files, in files that are only ever added.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tahqiq.config import Config
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.sound import AudioInfo
from tahqiq.datasets.published import LISTS, Dataset
from tahqiq.datasets.versions import Versions
from tahqiq.labels.decisions import Action, Interval, ReviewDecision
from tahqiq.stages import cuts, durations
from tahqiq.stages.review_files import review_folder
from tahqiq.store import Entry, Store, join

_JSON = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")
_SHA256 = re.compile(rb'"([0-9a-f]{64})"')


class DecidedSound(BaseModel):
    """Holds what is known of the bytes that a decision names."""

    model_config = _JSON

    sha256: str
    """It is that of the recording."""
    cut: Interval | None = None
    """The bytes were the file of this cut, and not the recording itself."""
    ids: tuple[str, ...] = ()
    """The recording, or one of its pieces, has had each of these ids."""
    seconds: float = 0.0
    """It is 0 while the sound is not known."""
    level_db: float = 0.0
    fingerprint: bytes = b""
    searched: str = ""
    """It digests the names of the versions that could tell no more."""

    @property
    def is_complete(self) -> bool:
        return bool(self.ids and self.seconds)

    def also_at(self, *ids: str) -> Self:
        return self.model_copy(update={"ids": tuple(sorted({*self.ids, *ids}))})

    def is_exactly(self, sound: AudioInfo) -> bool:
        own = self.seconds, self.level_db, self.fingerprint
        return own == (sound.seconds, sound.level_db, sound.fingerprint)


class _SoundsFile(BaseModel):
    model_config = _JSON

    format_version: Literal[1]
    sounds: dict[str, DecidedSound] = {}
    """They are keyed on the hashes that decisions name."""
    cuts: dict[str, bytes] = {}
    """These are the fingerprints of the spans that were decided on."""


class DecidedSounds:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._folder = join(review_folder(config.output), "sounds")
        self._new = _SoundsFile(format_version=1)
        self._sounds: dict[str, DecidedSound] = {}
        self._cuts: dict[str, bytes] = {}
        for entry in store.list(self._folder).files:
            if entry.name.endswith(".json") and not entry.name.startswith("."):
                file = _read(store, entry)
                for name, sound in file.sounds.items():
                    known = self._sounds.get(name, sound)
                    best = known if known.is_complete else sound
                    self._sounds[name] = best.also_at(*known.ids, *sound.ids)
                self._cuts |= file.cuts

    def of(self, decision: ReviewDecision) -> DecidedSound:
        return self._sounds.get(decision.sha256) or DecidedSound(sha256=decision.sha256)

    def fingerprint(self, sha256: str, edges: Interval) -> bytes:
        """Returns that of a span of a recording, if the span was ever written as a cut."""
        name = f"{sha256} {edges[0]:.3f}-{edges[1]:.3f}"
        if name not in self._cuts:
            sound = cuts.known_sound(self._store, self._config, sha256, *edges)
            if sound is None:
                return b""
            self._cuts[name] = self._new.cuts[name] = sound.fingerprint
        return self._cuts[name]

    def trace(self, decisions: Sequence[ReviewDecision], clips: Sequence[Clip] = ()) -> None:
        """Finds out about the hashes that are not fully known, from `clips` or from the output."""
        rows = _rows_of(clips, {d.sha256 for d in decisions if not self.of(d).is_complete})
        due = {
            decision.sha256: decision
            for decision in decisions
            if not self.of(decision).is_complete
            and (decision.sha256 in rows or self.of(decision).searched != self._versions_digest)
        }
        sources = {source.name for source in self._config.sources}
        found = {}
        for name, decision in due.items():
            known = rows.get(name) or self.of(decision)
            if decision.id and decision.id.partition("/")[0] in sources:
                known = known.also_at(decision.id)
            found[name] = self._measured(known)
        wanted = {name for name, known in found.items() if not known.is_complete}
        found |= {name: self._measured(known) for name, known in self._published(wanted)}
        for name, known in found.items():
            searched = "" if known.is_complete else self._versions_digest
            self._put(name, known.model_copy(update={"searched": searched}))

    def note(self, decision: ReviewDecision, recording_id: str) -> None:
        """Takes in where a decision was applied, and how its cut sounds, once that is written."""
        known = self.of(decision)
        self._put(decision.sha256, known.also_at(recording_id))
        edges = known.cut or decision.edges
        if edges and decision.action != Action.REJECT:
            self.fingerprint(known.sha256, edges)

    def save(self) -> None:
        if self._new.sounds or self._new.cuts:
            data = self._new.model_dump_json(exclude_defaults=True)
            name = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{digest_of(data)[:8]}.json"
            self._store.write(join(self._folder, name), data.encode())
            self._new = _SoundsFile(format_version=1)

    def _put(self, name: str, sound: DecidedSound) -> None:
        if sound != self._sounds.get(name):
            self._sounds[name] = self._new.sounds[name] = sound

    def _measured(self, known: DecidedSound) -> DecidedSound:
        sound = durations.known_sound(self._store, self._config.output, known.sha256)
        if sound is None:
            return known
        traits = ("seconds", "level_db", "fingerprint")
        return known.model_copy(update={name: getattr(sound, name) for name in traits})

    @cached_property
    def _versions(self) -> list[str]:
        """Lists the folders of all published versions, each dataset's from the newest."""
        folders = self._store.list(join(self._config.output, "manifests")).folders
        every = (Versions(self._store, folder) for folder in folders)
        return [own.location(name) for own in every for name in reversed(own.published())]

    @cached_property
    def _versions_digest(self) -> str:
        return digest_of([version.rpartition("/")[2] for version in self._versions])[:16]

    def _published(self, hashes: set[str]) -> Iterator[tuple[str, DecidedSound]]:
        """Searches the manifests for rows that had these hashes, or were cut from them."""
        left = {name.encode() for name in hashes}
        for version in self._versions if left else ():
            with suppress(BadInputError):  # A damaged version tells nothing.
                dataset = Dataset.open(version, self._store)
                for list_ in LISTS if dataset.is_speech else ():
                    for line in dataset.lines_as_written(f"{list_}.jsonl"):
                        for name in left.intersection(_SHA256.findall(line)):
                            left.remove(name)
                            yield name.decode(), _sound_in(json.loads(line), name.decode())
                        if not left:
                            return


def _sound_in(row: dict[str, Any], sha256: str) -> DecidedSound:
    if not (origin := row.get("origin")):
        return DecidedSound(sha256=sha256, ids=(row["id"],))
    cut = None if origin["sha256"] == sha256 else (origin["start"], origin["end"])
    return DecidedSound(sha256=origin["sha256"], ids=(origin["id"],), cut=cut)


def _rows_of(clips: Iterable[Clip], hashes: set[str]) -> dict[str, DecidedSound]:
    return {
        name: _sound_in({"id": clip.id, "origin": clip.origin and asdict(clip.origin)}, name)
        for clip in clips
        for name in (clip.sha256, clip.origin and clip.origin.sha256)
        if name in hashes
    }


_parsed: dict[Entry, _SoundsFile] = {}


def _read(store: Store, entry: Entry) -> _SoundsFile:
    if entry not in _parsed:
        try:
            _parsed[entry] = _SoundsFile.model_validate_json(store.read(entry.path))
        except ValidationError as error:
            raise ConfigError(
                f"{entry.path} is damaged, or was saved by a newer Tahqiq. It ties decisions to "
                "their sound, so restore it. If you delete it, runs name the decisions that lapse."
            ) from error
    return _parsed[entry]
