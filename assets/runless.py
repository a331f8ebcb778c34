"""Work that the store holds and Dagster's history lacks is reported as events without a run.

That is work done through the library, on another machine or before the history was lost, and
output that holds again since the change that failed a run was taken back.
"""

from collections.abc import Iterator, Mapping
from functools import cache

import dagster as dg

from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.manifests import checks_of
from tahqiq.pipeline.planner import Planner

from . import metadata
from .jobs import Jobs
from .manifests import MANIFESTS, dataset_keys
from .partitions import PARTITIONS
from .stages import stage_key

_FOUND = "It is up to date in the output, so no run was needed."


def runless_events(
    instance: dg.DagsterInstance, planner: Planner, jobs: Jobs, keys: Mapping[str, str]
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """Yields the events. Call it after `planner.due`, while none of Tahqiq's runs is open."""

    @cache
    def recorded(asset: dg.AssetKey) -> set[str | None]:
        if partitions := PARTITIONS.get(asset.path[0]):
            found = instance.get_status_by_partition(asset, list(keys.values()), partitions) or {}
            return {key for key, status in found.items() if status and status.name != "FAILED"}
        for entry in (record.asset_entry for record in instance.get_asset_records([asset])):
            made, run = entry.last_materialization, instance.get_run_by_id(entry.last_run_id or "")
            if made and (run is None or run.is_success or run.run_id == made.run_id):
                return {None}
        return set()

    for key, state in planner.states.items():
        for receipt in state.receipts:
            asset = stage_key(chain_of(state.partition.source), receipt.stage)
            if keys[key] not in recorded(asset):
                yield dg.AssetMaterialization(asset, _FOUND, metadata.of_stage(receipt), keys[key])
    own = dataset_keys(planner.project.config)
    for task in planner.current:
        partition = keys[task.key] if task.key else None
        for asset in jobs.assets_of(task):
            datasets = [d for d in planner.datasets if asset in (MANIFESTS, own[d.name])]
            if partition in recorded(asset) or any(d.name not in task.datasets for d in datasets):
                continue
            published = [found for dataset in datasets if (found := dataset.published())]
            shown = metadata.of_datasets(published) if published else {}
            yield dg.AssetMaterialization(asset, _FOUND, shown, partition)
            # The published files are the very ones that passed these checks.
            for name in checks_of(*(d.builder for d in datasets)) if datasets else ():
                yield dg.AssetCheckEvaluation(asset, name, passed=True, metadata={})
