"""These assets are made from the manifests."""

import dagster as dg

from tahqiq.export.tensors.materialize import materialize
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.derived import (
    EXPORT_VERSION,
    REPORT_VERSION,
    DerivedOutputs,
    ExportTarget,
    published_datasets,
    tensor_plan,
)
from tahqiq.pipeline.project import Project
from tahqiq.review.report.page import refresh_report

from . import metadata
from .manifests import GROUP, MANIFESTS, PUBLISHING
from .partitions import PARTITIONS
from .stages import ON_CPU, stage_key
from .steps import as_step, is_rehash, project_asset

CSPACE = "cspace"


def cspace_asset(chain: Chain) -> dg.AssetsDefinition:
    @dg.asset(
        key=stage_key(chain, CSPACE),
        deps=[MANIFESTS],
        description="C-Space windows of the clips that the budget `cspace.max_gb` takes in.",
        group_name=CSPACE,
        kinds={"numpy"},
        code_version="1",
        partitions_def=PARTITIONS[chain.name],
        op_tags=ON_CPU,
    )
    def asset(
        context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
    ) -> dg.MaterializeResult[None]:
        with as_step(context):
            plan = tensor_plan(project)
            plan.prune()  # What other partitions have lost makes room for this one.
            plan.check_disk()
            key, rehash = context.partition_key, is_rehash(context)
            stored = materialize(plan, key, project.progress, rehash=rehash)
        shown: metadata.Metadata = {
            "folder": dg.MetadataValue.path(stored.folder),
            "windows": stored.windows,
            "clips": stored.clips,
            "megabytes": round(stored.bytes_held / 1e6, 1),
        }
        if stored.picture:
            shown["one window"] = metadata.picture(stored.picture)
        return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(stored.digest))

    return asset


@project_asset(
    deps=[MANIFESTS],
    description="Each speech dataset in the trainer formats that `export.formats` names.",
    group_name=GROUP,
    kinds={"file"},
    code_version=str(EXPORT_VERSION),
    pool=PUBLISHING,
    op_tags=ON_CPU,
)
def exports(project: Project) -> metadata.Metadata:
    wanted = ExportTarget.of(project, published_datasets(project))
    for export in wanted:
        if not export.artifact.is_current():
            export.write()
    folders = {export.artifact.name: dg.MetadataValue.path(export.folder) for export in wanted}
    return folders or {"formats": "export.formats names none."}


@project_asset(
    deps=[MANIFESTS],
    description="A page on which to see the datasets, hear what was rejected, and overrule it.",
    group_name=GROUP,
    kinds={"html"},
    code_version=str(REPORT_VERSION),
    pool=PUBLISHING,
    op_tags=ON_CPU,
)
def report(project: Project) -> metadata.Metadata:
    derived = DerivedOutputs.of(project)
    refresh_report(derived)
    return {"page": dg.MetadataValue.path(derived.report_page)}
