"""Finds and frees the versions, cuts, tables and cache entries that nothing needs any more.

Whatever a run may be working on is left alone: a partition or dataset that is out of date, and
every file that changes after the search began. Files go in an order that a kill may break off
anywhere, as nothing that stays ever names one that has gone.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import counted
from tahqiq.core.parallel import map_threads
from tahqiq.datasets.published import LISTS, Dataset, dataset_folder
from tahqiq.datasets.versions import CARD, Versions
from tahqiq.pipeline.cache_use import load_cache_use
from tahqiq.pipeline.exported_cuts import cuts_named_by, exports_near
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.stages.cuts import CUT_NAME, CUTS
from tahqiq.store import Entry, join, name_of, parent_of, relative_to
from tahqiq.store.backend import requests_at_once
from tahqiq.store.cache import cache_folder, entry_of
from tahqiq.store.roots import CUTS_ROOT, cuts_folder

_NOT_OF_STAGES = ("benchmarks", "cspace")
"""No table records which entries of these caches it uses, so they all stay."""


@dataclass(frozen=True, kw_only=True)
class OldVersion:
    dataset: str
    version: str
    files: Sequence[Entry]


@dataclass(frozen=True, kw_only=True)
class Garbage:
    versions: Sequence[OldVersion]
    cuts: Sequence[Entry]
    tables: Sequence[Entry]
    """They are of partitions that are gone."""
    cache_entries: Sequence[Entry]
    spared: Sequence[str]
    """Each sentence says what stays, and why."""

    @property
    def files(self) -> list[Entry]:
        in_versions = (file for old in self.versions for file in old.files)
        return [*in_versions, *self.cuts, *self.tables, *self.cache_entries]


def find_garbage(project: Project, keep: int = 1) -> Garbage:
    """Deletes nothing. Each dataset keeps its `keep` newest versions, and those that are pinned."""
    return _Search(project, keep).garbage()


def collect(project: Project, garbage: Garbage) -> None:
    """Deletes what `find_garbage` found. Hold the `run` lock from then on, where there is one."""
    store, output = project.store, project.config.output
    are_cuts_unused = True
    for old in garbage.versions:
        versions = Versions(store, dataset_folder(output, old.dataset))
        is_unchanged = set(store.walk(versions.location(old.version))) == set(old.files)
        if not is_unchanged or old.version in (*versions.pinned(), _current(versions)):
            are_cuts_unused = False  # It has been pinned or published since, and needs its own.
            continue
        for file in sorted(old.files, key=lambda file: file.name != CARD):  # No reader opens half.
            store.delete(file.path)
        store.remove_empty_folders(versions.location(old.version))

    def delete(file: Entry) -> None:
        if (now := store.stat(file.path)) and now.stamp == file.stamp:
            store.delete(file.path)

    cuts = garbage.cuts if are_cuts_unused else ()
    files = [*cuts, *garbage.tables, *garbage.cache_entries]
    with project.progress.task("Deleting", len(files)) as advance:
        for _ in map_threads(delete, files, requests_at_once(output)):
            advance(1)
    for folder in {parent_of(file.path) for file in garbage.tables}:
        store.remove_empty_folders(folder)
    store.discard_partials(output)
    _sign_cuts(project)


def _sign_cuts(project: Project) -> list[PartitionState]:
    """Runs `cuts` wherever it is the next stage, and returns the state of every partition.

    That stage signs the listing of its folder, which deleting changes. It also writes again a file
    that a run elsewhere has taken up meanwhile.
    """
    states = []
    for state in project.survey():
        if state.next_stage == CUTS.name and state.is_worth_a_run:
            with suppress(BadInputError):  # The state will tell of it.
                project.run_stage(state.partition, CUTS.name)
            state = project.state(state.partition)
        states.append(state)
    return states


def _current(versions: Versions) -> str | None:
    if not versions.store.stat(join(versions.folder, CARD)):
        return None
    return Dataset.open(versions.folder, versions.store).card.version


class _Search:
    def __init__(self, project: Project, keep: int) -> None:
        self._project, self._keep = project, keep
        self._store, self._output = project.store, project.config.output
        self._stages = join(self._output, "stages")
        # They are listed before anything is read, so what a run writes meanwhile is in no list.
        self._cuts = self._store.walk(cuts_folder(self._output))
        self._tables = self._store.walk(self._stages)
        self._cache = self._store.walk(cache_folder(self._output))
        # A collection that was killed has left the listing of some cuts unsigned.
        self._datasets = DatasetState.of(project, _sign_cuts(project))
        self._settled = [dataset for dataset in self._datasets if _is_settled(dataset)]
        self._states = {s.partition.key: s for dataset in self._settled for s in dataset.states}
        self._spared = [
            f"{dataset.name} is not up to date, so its files and the cache stay. "
            "Run `tahqiq run` first."
            for dataset in self._datasets
            if dataset not in self._settled
        ]

    def garbage(self) -> Garbage:
        old = [version for dataset in self._settled for version in self._old_versions(dataset)]
        tables = [file for file in self._tables if self._owner(file, self._stages) == ""]
        are_all_settled = len(self._settled) == len(self._datasets)
        return Garbage(
            versions=old,
            cuts=self._unused_cuts(old),
            tables=tables,
            cache_entries=self._unused_entries(tables) if are_all_settled else [],
            spared=self._spared,
        )

    @cached_property
    def _sources(self) -> set[str]:
        """Names those that a settled dataset has or had, and that no other dataset uses."""
        own: set[str] = set()
        others = {s.partition.source.name for d in self._datasets for s in d.states}
        others -= {state.partition.source.name for state in self._states.values()}
        settled = {dataset.folder for dataset in self._settled}
        for versions in self._all_versions:
            for name in versions.published():
                with suppress(BadInputError):
                    card = Dataset.open(versions.location(name), self._store).card
                    names = (source["name"] for source in card.settings["sources"])
                    (own if versions.folder in settled else others).update(names)
        return own - others

    @cached_property
    def _all_versions(self) -> list[Versions]:
        """Includes the datasets that other configs publish into this output."""
        folders = self._store.list(join(self._output, "manifests")).folders
        return [Versions(self._store, folder) for folder in folders]

    def _owner(self, file: Entry, top: str) -> str | None:
        """Gives its partition's key, "" if that is gone, or None if it is of no settled source."""
        key = relative_to(parent_of(file.path), top)
        if key.partition("/")[0] not in self._sources:
            return None
        return key if key in self._states else ""

    def _old_versions(self, dataset: DatasetState) -> Iterator[OldVersion]:
        versions = dataset.versions
        published, pinned = versions.published(), versions.pinned()
        wanted = {*published[-self._keep :], _current(versions)}
        for name in versions.written():
            if name in pinned:
                self._spared.append(f"Version {name} of {dataset.name} is pinned, and stays.")
            elif name not in wanted:
                files = self._store.walk(versions.location(name))
                yield OldVersion(dataset=dataset.name, version=name, files=files)

    def _unused_cuts(self, old: Sequence[OldVersion]) -> list[Entry]:
        unused = {}
        for file in (file for file in self._cuts if CUT_NAME.fullmatch(file.name)):
            key = self._owner(file, cuts_folder(self._output))
            if key is not None and not (key and self._states[key].failed):
                unused[file.path] = file
        going = {(version.dataset, version.version) for version in old}
        for versions in self._all_versions if unused else ():
            for name in versions.published():
                if (name_of(versions.folder), name) not in going:
                    for path in self._paths_in(versions.location(name)):
                        unused.pop(path, None)
        for export in exports_near(self._output) if unused else ():
            named = cuts_named_by(self._store, export)
            if needed := [path for path, file in unused.items() if file.name in named]:
                self._spared.append(
                    f"The export in {export} needs {counted(len(needed), 'old cut')}. "
                    "To free them, delete it or export it again."
                )
                unused = {path: file for path, file in unused.items() if file.name not in named}
        return [*unused.values()]

    def _paths_in(self, version: str) -> set[str]:
        try:
            cuts = {CUTS_ROOT: cuts_folder(self._output)}
            dataset = Dataset.open(version, self._store)
            dataset = dataset.at({**dataset.card.roots, **cuts})
            lists = LISTS if dataset.card.pieces else ()
            return {row.path for name in lists for row in dataset.records(name)}
        except BadInputError as error:
            raise BadInputError(
                f"Nothing was deleted, as the cuts that {version} needs cannot be told: {error} "
                "Or delete that folder."
            ) from error

    def _unused_entries(self, going: Sequence[Entry]) -> list[Entry]:
        """Spares what any table that stays has used. One that does not say spares all before it."""
        used: set[str] = set()
        unknown_until = -math.inf
        for table in set(self._tables).difference(going):
            if (entries := load_cache_use(self._store, table.path)) is None:
                unknown_until = max(unknown_until, table.modified)
            used.update(map(entry_of, entries or ()))
        top = cache_folder(self._output)
        known = {relative_to(f.path, top): f for f in self._cache if f.modified > unknown_until}
        return [
            file
            for name, file in known.items()
            if entry_of(name) not in used and not name.startswith(_NOT_OF_STAGES)
        ]


def _is_settled(dataset: DatasetState) -> bool:
    is_at_work = any(state.status is Status.STALE for state in dataset.states)
    return not is_at_work and dataset.artifact.is_current()
