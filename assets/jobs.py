"""These are the jobs that the planner's tasks name."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from tahqiq.config import Config
from tahqiq.pipeline import planner
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.planner import Task

from . import tags
from .derived import CSPACE, exports, report
from .manifests import MANIFESTS, dataset_keys
from .models import evaluation, model
from .stages import stage_key


class Jobs:
    """No job selects a check, though each reports the checks that it runs.

    Dagster shows every selected check as failed when the run fails before reaching it.
    """

    def __init__(self, config: Config | None) -> None:
        self._datasets = datasets = dataset_keys(config)
        self._assets: dict[str, list[dg.AssetKey]] = {}
        self.definitions: list[Any] = []
        for chain in CHAINS:
            self._add(
                planner.preparing_job(chain),
                [stage_key(chain, stage.name) for stage in chain.stages()],
                "Brings one partition up to date. A stage that still holds is not redone.",
            )
            if chain.is_audio:
                description = "Stores one partition's share of the C-Space tensors."
                self._add(planner.encoding_job(chain), [stage_key(chain, CSPACE)], description)
        self._add(planner.PUBLISH, [MANIFESTS, *datasets.values()], "Publishes the datasets.")
        self._add(planner.EXPORT, [exports.key], "Writes the config's exports.")
        self._add(planner.REPORT, [report.key], "Writes the report.")
        self._add(planner.TRAIN, [model.key, evaluation.key], "Trains and scores the recognizer.")

    def _add(self, name: str, assets: list[dg.AssetKey], description: str) -> None:
        self._assets[name] = assets
        selection = dg.AssetSelection.assets(*assets).without_checks()
        self.definitions.append(dg.define_asset_job(name, selection, description=description))

    def assets_of(self, task: Task) -> list[dg.AssetKey]:
        """A dataset that joined the config since the graph was loaded has no asset yet."""
        if task.job == planner.PUBLISH:
            return [MANIFESTS, *(k for name, k in self._datasets.items() if name in task.datasets)]
        return self._assets[task.job][task.stages_done :]

    def request(self, task: Task, keys: Mapping[str, str], more: dict[str, str]) -> dg.RunRequest:
        """Returns the run for a task, given Dagster's key for each partition and more tags."""
        run_tags = {tags.SIGNATURE: task.signature[:16], **more}
        if task.datasets:
            run_tags[tags.DATASETS] = " ".join(task.datasets)
        if task.is_rehash:
            run_tags[tags.REHASH] = "true"
        return dg.RunRequest(
            job_name=task.job,
            partition_key=keys[task.key] if task.key else None,
            asset_selection=self.assets_of(task),
            asset_check_keys=[],
            tags=run_tags,
        )

    def includes(self, run: dg.DagsterRun) -> bool:
        """Tells Tahqiq's runs from those of users' own definitions."""
        selected = run.asset_selection or frozenset()
        is_on_ours = any(not selected.isdisjoint(assets) for assets in self._assets.values())
        return is_on_ours or run.job_name in self._assets
