"""Keeping Dagster's records in step with the store, which alone says what is done."""

import time
from collections.abc import Sequence
from typing import Any

import dagster as dg

from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.orders import Order
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.state_folder import StateFolder
from tahqiq.pipeline.states import PartitionState

from . import metadata
from .derived import CSPACE
from .failures import MAY_PASS
from .manifests import DATASETS_TAG
from .stages import stage_key

PARTITION_TAG = "dagster/partition"
ORDER_TAG = "tahqiq/order"
COMMAND_TAG = "tahqiq/command"
"""On runs of `tahqiq run`. Its value is the `StateFolder.owner` of that command."""

UNFINISHED = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
TRIES_AN_HOUR = 3
"""For an order whose runs crash, or meet a fault that may pass."""


def tags_of(order: Order) -> dict[str, str]:
    tags = {ORDER_TAG: order.signature[:16]}
    return {**tags, DATASETS_TAG: " ".join(order.datasets)} if order.datasets else tags


def register(instance: dg.DagsterInstance, states: Sequence[PartitionState]) -> None:
    """Adds the partitions that are new, and removes those that are gone."""
    for chain in CHAINS:
        present = [s.partition.key for s in states if chain_of(s.partition.source) is chain]
        known = set(instance.get_dynamic_partitions(chain.name))
        if new := [key for key in present if key not in known]:
            instance.add_dynamic_partitions(chain.name, new)
        for key in known.difference(present):
            instance.delete_dynamic_partition(chain.name, key)


def record_unseen(
    instance: dg.DagsterInstance, states: Sequence[PartitionState], with_cspace: bool
) -> None:
    """Reports what is done though no run said so.

    That is work which a kill cut off from its record, work done under another history, and
    partitions that have no share in the C-Space budget and so need no run.
    """
    seen: dict[dg.AssetKey, set[str]] = {}
    for state in states:
        chain, partition = chain_of(state.partition.source), state.partition.key
        done: dict[str, Receipt | None] = {receipt.stage: receipt for receipt in state.receipts}
        if with_cspace and chain.is_audio and not state.next_stage:
            done[CSPACE] = None
        for stage, receipt in done.items():
            key = stage_key(chain, stage)
            if key not in seen:
                seen[key] = instance.get_materialized_partitions(key)
            if partition not in seen[key]:
                shown = metadata.of_receipt(receipt) if receipt else {}
                event = dg.AssetMaterialization(key, partition=partition, metadata=shown)
                instance.report_runless_asset_event(event)


def unfinished_runs(instance: dg.DagsterInstance) -> Sequence[dg.DagsterRun]:
    return instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))


def was_given_up(instance: dg.DagsterInstance, order: Order) -> bool:
    """Whether the order was cancelled, failed for good, or has used up this hour's tries."""
    tags = {PARTITION_TAG: order.key} if order.key else None
    latest = instance.get_run_records(dg.RunsFilter(job_name=order.job, tags=tags), TRIES_AN_HOUR)
    for run in (record.dagster_run for record in latest):
        if run.is_success or run.tags.get(ORDER_TAG) != tags_of(order)[ORDER_TAG]:
            return False
        if run.status is dg.DagsterRunStatus.CANCELED or _failed_for_good(instance, run):
            return True
    is_recent = (record.create_timestamp.timestamp() > time.time() - 3600 for record in latest)
    return sum(is_recent) == TRIES_AN_HOUR


def _failed_for_good(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    failures = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    for record in failures.records:
        event: Any = record.event_log_entry.dagster_event
        told = event.event_specific_data.user_failure_data
        if told and not told.metadata[MAY_PASS].value:
            return True
    return False


def close_abandoned(
    instance: dg.DagsterInstance, home: StateFolder, *, of_the_ui: bool = False
) -> None:
    """Ends the runs of a killed command. Left open, they would hold their pools for ever.

    Call it only while no other `tahqiq run` lives and, for `of_the_ui`, no other `tahqiq ui`.
    """
    for run in unfinished_runs(instance):
        owner = run.tags.get(COMMAND_TAG)
        is_launched = run.status is not dg.DagsterRunStatus.QUEUED
        if owner == home.owner or (of_the_ui and owner is None and is_launched):
            instance.report_run_failed(run, "Its process was stopped. Finished work is kept.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
