"""`Release` reads a release of robot rollouts in place."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, Literal

from tahqiq.core.digests import sha256_of
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Reason
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.rows import ReleaseRow
from tahqiq.datasets.published import is_dataset
from tahqiq.datasets.selection import Rows, raw_location, select_for_loader
from tahqiq.datasets.versions import CARD
from tahqiq.robots.documents import incomplete
from tahqiq.robots.episode import Episode
from tahqiq.robots.manifest import (
    CORE,
    MANIFEST,
    OBSERVATIONS,
    ListedEpisode,
    ListedFile,
    ReleaseManifest,
    read_manifest,
    release_root,
)
from tahqiq.store import Entry, Store


@dataclass(frozen=True, slots=True)
class FileProblem:
    episode_id: str
    reason: Reason
    detail: str


class Release:
    """Serves a release's episodes, or those in one split of a published dataset.

    `path` is a release's folder, a dataset or its folder, or rows such as its `train.jsonl`.
    It holds no open file, and can be sent to worker processes.
    """

    def __init__(self, path: Rows, split: str | None = None, *, store: Store | None = None) -> None:
        self._store = store or Store()
        self._verified: set[tuple[Entry, str]] = set()
        location = raw_location(path)
        if location is None or is_dataset(self._store, location):
            self._episodes = dict(_published(self._store, path, split))
        elif split:
            raise BadInputError(
                f"{location} has no {CARD}, and so no splits. Give OUTPUT/manifests/DATASET."
            )
        else:
            manifest = read_manifest(self._store, release_root(location))
            self._episodes = {id_: (manifest, id_) for id_ in manifest.entries}

    def __len__(self) -> int:
        return len(self._episodes)

    def __iter__(self) -> Iterator[str]:
        """Yields the ids that `open` takes."""
        return iter(self._episodes)

    def select(self, method: str | None = None, task: str | None = None) -> list[dict[str, Any]]:
        """Returns copies of the manifest's entries, with every field that it gives them."""
        entries = ((id_, found.entries[own]) for id_, (found, own) in self._episodes.items())
        return [
            copy.deepcopy(entry) | {"episode_id": id_}
            for id_, entry in entries
            if method in (None, entry.get("method")) and task in (None, entry.get("task"))
        ]

    def open(self, episode_id: str, verify: bool | Literal["lazy"] = "lazy") -> Episode:
        """Opens the episode, to use in a `with` block.

        By default a zip is hashed before the first read from it. With True, every file that is
        there is hashed now; with False, only sizes are compared. A good hash is remembered.
        """
        if episode_id not in self._episodes:
            raise KeyError(f"There is no episode {episode_id!r}. `select()` lists those there are.")
        manifest, own_id = self._episodes[episode_id]
        files = _EpisodeFiles(self._store, manifest.root, manifest.episode(own_id), self._verified)
        if verify is True:
            for name in filter(files.is_there, files.listed.files):
                files.verify(name)
        return Episode(partial(files.open, verify=bool(verify)))

    def verify_files(self, include_observations: bool = False) -> list[FileProblem]:
        """Lists every problem that comparing sizes, and then hashing anew, finds."""

        def problems_of(episode_id: str) -> list[FileProblem]:
            manifest, own_id = self._episodes[episode_id]
            try:
                files = _EpisodeFiles(self._store, manifest.root, manifest.episode(own_id), set())
            except ItemError as error:
                return [FileProblem(episode_id, error.rejection.reason, str(error))]
            problems = []
            for name in files.listed.files:
                try:
                    if include_observations or name != OBSERVATIONS:
                        files.verify(name, fresh=True)
                except ItemError as error:
                    problems.append(FileProblem(episode_id, error.rejection.reason, str(error)))
            return problems

        return [p for found in map_threads(problems_of, self, core_count()) for p in found]


@dataclass(frozen=True)
class _EpisodeFiles:
    """Opens and verifies the files of one episode."""

    store: Store
    root: str
    listed: ListedEpisode
    verified: set[tuple[Entry, str]]

    def is_there(self, name: str) -> bool:
        return self.store.stat(self.listed.files[name].locate(self.root)) is not None

    def open(self, name: str, verify: bool) -> tuple[BinaryIO, str]:
        if name not in self.listed.files:
            raise incomplete(f"{MANIFEST} lists no {name} for this episode. Use its previews.")
        entry = self.verify(name) if verify else self._sized(self.listed.files[name])
        # Hashing has brought a remote file into the local cache. Else only its parts are fetched.
        opener = self.store.open_whole if verify else self.store.open
        return opener(entry.path), entry.path

    def verify(self, name: str, fresh: bool = False) -> Entry:
        file = self.listed.files[name]
        entry = self._sized(file)
        if (entry, file.sha256) not in self.verified:
            try:
                opener = self.store.open if fresh else self.store.open_whole
                file.require_hash(sha256_of(opener(entry.path)))
            except (FileNotFoundError, PermissionError) as error:
                raise file.unreadable() from error
            self.verified.add((entry, file.sha256))
        return entry

    def _sized(self, file: ListedFile) -> Entry:
        return file.require_size(self.store.stat(file.locate(self.root)))


def _published(
    store: Store, source: Rows, split: str | None
) -> Iterator[tuple[str, tuple[ReleaseManifest, str]]]:
    """Yields a split's episodes. In a dataset of several releases, ids start with the folder."""
    manifests: dict[str, ReleaseManifest] = {}
    for _, row in select_for_loader(source, split, store).kept(ReleaseRow):
        root, own_id = row.path.removesuffix(f"/{row.core}"), row.episode_id
        if root not in manifests:
            manifests[root] = read_manifest(store, root)
        manifest = manifests[root]
        is_listed = own_id in manifest.entries
        if not is_listed or manifest.episode(own_id).files[CORE].sha256 != row.sha256:
            raise BadInputError(
                f"{root}/{MANIFEST} no longer lists {own_id} as it was verified. Run Tahqiq again."
            )
        yield row.id.partition("/")[2], (manifest, own_id)
