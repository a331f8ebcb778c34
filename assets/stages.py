"""Each stage of each chain is one asset."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import dagster as dg

from tahqiq.config.partitions import Partition
from tahqiq.core.errors import BadInputError, StaleError
from tahqiq.core.items import Reason
from tahqiq.pipeline.chains import FILES, VERIFIED, Chain
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.receipts import Receipt
from tahqiq.stages.review_files import read_decisions
from tahqiq.stages.stage import Stage

from . import metadata
from .partitions import PARTITIONS
from .steps import as_step, is_planned, is_rehash

QUEUE_TAG = "dagster-celery/queue"
ON_CPU = {QUEUE_TAG: "cpu"}
GPU = "gpu"
IO_MANAGER = "stage_tables"

_IS_READABLE = "is_readable"
_ITEMS_ARE_INTACT = "items_are_intact"
_CHECKS = {
    _IS_READABLE: "The partition's tars, shards, label files and indexes are whole.",
    _ITEMS_ARE_INTACT: "Every item matches its checksum. One that does not is rejected alone.",
}


def stage_key(chain: Chain, stage: str) -> dg.AssetKey:
    return dg.AssetKey([chain.name, stage])


def last_key(chain: Chain) -> dg.AssetKey:
    return stage_key(chain, chain.after_verifying[-1].name)


def stage_spec(chain: Chain, stage: Stage[Any, Any]) -> dg.AssetSpec:
    pairs = pairwise(chain.stages())
    return dg.AssetSpec(
        stage_key(chain, stage.name),
        deps=[stage_key(chain, before.name) for before, after in pairs if after.name == stage.name],
        description=stage.description,
        group_name=chain.name,
        kinds={"parquet", "pytorch"} if stage.listens else {"parquet"},
        code_version=str(stage.version),
        partitions_def=PARTITIONS[chain.name],
        skippable=True,
        metadata={"dagster/column_schema": metadata.column_schema(stage.record)},
    ).with_io_manager_key(IO_MANAGER)


def stage_asset(chain: Chain, stage: Stage[Any, Any]) -> dg.AssetsDefinition:
    spec, is_checked = stage_spec(chain, stage), stage.name == VERIFIED

    @dg.multi_asset(
        name=spec.key.to_python_identifier(),
        specs=[spec],
        check_specs=_verifying_checks(chain) if is_checked else None,
        can_subset=is_checked,
        pool=GPU if stage.listens else None,
        op_tags={QUEUE_TAG: GPU} if stage.listens else ON_CPU,
    )
    def asset(
        context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
    ) -> Iterator[Any]:
        with as_step(context):
            partition = Partition.from_key(project.config, context.partition_key)
            if stage.name == FILES:
                read_decisions(project.config, project.store)  # A broken file stops the run now.
            done = [receipt.stage for receipt in project.state(partition).receipts]
            is_reused = stage.name in done and not is_rehash(context)
            if is_reused and is_planned(context):
                context.log.info("The input came out as before, so the stored table still holds.")
                return
            try:
                receipt = project.run_stage(partition, stage.name, rehash=is_rehash(context))
            except BadInputError as error:
                if is_checked and not isinstance(error, StaleError):
                    yield metadata.check_event(context, spec.key, _IS_READABLE, [str(error)])
                raise
            if context.selected_asset_keys:
                shown = metadata.of_stage(receipt, with_plot=spec.key == last_key(chain))
                if is_reused:
                    shown["reused"] = "The stored table still held."
                version = dg.DataVersion(receipt.digest)
                yield dg.MaterializeResult(metadata=shown, data_version=version)
            if is_checked:
                yield metadata.check_event(context, spec.key, _IS_READABLE, [])
                lost = _altered_items(receipt)
                yield metadata.check_event(context, spec.key, _ITEMS_ARE_INTACT, lost, warns=True)

    return asset


def _verifying_checks(chain: Chain) -> list[dg.AssetCheckSpec]:
    # Checks for each partition are a preview in Dagster 1.13, which is why that version is pinned.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                name,
                asset=stage_key(chain, VERIFIED),
                description=description,
                blocking=name == _IS_READABLE,
                partitions_def=PARTITIONS[chain.name],
            )
            for name, description in _CHECKS.items()
        ]


def _altered_items(receipt: Receipt) -> list[str]:
    altered = [e for e in receipt.summary.worst if e.reason is Reason.CHECKSUM]
    problems = [f"{example.id}: {example.detail}" for example in altered]
    if more := receipt.summary.rejections.get(Reason.CHECKSUM, 0) - len(altered):
        problems.append(f"{more} more: `tahqiq verify` lists them all.")
    return problems
