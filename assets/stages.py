"""Each stage of each chain is one asset."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from tahqiq.config.partitions import Partition
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.pipeline.chains import CHAINS, VERIFIED, Chain
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.receipts import Receipt, table_location
from tahqiq.stages.stage import Stage

from . import metadata
from .failures import as_step_failure

REHASH_TAG = "tahqiq/rehash"
QUEUE_TAG = "dagster-celery/queue"
ON_CPU = {QUEUE_TAG: "cpu"}
GPU = "gpu"
IO_MANAGER = "stage_tables"

PARTITIONS = {chain.name: dg.DynamicPartitionsDefinition(name=chain.name) for chain in CHAINS}

_IS_READABLE = "is_readable"
_ITEMS_ARE_INTACT = "items_are_intact"
_CHECKS = {
    _IS_READABLE: "The partition's tars, shards, label files and indexes are whole.",
    _ITEMS_ARE_INTACT: "Every item matches its checksum. One that does not is rejected alone.",
}


def is_rehash(context: dg.AssetExecutionContext) -> bool:
    return context.run.tags.get(REHASH_TAG) == "true"


def stage_key(chain: Chain, stage: str) -> dg.AssetKey:
    return dg.AssetKey([chain.name, stage])


def last_key(chain: Chain) -> dg.AssetKey:
    return stage_key(chain, chain.after_verifying[-1].name)


def chain_specs(chain: Chain) -> list[dg.AssetSpec]:
    specs: list[dg.AssetSpec] = []
    for stage in chain.stages():
        spec = dg.AssetSpec(
            stage_key(chain, stage.name),
            deps=[before.key for before in specs[-1:]],
            description=stage.description,
            group_name=chain.name,
            kinds={"parquet", "pytorch"} if stage.listens else {"parquet"},
            code_version=str(stage.version),
            partitions_def=PARTITIONS[chain.name],
            metadata={"dagster/column_schema": metadata.column_schema(stage.record)},
        )
        specs.append(spec.with_io_manager_key(IO_MANAGER))
    return specs


def chain_assets(chain: Chain) -> list[dg.AssetsDefinition]:
    pairs = zip(chain.stages(), chain_specs(chain), strict=True)
    return [_stage_asset(chain, stage, spec) for stage, spec in pairs]


def _stage_asset(chain: Chain, stage: Stage[Any, Any], spec: dg.AssetSpec) -> dg.AssetsDefinition:
    is_checked = stage.name == VERIFIED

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
        with as_step_failure(context):
            partition = Partition.from_key(project.config, context.partition_key)
            try:
                receipt = project.run_stage(partition, stage.name, rehash=is_rehash(context))
            except BadInputError as error:
                if is_checked:
                    yield metadata.check_event(context, spec.key, _IS_READABLE, [str(error)])
                raise
        if context.selected_asset_keys:
            location = table_location(project.context(partition), stage)
            shown = metadata.of_receipt(receipt, location, with_plot=spec.key == last_key(chain))
            yield dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(receipt.digest))
        if is_checked:
            yield metadata.check_event(context, spec.key, _IS_READABLE, [])
            altered = _altered_items(receipt)
            yield metadata.check_event(context, spec.key, _ITEMS_ARE_INTACT, altered, warns=True)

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
