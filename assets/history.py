"""Dagster's records of runs are read here, for the planner. The store alone says what is done."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import dagster as dg

from tahqiq.pipeline import planner
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.planner import RunHistory, Task
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import PartitionState

from .failures import MAY_PASS
from .jobs import Jobs
from .manifests import DATASETS_TAG, MANIFESTS
from .stages import PARTITIONS

PARTITION_TAG = "dagster/partition"
SIGNATURE_TAG = "tahqiq/order"
OWNER_TAG = "tahqiq/command"
"""A run with this tag lives only as long as its `StateFolder.owner` holds the `run` lock."""

TRIES_AN_HOUR = 3
"""A task gets this many tries where its runs crash, or meet a fault that may pass."""

_UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("NOT_STARTED", "QUEUED", "STARTING", "STARTED", "CANCELING")
]


def tags_of(task: Task) -> dict[str, str]:
    tags = {SIGNATURE_TAG: task.signature[:16]}
    return {**tags, DATASETS_TAG: " ".join(task.datasets)} if task.datasets else tags


class InstanceHistory(RunHistory):
    """This is the history in a Dagster instance.

    Make it before the planner: a run that ends during the survey is then awaited, not repeated.
    """

    def __init__(self, instance: dg.DagsterInstance, jobs: Jobs) -> None:
        self._instance = instance
        self._jobs = jobs
        self._recorded_partitions = cache(self._read_partitions)
        self.runs = [run for run in unfinished_runs(instance) if jobs.includes(run)]

    def is_running(self, task: Task) -> bool:
        if task.key:
            return any(run.tags.get(PARTITION_TAG) == task.key for run in self.runs)
        return any(run.job_name == task.job for run in self.runs)

    def is_exhausted(self, task: Task) -> bool:
        """Tells whether the task was cancelled, failed for good, or has had this hour's tries."""
        tags = {PARTITION_TAG: task.key} if task.key else None
        same_job = dg.RunsFilter(job_name=task.job, tags=tags)
        latest = self._instance.get_run_records(same_job, TRIES_AN_HOUR)
        for run in (record.dagster_run for record in latest):
            if run.is_success or run.tags.get(SIGNATURE_TAG) != tags_of(task)[SIGNATURE_TAG]:
                return False
            if run.status is dg.DagsterRunStatus.CANCELED or self._failed_for_good(run):
                return True
        hour_ago = time.time() - 3600
        return sum(r.create_timestamp.timestamp() > hour_ago for r in latest) == TRIES_AN_HOUR

    def is_recorded(self, task: Task) -> bool:
        assets = self._jobs.assets_of(task)
        if task.key:
            return task.key in self._recorded_partitions(assets[-1])  # A failure reaches the last.
        records = self._instance.get_asset_records([MANIFESTS, *assets])
        entries = {record.asset_entry.asset_key: record.asset_entry for record in records}
        made = {key: e.last_materialization_record for key, e in entries.items()}
        manifests = None if task.job == planner.PUBLISH else made.get(MANIFESTS)
        return all(
            (last := made.get(key))
            and last.run_id == entries[key].last_run_id  # No later run has failed to make it.
            and not (manifests and manifests.storage_id > last.storage_id)
            for key in assets
        )

    def _read_partitions(self, asset: dg.AssetKey) -> set[str]:
        chain = asset.path[0]
        keys = self._instance.get_dynamic_partitions(chain)
        statuses = self._instance.get_status_by_partition(asset, keys, PARTITIONS[chain]) or {}
        return {key for key, status in statuses.items() if status and status.name != "FAILED"}

    def _failed_for_good(self, run: dg.DagsterRun) -> bool:
        failure = dg.DagsterEventType.STEP_FAILURE
        for record in self._instance.get_records_for_run(run.run_id, of_type=failure).records:
            event: Any = record.event_log_entry.dagster_event
            told = event.event_specific_data.user_failure_data
            if told and MAY_PASS in told.metadata and not told.metadata[MAY_PASS].value:
                return True
        return False


def partition_changes(
    instance: dg.DagsterInstance, states: Iterable[PartitionState]
) -> list[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest]:
    """Returns the requests that add the partitions which are new, and delete those now gone."""
    partitions = [state.partition for state in states]
    changes: list[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest] = []
    for chain in CHAINS:
        present = [partition.key for partition in partitions if chain_of(partition.source) is chain]
        known = set(instance.get_dynamic_partitions(chain.name))
        if new := [key for key in present if key not in known]:
            changes.append(PARTITIONS[chain.name].build_add_request(new))
        if gone := sorted(known.difference(present)):
            changes.append(PARTITIONS[chain.name].build_delete_request(gone))
    return changes


def register(instance: dg.DagsterInstance, states: Iterable[PartitionState]) -> None:
    for change in partition_changes(instance, states):
        if isinstance(change, dg.AddDynamicPartitionsRequest):
            instance.add_dynamic_partitions(change.partitions_def_name, change.partition_keys)
        else:
            for key in change.partition_keys:
                instance.delete_dynamic_partition(change.partitions_def_name, key)


def unfinished_runs(instance: dg.DagsterInstance) -> Sequence[dg.DagsterRun]:
    return instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))


def started_runs(instance: dg.DagsterInstance) -> list[str]:
    return list(instance.get_run_ids(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])))


def close_abandoned(
    instance: dg.DagsterInstance, folder: StateFolder, *, of_the_ui: bool = False
) -> None:
    """Fails the runs of a killed `tahqiq` command, which would hold their pools for ever.

    Call it only while holding the `run` lock and, for `of_the_ui`, while no `tahqiq ui` serves.
    """
    for run in unfinished_runs(instance):
        # Only `tahqiq ui` loads code with the state folder as its working directory.
        code = run.job_code_origin and run.job_code_origin.repository_origin.code_pointer
        is_of_ui = getattr(code, "working_directory", None) == str(folder.path)
        is_launched = run.status is not dg.DagsterRunStatus.QUEUED
        if run.tags.get(OWNER_TAG) == folder.owner or (of_the_ui and is_of_ui and is_launched):
            instance.report_run_failed(run, "Its process was stopped. Finished work is kept.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
