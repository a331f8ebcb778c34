"""`tahqiq run` starts a Dagster run for each thing that is stale, and for nothing else."""

import difflib
from collections.abc import Sequence
from pathlib import Path

import yaml

from tahqiq.cli import summary
from tahqiq.cli.instance import open_instance
from tahqiq.cli.notes import detected_sources
from tahqiq.cli.terminal import err, terminal_progress
from tahqiq.config import Config, load_config, parse_config
from tahqiq.config.find import CONFIG_NAME, find_config, find_review, is_config
from tahqiq.config.load import LAST_RUN_NAME
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.derived import DerivedOutputs, published_datasets, tensor_plan
from tahqiq.pipeline.planner import Planner, RunHistory
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.store import Store, join, resolve


def config_for(path: str | None, output: str | None = None) -> Config:
    """Loads the config at `path`, or makes one for the corpus there."""
    changes = {"output": resolve(output)} if output else {}
    if path is None or is_config(path) or Path(path, CONFIG_NAME).is_file():
        return load_config(find_config(path)).model_copy(update=changes)
    config = parse_config({"sources": detected_sources(resolve(path)), **changes})
    return config.model_copy(update={"review": find_review(config.output)})


def run(
    config: Config, only: Sequence[str] = (), *, rehash: bool = False, allow_missing: bool = False
) -> bool:
    """Returns whether all went well."""
    allowed = {"allow_missing": config.allow_missing or allow_missing}
    project = Project(config.model_copy(update=allowed), progress=terminal_progress())
    keys = _chosen_keys(project, only)
    folder = StateFolder.of(config)
    with folder.turn_to_run(err.print):
        config_path = _save_settings(config, project.store)  # The flag is for this run alone.
        planner = Planner(project, keys, rehash=keys if rehash else ())
        before = published_datasets(project)
        is_well = True
        if any(planner.due(RunHistory())):
            from tahqiq.cli.launcher import Launcher  # A run with nothing to do needs no Dagster.

            with open_instance(config, config_path) as instance:
                is_well = Launcher(planner, instance).run()
            project.tell_damage()
        else:
            err.print("Nothing has changed.")
        summary.show_outcome(DerivedOutputs(project, planner.datasets))
        if config.cspace.reciters:
            plan = tensor_plan(project)
            for warning in plan.choice.warnings:
                err.print(warning, style="yellow")
            if plan.is_misaimed:
                err.print(plan.forecast, style="yellow")
        summary.show_changes(before, published_datasets(project))
        return is_well


def _chosen_keys(project: Project, only: Sequence[str]) -> set[str]:
    """Finds the partitions. Each of `only` is a key, a partition's own name, or a source's name."""
    names = {
        p.key: (p.key, p.label, f"{p.source.name}/{p.name}", p.name, p.source.name)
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


def _save_settings(config: Config, store: Store) -> str:
    """Saves the settings beside the output, where the other commands find them."""
    location = join(config.output, LAST_RUN_NAME)
    changed = config.model_dump(mode="json", exclude_defaults=True)
    settings = {"version": config.version, "output": config.output, **changed}
    for source, given in zip(config.sources, settings["sources"], strict=True):
        given["kind"] = source.kind
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    store.write(location, f"# Written by each run: the settings that it used.\n{text}".encode())
    return location
