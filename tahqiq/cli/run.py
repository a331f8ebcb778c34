"""`tahqiq run`: starts a Dagster run for each thing that is stale, and for nothing else."""

import difflib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from tahqiq.cli import summary
from tahqiq.cli.terminal import err, terminal_progress
from tahqiq.config import Config, load_config, parse_config
from tahqiq.config.find import CONFIG_NAME, LAST_RUN_NAME, find_config, is_config
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline import orders
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.orders import Order
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import PartitionState, Status
from tahqiq.store import Store, join, resolve

if TYPE_CHECKING:
    from tahqiq.cli.launcher import Launcher


def config_for(path: str | None, output: str | None = None) -> Config:
    """`path` is a config, or a corpus that needs none."""
    if path is None or is_config(path) or Path(path, CONFIG_NAME).is_file():
        config = load_config(find_config(path))
    else:
        config = parse_config({"sources": detect_sources(Store(), resolve(path))})
    return config.model_copy(update={"output": resolve(output)}) if output else config


def run(config: Config, only: Sequence[str] = (), *, rehash: bool = False) -> bool:
    """Whether all went well."""
    project = Project(config, progress=terminal_progress())
    keys = _chosen_keys(project, only)
    home = StateFolder.of(config)
    if home.is_running("run"):
        err.print(f"Waiting for another run on {config.output} to finish.")
    with home.lock("run"):
        return _Run(project, _remember(project), keys, rehash).carry_out()


def _chosen_keys(project: Project, only: Sequence[str]) -> set[str]:
    """Each of `only` is a key, a partition's own name, or a source's name."""
    names = {
        p.key: (p.key, f"{p.source.name}/{p.name}", p.name, p.source.name)
        for p in project.partitions()
    }
    chosen = set()
    for wanted in only:
        matches = {key for key, known in names.items() if wanted.rstrip("/") in known}
        if not matches:
            close = difflib.get_close_matches(wanted, names, n=3, cutoff=0)
            raise ConfigError(f"No partition is named {wanted!r}. The nearest: {', '.join(close)}")
        chosen |= matches
    return chosen or set(names)


def _remember(project: Project) -> str:
    """Saves the settings beside the output, where the other commands find them."""
    config = project.config
    location = join(config.output, LAST_RUN_NAME)
    changed = config.model_dump(mode="json", exclude_defaults=True)
    settings = {"version": config.version, "output": config.output, **changed}
    for source, given in zip(config.sources, settings["sources"], strict=True):
        given["kind"] = source.kind
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    project.store.write(
        location, f"# Written by each run: the settings that it used.\n{text}".encode()
    )
    return location


class _Run:
    def __init__(self, project: Project, config_path: str, keys: set[str], rehash: bool) -> None:
        self._project = project
        self._config_path = config_path
        self._keys = keys
        self._rehash = rehash
        self._states = project.survey()
        self._has_launched = False
        self._has_failed = False

    @cached_property
    def _launcher(self) -> "Launcher":
        from tahqiq.cli.launcher import Launcher  # a run with nothing to do needs no Dagster

        launcher = Launcher(self._project, self._config_path, rehash=self._rehash)
        launcher.register(self._states)
        self._has_launched = True
        return launcher

    def carry_out(self) -> bool:
        self._prepare()
        datasets = DatasetState.of(self._project, self._states)
        ready = list(filter(self._is_ready, datasets))
        self._launch("Publishing", orders.to_publish(ready))
        self._has_failed |= bool(orders.to_publish(ready))  # the store has the last word
        is_encoded = self._encode()
        derived = DerivedOutputs(self._project, datasets)
        self._launch("Writing exports and the report", orders.to_hand_over(derived))
        if self._has_launched:
            self._launcher.record_unseen(self._states, with_cspace=is_encoded)
        else:
            err.print("Nothing has changed.")
        summary.show_outcome(derived)
        return not self._has_failed

    def _prepare(self) -> None:
        due = [
            state
            for state in self._states
            if state.partition.key in self._keys
            and (self._rehash or state.status is not Status.DONE)
        ]
        if not due:
            return
        finished: dict[str, PartitionState] = {}
        sizes = [self._project.size(state.partition) + 1 for state in due]
        with self._project.progress.task(f"Partitions ({len(due):,})", sum(sizes)) as advance:
            failures = self._launcher.launch([orders.to_prepare(state) for state in due])
            for failure, state, size in zip(failures, due, sizes, strict=True):
                finished[state.partition.key] = after = self._project.state(state.partition)
                summary.show_partition(after, failure or after.problem)
                self._has_failed |= after.problem is not None or failure is not None
                advance(size)
        self._states = [finished.get(state.partition.key, state) for state in self._states]

    def _is_ready(self, dataset: DatasetState) -> bool:
        """Partitions that `--only` left for later are no failure: their dataset just waits."""
        return dataset.can_publish or any(s.partition.key in self._keys for s in dataset.missing)

    def _encode(self) -> bool:
        plan = tensor_plan(self._project)
        plan.prune()
        due = orders.to_encode(plan, self._states, rehash=self._rehash)
        if due:
            try:
                plan.check_disk()
            except ConfigError as error:  # the datasets are published, and still worth handing over
                err.print(str(error), style="red")
                self._has_failed = True
                return False
            err.print(plan.forecast)
        return self._launch("C-Space", due)

    def _launch(self, description: str, due: Sequence[Order]) -> bool:
        if not due:
            return True
        is_well = True
        with self._project.progress.task(description, len(due)) as advance:
            for failure in self._launcher.launch(due):
                if failure:
                    err.print(failure, style="red")
                    is_well = False
                advance(1)
        self._has_failed |= not is_well
        return is_well
