"""These are Tahqiq's Dagster definitions, on the config that `TAHQIQ_CONFIG` names."""

from functools import partial
from typing import Any

import dagster as dg

from tahqiq.config import Config, load_config
from tahqiq.config.find import find_config
from tahqiq.config.operating import AutomationConfig
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.planner import Planner
from tahqiq_dagster.assets import automation, derived, manifests, stages
from tahqiq_dagster.assets.jobs import Jobs
from tahqiq_dagster.assets.launcher import Launcher
from tahqiq_dagster.resources.executor import executor_for
from tahqiq_dagster.resources.project import open_project, project_resources
from tahqiq_dagster.resources.tables import StageTableIOManager

HOW_TO_BEGIN = """Tahqiq has no config that it can use. To begin:

1. `tahqiq init FOLDER` looks at your corpus and writes `tahqiq.yaml`.
2. `tahqiq ui` opens this page on it, with the history of every run.

With no corpus at hand, run `tahqiq demo` and then `tahqiq ui -c demo`."""


def build_definitions(config: Config | None, resources: dict[str, Any]) -> dg.Definitions:
    """Builds every chain. The config adds its datasets and schedules, and says where steps run."""
    settings = config.automation if config else AutomationConfig()
    used = [c for c in CHAINS if config and any(chain_of(s) is c for s in config.sources)]
    jobs, project = Jobs(manifests.dataset_keys(config)), partial(open_project, find_config())
    return dg.Definitions(
        assets=[
            *(asset for chain in CHAINS for asset in stages.chain_assets(chain)),
            manifests.manifests_asset(config),
            *(derived.cspace_asset(chain) for chain in CHAINS if chain.is_audio),
            derived.exports,
            derived.report,
        ],
        jobs=[*jobs.definitions, automation.refresh_job(launcher_on)],
        sensors=[automation.sensor(project, jobs, settings, is_on=config is not None)],
        schedules=[s for c in used for s in automation.schedules(project, jobs, settings, c)],
        resources={**_io_managers(), **resources},
        executor=executor_for(config.cluster if config else None),
    )


def stage_tables() -> dg.Definitions:
    """Returns what another code location merges in to take stage tables as DataFrames."""
    specs = [spec for chain in CHAINS for spec in stages.chain_specs(chain)]
    return dg.Definitions(assets=specs, resources=_io_managers())


def _io_managers() -> dict[str, Any]:
    return {stages.IO_MANAGER: StageTableIOManager(config_path=find_config())}


def launcher_on(planner: Planner, instance: dg.DagsterInstance) -> Launcher:
    """Returns a launcher whose local runs share one project, and so its model and workers."""
    config = planner.project.config
    local = build_definitions(config, {"project": planner.project})

    def remote_job(name: str) -> object:
        return dg.build_reconstructable_job("tahqiq_dagster.definitions", "job_named", (name,))

    load_job = remote_job if config.cluster else local.resolve_job_def
    return Launcher(planner, instance, Jobs(manifests.dataset_keys(config)), load_job)


def job_named(name: str) -> dg.JobDefinition:
    """Finds a job for a worker."""
    return defs().resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    path = find_config()
    try:
        return build_definitions(load_config(path), project_resources(path))
    except ConfigError as error:
        start = dg.AssetSpec(
            "start_here",
            description=HOW_TO_BEGIN,
            group_name="a_config_is_needed",
            metadata={"problem": dg.MetadataValue.text(str(error))},
        )
        graph = build_definitions(None, project_resources(path))
        return dg.Definitions.merge(graph, dg.Definitions(assets=[start]))
