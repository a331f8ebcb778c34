"""Offers each release of robot rollouts as a partition."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from tahqiq.config.robots import ReleaseConfig
from tahqiq.core.errors import BadInputError, ConfigError, ItemError
from tahqiq.core.items import Blob
from tahqiq.core.names import comma_separated, natural_order
from tahqiq.core.results import Note, Result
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
from tahqiq.robots.records import Rollout
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import Folders
from tahqiq.sources.hashing import FileDigest, Hasher
from tahqiq.sources.source import Source
from tahqiq.store import Entry, Store, join, name_of, parent_of

ONLY_RELEASE = "release"
MISSING_FILES = "missing_files"


class ReleaseSource(Source[ReleaseConfig, Rollout]):
    """Reads a release, given by its folder or `manifest.json`, or a folder of releases."""

    def __init__(self, settings: ReleaseConfig, store: Store) -> None:
        super().__init__(settings, store)
        self._files: dict[str, list[Entry]] = {}

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        top = release_root(path)
        if store.stat(join(top, MANIFEST)):
            return _is_release(store, top)
        verdicts = (_is_release(store, folder) for folder in Folders(store).subfolders(top))
        return next(verdicts, False) and all(verdicts)

    def names(self) -> list[str]:
        if not self._roots:
            raise ConfigError(
                f"Found no {MANIFEST} in {self.settings.path} or the folders in it. "
                "Give the folder of a release."
            )
        return sorted(self._roots, key=natural_order)

    def files(self, name: str) -> list[Entry]:
        if name not in self._files:
            self._files[name] = self._list_files(self._root(name))
        return self._files[name]

    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[Rollout]:
        manifest = read_manifest(self.store, self._root(context.partition.name))
        entries = {entry.path: entry for entry in files}
        right_size = set()
        for file in self._listed_files(manifest):
            with suppress(ItemError):
                right_size.add(file.require_size(entries.get(file.locate(manifest.root))))
        due = [entry for entry in files if entry in right_size]
        hashed = Hasher(context).hash_files(due, Checksums({}))
        rollouts = [self._rollout(manifest, id_, entries, hashed) for id_ in manifest.entries]
        return Result(rollouts, list(_notes(rollouts)))

    @cached_property
    def _roots(self) -> dict[str, str]:
        top = release_root(self.settings.path)
        if self.store.stat(join(top, MANIFEST)):
            return {ONLY_RELEASE: top}
        folders = self.folders.subfolders(top)
        return {name_of(f): f for f in folders if self.store.stat(join(f, MANIFEST))}

    def _root(self, name: str) -> str:
        if name not in self._roots:
            raise BadInputError(f"{self.settings.path} no longer holds the release {name!r}.")
        return self._roots[name]

    def _list_files(self, root: str) -> list[Entry]:
        wanted = {join(root, MANIFEST)}
        with suppress(BadInputError):
            manifest = read_manifest(self.store, root)
            wanted |= {join(root, file.path) for file in self._listed_files(manifest)}
        listings = map(self.folders.list, sorted({parent_of(location) for location in wanted}))
        return [entry for listing in listings for entry in listing.files if entry.path in wanted]

    def _files_of(self, episode: ListedEpisode) -> dict[str, ListedFile]:
        if self.settings.other_files == "ignored":
            return {CORE: episode.files[CORE]}
        return {CORE: episode.files[CORE], **episode.files}

    def _listed_files(self, manifest: ReleaseManifest) -> Iterator[ListedFile]:
        for episode_id in manifest.entries:
            with suppress(ItemError):
                yield from self._files_of(manifest.episode(episode_id)).values()

    def _rollout(
        self,
        manifest: ReleaseManifest,
        episode_id: str,
        entries: Mapping[str, Entry],
        hashed: Mapping[str, FileDigest],
    ) -> Rollout:
        source, root = self.settings.name, manifest.root
        # Two releases may well use the same episode ids.
        prefix = source if root == release_root(self.settings.path) else f"{source}/{name_of(root)}"
        rollout = Rollout(
            id=f"{prefix}/{episode_id}",
            source=source,
            blob=Blob(join(root, MANIFEST)),
            episode_id=episode_id,
        )
        try:
            episode = manifest.episode(episode_id)
            core = episode.files[CORE].path
            rollout = replace(
                rollout,
                blob=Blob(join(root, core)),
                method=episode.method,
                task=episode.task,
                core=core,
            )
            for name, file in self._files_of(episode).items():
                entry = entries.get(file.locate(root))
                if not entry and name != CORE and self.settings.other_files == "optional":
                    rollout = rollout.flagged(MISSING_FILES)
                    continue
                location = file.require_size(entry).path
                found = hashed[location]
                if found.sha256 is None:
                    raise file.unreadable()
                if name == CORE:
                    rollout = replace(rollout, sha256=found.sha256)
                file.require_hash(found.sha256)
                if name == OBSERVATIONS:
                    rollout = replace(
                        rollout, observations=Blob(location), observations_sha256=found.sha256
                    )
        except ItemError as error:
            return replace(rollout, rejection=error.rejection)
        return rollout


def _notes(rollouts: Sequence[Rollout]) -> Iterator[Note]:
    if partial := [rollout.episode_id for rollout in rollouts if MISSING_FILES in rollout.flags]:
        yield Note(
            "Files not there",
            f"{len(partial)} of {len(rollouts)} episodes lack a listed file besides the core, "
            f"such as the observations zip: {comma_separated(partial)}. "
            "Set `other_files: required` to reject them.",
        )


def _is_release(store: Store, folder: str) -> bool:
    """Tells whether it is a release, even a damaged one, whose fault must be reported."""
    try:
        read_manifest(store, folder)
    except BadInputError:
        location = join(folder, MANIFEST)
        start = store.read(location, size=1 << 16) if store.stat(location) else b""
        return b"astra.robodojo" in start or b'"episode_id"' in start
    return True
